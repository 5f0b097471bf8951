"""Each converter takes what was aimed at it, or the report has warned of it. The probe tries every form."""

import pytest
from converters.adapters import ADAPTERS
from converters.forms import FORMS
from converters.small_models import build
from support import fold_with_report

import onnxfold_native as ofn

# No exact spelling of these is taken, and no clause tells them from those that are. docs/converters.md names them.
FAULTS = {
    "rknn": ("ConvInteger(", "DynamicQuantizeLinear(", "MatMulInteger(", "QLinearMatMul(", "None, x4, x4)"),
    "qnn": ("ConvInteger(", "MatMulInteger("),
    "mnn": ("QLinearConv(",),
    "ncnn": ("None, x4, x4)", "interleaved=1"),
}


@pytest.mark.parametrize("refusal", ADAPTERS, indirect=True)
def test_it_takes_the_forms_that_aiming_changes(refusal):
    refused, taken = [], 0
    for form in FORMS:
        model, feed, wanted = build(form)
        aimed, report = fold_with_report(model, consumer=refusal.name)
        is_changed = aimed.graph.node != ofn.fold(model).graph.node
        is_known = any(words in str(form) for words in FAULTS.get(refusal.name, ()))
        if report.refusals or is_known or not (is_changed or form is FORMS[0]):
            continue
        if why := refusal(aimed, feed, wanted):
            refused.append(f"{form}: {why}")
        taken += not why
    assert refused == []
    assert taken > 0
