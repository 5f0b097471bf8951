"""Each converter takes what was aimed at it, or the report has warned of it. The probe tries every form."""

import pytest
from converters.adapters import ADAPTERS
from converters.forms import FORMS
from converters.small_models import build
from support import fold_with_report

import onnxfold_native as ofn


@pytest.mark.parametrize("refusal", ADAPTERS, indirect=True)
def test_it_takes_the_forms_that_aiming_changes(refusal):
    refused, taken = [], 0
    for form in FORMS:
        model, feed, wanted = build(form)
        aimed, report = fold_with_report(model, consumer=refusal.name)
        is_changed = aimed.graph.node != ofn.fold(model).graph.node
        if report.refusals or not (is_changed or form is FORMS[0]):
            continue
        if why := refusal(aimed, feed, wanted):
            refused.append(f"{form}: {why}")
        taken += not why
    assert refused == []
    assert taken > 0
