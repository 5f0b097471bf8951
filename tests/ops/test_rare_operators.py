"""The layers, and the operators that go to onnx.reference, in random forms, against ONNX Runtime."""

import numpy as np
import pytest
from support import assert_same, constant_call, constant_outputs, fold_with_report, normal, ops, run
from support.forms import Form, make_call
from support.forms.rare import FORMS
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core

pytestmark = needs_current_onnx

FORMS_TRIED = 80
# ONNX Runtime has none of these, so only the specification's cases hold them.
SPECIFICATION_ONLY = {"GroupedMatMul", "Pack", "Unpack"}
BY_REFERENCE = {name for _, name, route, _ in _core.operators() if route == "reference"}


def test_every_operator_on_this_route_is_held_to_an_oracle():
    assert FORMS.keys() | SPECIFICATION_ONLY >= BY_REFERENCE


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
            assert report.reference_nodes == ["y0"] * (op_type in BY_REFERENCE)
            try:
                assert_same(got, wanted, 1e-4, 1e-4)
            except AssertionError as error:
                add_note(error, repr(call))
                raise
            folded_forms += 1
    assert folded_forms > 0


def test_a_large_call_is_left():
    folded, report = fold_with_report(constant_call("Det", [normal(300, 300)]))
    assert ops(folded) == {"Det": 1}
    assert [one.cause for one in report.explanations] == ["past_limit"]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("Conv", [normal(2, 8, 130, 131), normal(6, 4, 3, 3)], {"group": 2, "pads": [1, 0, 1, 2]}),
        ("LayerNormalization", [normal(3, 700, 257), normal(257), normal(257, seed=1)], {}),
        ("InstanceNormalization", [normal(2, 3, 300, 301), normal(3), normal(3, seed=1)], {}),
        ("MaxPool", [normal(2, 9, 200, 201)], {"kernel_shape": [3, 2], "strides": [2, 1]}),
        ("Einsum", [normal(7, 200, 30), normal(7, 150, 30)], {"equation": "bik,bjk->bij"}),
    ],
)
def test_a_large_layer_folds_in_the_core_with_any_number_of_threads(op_type, inputs, attributes):
    original = constant_call(op_type, inputs, **attributes)
    folded, report = fold_with_report(original, max_growth=2**30, threads=3)
    assert_same(constant_outputs(folded), run(original), 1e-4, 1e-4)
    assert (report.reference_nodes, ofn.fold(original, max_growth=2**30, threads=1)) == ([], folded)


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


def test_an_inverse_one_sided_transform_of_another_length_stays():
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
    original = constant_call("Det", [normal(2, 2)])
    assert constant_outputs(fold_with_report(original)[0]) is not None
    monkeypatch.setattr("onnx.__version__", "1.18.0")
    assert ops(fold_with_report(original)[0]) == {"Det": 1}
