"""Each operator that `forbid_ops` lowers, in random forms and in the specification's cases, against its kernel."""

from collections import Counter

import numpy as np
import onnx
import pytest
from ops.test_specification_cases import as_array, assert_as_stated, is_deterministic, with_constant_inputs
from support import all_nodes, assert_same, fold_as_promised, run, session, tensor
from support.forms import CONTRIB, OPERATORS, Form, make_call
from support.long_run import how_many
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core

pytestmark = needs_current_onnx

PASS_OF = _core.passes_of_rules()
LOWERED = {
    (domain, one) for rule, domain, names in _core.rewrites() if PASS_OF[rule] == "forbid_ops" for one in names.split()
}
# These are lowered only in special forms, which test_lowering.py and test_respellings.py have.
SPECIAL = {("", name) for name in ("Cast", "Einsum", "Gather", "Pad", "ReduceSum", "ScatterND")}
SPECIAL.add(("", "MeanVarianceNormalization"))  # ONNX Runtime leaves out its epsilon


def assert_as_the_kernel(got, wanted, op_type):
    if op_type.startswith(("QLinear", "QGemm")) and wanted[0].dtype.kind != "f":  # a tie may round either way
        gap = np.abs(got[0].astype(int) - wanted[0])
        assert (got[0].dtype, gap.max() <= 1, gap.mean() < 0.2) == (wanted[0].dtype, True, True)
    else:
        is_half = any(one.dtype == np.float16 for one in wanted)
        assert_same(got, wanted, 1e-4, 2e-2 if is_half else 1e-4)


@pytest.mark.parametrize(("domain", "op_type"), sorted((LOWERED - SPECIAL) & set(OPERATORS)))
def test_a_lowered_operator_answers_as_its_kernel(domain, op_type):
    outcomes = Counter()
    for seed in range(100 * how_many(2, 10)):
        form = Form(seed)
        form.opset = max(form.opset, 11)
        original, feed = make_call(domain, op_type, form).fed(form)
        try:
            wanted = run(original, feed)
        except Exception:  # the opset or ONNX Runtime lacks the form
            continue
        for output, answer in zip(original.graph.output, wanted, strict=True):
            output.CopyFrom(
                onnx.helper.make_tensor_value_info(output.name, tensor(answer).data_type, [None] * answer.ndim)
            )
        try:
            folded, _ = fold_as_promised(original, forbid_ops=[f"{domain}.*" if domain else op_type])
            assert (domain, op_type) not in {(node.domain, node.op_type) for node in all_nodes(folded)}
            assert_as_the_kernel(run(folded, feed), wanted, op_type)
            outcomes["lowered"] += 1
        except ofn.FoldError as error:
            outcomes[error.report.explain()] += 1
        except Exception as error:
            add_note(error, f"seed {seed}: {onnx.printer.to_text(original.graph.node[0])}")
            raise
        if outcomes.total() == how_many(12, 200):
            break
    assert outcomes["lowered"] >= max(3, (0.8 if domain == CONTRIB else 0.25) * outcomes.total()), outcomes


def runnable(cases):
    for case in cases:
        original, feed = with_constant_inputs(case, lambda: False)
        if len(original.graph.node) == 1 and is_deterministic(case):
            yield (
                case,
                original,
                {name: np.asarray(one) if isinstance(one, np.generic) else one for name, one in feed.items()},
            )


def assert_agrees(case, folded, feed):
    """With the stated values, or where ONNX Runtime's kernel departs from those, with that."""
    got = session(folded).run(None, feed)
    if any(getattr(one, "dtype", None) == np.float16 for one in got):
        return assert_same(got, [as_array(one) for one in case.data_sets[0][1]], 1e-2, 1e-2)
    try:
        return assert_as_stated(case, got)
    except AssertionError:
        return assert_same(got, session(case.model).run(None, feed), 1e-3, 1e-5)


def test_the_specifications_cases_agree_after_a_lowering(specification_cases):
    agreed = Counter()
    for case, original, feed in runnable(specification_cases):
        op_type = original.graph.node[0].op_type
        if ("", op_type) not in LOWERED or not all(
            isinstance(one, np.ndarray) and one.dtype.isbuiltin == 1 for one in feed.values()
        ):
            continue
        try:
            # ONNX Runtime lacks the newest opsets of some operators.
            opset = min(original.opset_import[0].version, 26)
            folded = ofn.fold(ofn.fold(original, forbid_ops=[op_type]), opset=opset)
        except ofn.FoldError:
            continue
        try:
            assert_agrees(case, folded, feed)
        except Exception as error:
            add_note(error, case.name)
            raise
        agreed[op_type] += 1
    assert agreed.total() > 300
    assert agreed["Attention"] > 60
