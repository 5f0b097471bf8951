"""The operators that go to onnx.reference, in random forms, against ONNX Runtime."""

import numpy as np
import pytest
from forms import Form, make_call
from forms.rare import FORMS
from support import assert_same, constant_call, constant_outputs, fold_with_report, normal, ops, run
from systems import add_note, needs_current_onnx

from onnxfold_native import _core

pytestmark = needs_current_onnx

FORMS_TRIED = 80
# ONNX Runtime has none of these, so only the specification's cases hold them.
SPECIFICATION_ONLY = {"GroupedMatMul", "Pack", "Unpack"}


def test_every_operator_on_this_route_is_held_to_an_oracle():
    assert {
        name for _, name, route, _ in _core.operators() if route == "reference"
    } == FORMS.keys() | SPECIFICATION_ONLY


@pytest.mark.parametrize("op_type", FORMS)
def test_random_forms_agree_with_onnx_runtime(op_type):
    folded_forms = 0
    for seed in range(FORMS_TRIED):
        call = make_call("", op_type, Form(seed))
        original = call.model()
        try:
            wanted = run(original)
        except Exception:  # the form does not exist at that opset
            continue
        folded, report = fold_with_report(original)
        if (got := constant_outputs(folded)) is not None:
            assert report.reference_nodes == ["y0"]
            try:
                assert_same(got, wanted, 1e-4, 1e-4)
            except AssertionError as error:
                add_note(error, repr(call))
                raise
            folded_forms += 1
    assert folded_forms > 0


def test_a_large_call_is_left():
    folded, report = fold_with_report(constant_call("Conv", [normal(1, 8, 128, 128), normal(8, 8, 3, 3)]))
    assert ops(folded) == {"Conv": 1}
    assert [one.cause for one in report.explanations] == ["past_limit"]


ROW = [[[1.0, 2.0, 3.0, 4.0]]]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "wanted"),
    [
        ("AveragePool", [ROW], {"kernel_shape": [3], "strides": [3], "ceil_mode": 1}, [2, 4]),
        ("MaxPool", [ROW], {"kernel_shape": [3], "strides": [2], "auto_pad": "SAME_LOWER"}, [2, 4]),
        ("RNN", [[[[1.0]]]] * 3, {"hidden_size": 1, "clip": 0.0}, [0]),
        ("StringSplit", [np.array(["a b c "], object)], {"maxsplit": 1}, ["a", "b c"]),
        ("StringSplit", [np.array(["a\tb c"], object)], {}, ["a\tb", "c"]),
    ],
)
def test_forms_that_the_reference_gets_wrong_keep_their_values(op_type, inputs, attributes, wanted):
    folded, _ = fold_with_report(constant_call(op_type, inputs, 1 + (op_type == "StringSplit"), 20, **attributes))
    assert run(folded)[0].ravel().tolist() == wanted


def test_an_inverse_one_sided_transform_of_another_length_is_disputed_and_stays():
    original = constant_call("DFT", [normal(2, 6, 2), np.int64(6)], opset=20, inverse=1, onesided=1)
    folded, _ = fold_with_report(original)
    assert ops(folded) == {"DFT": 1}
    assert_same(run(folded), run(original))


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize("attributes", [{}, {"softcap": 2.0}, {"is_causal": 1}])
@pytest.mark.parametrize("mask", [None, np.tri(3, dtype=bool)])
def test_the_scores_of_attention_keep_their_values(mode, attributes, mask):
    inputs = [*(3 * normal(1, 1, 3, 2, seed=seed) for seed in range(3)), mask]
    original = constant_call("Attention", inputs, 4, 23, qk_matmul_output_mode=mode, **attributes)
    del original.graph.output[1:3]
    assert_same(run(fold_with_report(original)[0]), run(original), 1e-4, 1e-4)


NAN = np.float32([1, np.nan, 2])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("ReduceMax", [NAN], {}),
        ("ReduceMin", [NAN], {}),
        ("ScatterElements", [NAN, [0, 1], [np.nan, 0.0]], {"reduction": "max"}),
        ("ScatterND", [NAN, [[1]], [0.0]], {"reduction": "min"}),
        ("Celu", [[-1.0, 0.0]], {"alpha": 0.0}),
        ("MeanVarianceNormalization", [np.ones((2, 1, 2, 2), np.float32)], {"axes": [0, 2, 3]}),
        ("GRU", [NAN.reshape(1, 1, 3), normal(1, 3, 3), normal(1, 3, 1)], {"hidden_size": 1}),
        ("Det", [[[np.inf, 1.0], [1.0, 1.0]]], {}),
    ],
)
def test_what_runtimes_compute_in_ways_of_their_own_stays(op_type, inputs, attributes):
    assert ops(fold_with_report(constant_call(op_type, inputs, **attributes))[0]) == {op_type: 1}


def test_another_version_of_onnx_evaluates_nothing(monkeypatch):
    original = constant_call("Conv", [normal(1, 1, 3), normal(1, 1, 2)])
    assert constant_outputs(fold_with_report(original)[0]) is not None
    monkeypatch.setattr("onnx.__version__", "1.18.0")
    assert ops(fold_with_report(original)[0]) == {"Conv": 1}
