"""ONNX's node cases: folded to the stated values, and typed rightly or not at all."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from support import assert_same, constant_outputs, dims, fold_as_promised, fold_with_report, ops, session, tensor
from support.draw import Draw
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core

pytestmark = needs_current_onnx

ROUTES = {name: route for domain, name, route, _ in _core.operators() if not domain}


def as_array(value):
    return to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def with_constant_inputs(case, is_constant):
    """The case's model with some tensor inputs made initializers, and a feed for the others."""
    model, feed = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:]
    for info, value in zip(case.model.graph.input, case.data_sets[0][0], strict=True):
        if info.type.HasField("tensor_type") and is_constant():
            model.graph.initializer.append(tensor(as_array(value), info.name))
        else:
            model.graph.input.append(info)
            feed[info.name] = to_array(value) if isinstance(value, onnx.TensorProto) else value
    return model, feed


def is_deterministic(case):
    return "training_dropout" not in case.name and all(ROUTES.get(op) != "random" for op in ops(case.model))


def assert_as_stated(case, got):
    wanted = [as_array(value) if not isinstance(value, list) else value for value in case.data_sets[0][1]]
    is_fourier = case.name.startswith(("test_dft", "test_stft"))  # their zeros are rounding noise
    try:
        assert_same(got, wanted, case.rtol, 1e-5 * np.abs(wanted[0]).max() if is_fourier else case.atol)
    except AssertionError as error:
        add_note(error, case.name)
        raise


def test_constant_cases_fold_to_the_stated_values(specification_cases):
    tried, folded_cases, evaluated = 0, 0, set()
    for case in specification_cases:
        graph = case.model.graph
        if not all(info.type.HasField("tensor_type") for info in [*graph.input, *graph.output]):
            continue
        if not is_deterministic(case) or any("uantize" in op for op in ops(case.model)):
            continue
        if "_small_lo" in case.name and "_expanded" in case.name:
            continue  # the function's body loses the precision that the case asks for
        folded, report = fold_with_report(with_constant_inputs(case, lambda: True)[0])
        tried += 1
        if (got := constant_outputs(folded)) is not None:
            assert_as_stated(case, got)
            folded_cases += 1
            evaluated |= report.rules.get("evaluate", {}).keys()
    assert folded_cases >= 0.92 * tried
    assert {name for name, route in ROUTES.items() if route == "reference"} <= evaluated


def assert_describes(declared, value, sizes):
    if declared.HasField("optional_type"):
        return value is None or assert_describes(declared.optional_type.elem_type, value, sizes)
    if declared.HasField("sequence_type"):
        return all(assert_describes(declared.sequence_type.elem_type, item, sizes) for item in value)
    if declared.HasField("tensor_type"):
        actual = value if isinstance(value, onnx.TensorProto) else tensor(np.asarray(value))
        assert declared.tensor_type.elem_type == actual.data_type
        if (shape := dims(declared)) is not None:
            assert len(shape) == len(actual.dims)
            assert all(sizes.get(dim, dim) in (None, size) for dim, size in zip(shape, actual.dims, strict=True))
    return True


@pytest.mark.parametrize("share_of_dynamic_axes", [0, 0.5, 1])
@pytest.mark.parametrize("share_of_constants", [0, 0.6])
def test_inferred_types_are_right_or_unknown(specification_cases, share_of_dynamic_axes, share_of_constants):
    outputs = ranked = 0
    for seed, case in enumerate(specification_cases):
        draw, sizes = Draw(seed), {}
        model, _ = with_constant_inputs(case, lambda draw=draw: draw.chance(share_of_constants))
        for dim in (dim for info in model.graph.input for dim in info.type.tensor_type.shape.dim):
            sizes.setdefault(dim.dim_param, None)
            if dim.HasField("dim_value") and draw.chance(share_of_dynamic_axes):
                sizes[name := f"d{len(sizes)}"] = dim.dim_value
                dim.dim_param = name
        for info in model.graph.output:
            info.ClearField("type")
        for info, value in zip(ofn.passes.infer_types(model).graph.output, case.data_sets[0][1], strict=True):
            try:
                assert_describes(info.type, value, sizes)
            except AssertionError as error:
                add_note(error, f"{case.name}: {info}")
                raise
            outputs += 1
            ranked += dims(info) is not None
    assert ranked > 0.7 * outputs


def test_cases_with_random_constant_inputs_keep_the_promise(specification_cases):

    compared = 0
    for seed, case in enumerate(specification_cases):
        draw = Draw(seed)
        model, feed = with_constant_inputs(case, lambda draw=draw: draw.chance(0.5))
        try:
            folded, _ = fold_as_promised(model)
        except Exception as error:
            add_note(error, case.name)
            raise
        try:
            wanted = session(model).run(None, feed)
            assert_as_stated(case, wanted)
        except Exception:  # ONNX Runtime lacks the operator, or is no oracle for it
            continue
        if is_deterministic(case) and all(value is not None for value in wanted):
            halves = any(getattr(value, "dtype", None) == np.float16 for value in wanted)
            assert_same(session(folded).run(None, feed), wanted, 2e-3, 2e-3 if halves else 1e-3)
            compared += 1
    assert compared > 1000


def test_every_operator_with_a_rule_has_a_case(specification_cases):
    reached = {op for case in specification_cases for op in ops(case.model)} | {"Constant"}
    assert ROUTES.keys() - reached == WITHOUT_A_CASE


# test_shape_rules.py and the random models have these.
WITHOUT_A_CASE = {
    "ConcatFromSequence",
    "MaxRoiPool",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "SequenceErase",
    "SimplifiedLayerNormalization",
}
