"""The core's evaluators, in random forms, types and opsets, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import INT64_MIN, assert_same, constant_call, constant_outputs, model, ops, run
from support.draw import Draw
from support.forms import Form, make_call
from support.forms.native import FORMS
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn

pytestmark = needs_current_onnx

FORMS_TRIED = 100


@pytest.mark.parametrize("op_type", FORMS)
def test_random_forms_agree_with_onnx_runtime(op_type):
    runnable = folded = 0
    for seed in range(FORMS_TRIED):
        form = Form(seed)
        call = make_call("", op_type, form)
        original = call.model()
        try:
            wanted = run(original)
        except Exception:  # the form or the type does not exist at that opset
            continue
        runnable += 1
        if (got := constant_outputs(ofn.fold(original))) is not None:
            folded += 1
            try:
                assert_same(got, wanted, *((1e-2, 1e-2) if form.dtype == np.float16 else (1e-4, 1e-5)))
            except AssertionError as error:
                add_note(error, repr(call))
                raise
    assert folded >= max(1, runnable // 3)


def evaluate(op_type, *inputs, opset=25, **attributes):
    return constant_outputs(ofn.fold(constant_call(op_type, inputs, opset=opset, **attributes)))[0]


NARROW = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, *NARROW])
def test_every_code_of_a_small_float_converts_both_ways(dtype):
    bits, number = ml_dtypes.finfo(dtype).bits, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    codes = np.arange(2**bits, dtype=np.uint16 if bits == 16 else np.uint8).view(dtype)
    options = {"max_growth": 10**7}
    widened = constant_outputs(ofn.fold(constant_call("Cast", [codes], opset=28, to=1), **options))[0]
    np.testing.assert_array_equal(widened, codes.astype(np.float32))

    exact = np.unique(widened[np.isfinite(widened)])
    ties = (exact[1:] / 2 + exact[:-1] / 2).astype(np.float32)
    values = np.concatenate(
        [exact, ties, np.nextafter(ties, np.float32(np.inf)), np.nextafter(ties, np.float32(-np.inf))]
    )
    narrowed = constant_outputs(ofn.fold(constant_call("Cast", [values], opset=28, to=number), **options))[0]
    np.testing.assert_array_equal(narrowed.astype(np.float32), values.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("dtype", [object, np.complex128, ml_dtypes.bfloat16, ml_dtypes.int4, ml_dtypes.uint2, *NARROW])
def test_operators_that_only_move_data_take_every_type(dtype):
    numbers = np.arange(15).reshape(3, 5) % 4
    x = numbers.astype(str).astype(object) if dtype is object else numbers.astype(np.float32).astype(dtype)
    assert_same(evaluate("Transpose", x), x.T)
    assert_same(evaluate("Gather", x, [4, -5, 1], axis=1), x[:, [4, 0, 1]])
    assert_same(evaluate("Slice", x, [1], [3]), x[1:])
    assert_same(evaluate("Concat", x, x, axis=1), np.concatenate([x, x], 1))
    assert_same(evaluate("Tile", x, [1, 3]), np.tile(x, (1, 3)))
    assert_same(evaluate("Reshape", x, [5, 3]), x.reshape(5, 3))


def test_bfloat16_arithmetic_rounds_as_the_type_does():
    a, b = (Draw(seed).floats(100).astype(ml_dtypes.bfloat16) for seed in (1, 2))
    for op_type, operation in {"Add": np.add, "Mul": np.multiply, "Div": np.divide}.items():
        assert evaluate(op_type, a, b).tobytes() == operation(a, b).tobytes()


@pytest.mark.parametrize("shape", [(64, 64), (130, 77), (17, 3000), (3, 50, 70), (9000, 33)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_a_large_transpose_is_right_at_the_edges_of_its_tiles(shape, dtype):
    x = (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)
    order = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    np.testing.assert_array_equal(evaluate("Transpose", x, perm=order), x.transpose(order))


def test_integers_are_exact_past_what_a_double_holds():
    large = 2**53 + 1
    assert evaluate("Add", [large], [2]).tolist() == [large + 2]
    assert evaluate("Div", [large, INT64_MIN], [1, -1]).tolist() == [large, INT64_MIN]
    assert evaluate("ReduceSum", [large, 2]).tolist() == [large + 2]
    assert evaluate("Greater", np.uint64([2**63 + 1]), np.uint64([2**63])).tolist() == [True]
    assert evaluate("Cast", [2**60 + 2**36 + 1], to=1).tolist() == [2**60 + 2**37]


def test_strings_and_numbers_convert():
    assert_same(evaluate("Cast", np.array(["1e-2", "+INF", "-3"], object), to=1), np.float32([0.01, np.inf, -3]))
    assert evaluate("Cast", [-12, 7], to=8).tolist() == ["-12", "7"]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("Cast", [[1e10]], {"to": 6}),
        ("Cast", [[np.nan]], {"to": 7}),
        ("Cast", [[0.1]], {"to": 8}),
        ("Cast", [np.array(["twelve"], object)], {"to": 1}),
        ("Div", [[1], [0]], {}),
        ("Pow", [[2], [-1]], {}),
        ("Gather", [[1.0], [1]], {}),
        ("ScatterND", [[1.0, 2.0], [[0], [0]], [3.0, 4.0]], {}),
        ("ReduceSum", [np.int32([2**30] * 4)], {}),
        ("ReduceMean", [np.float32([])], {}),
        ("ArgMax", [[np.nan, 1.0]], {}),
        ("Neg", [[1.0]], {"from_the_future": 1}),
    ],
)
def test_what_is_undefined_stays(op_type, inputs, attributes):
    assert ops(ofn.fold(constant_call(op_type, inputs, **attributes))) == {op_type: 1}


@pytest.mark.parametrize("opset", [1, 6, 30, 99])
def test_opsets_that_we_do_not_know_pass_through(opset):
    original = constant_call("Add", [[1.0], [2.0]], opset=opset)
    assert ofn.fold(original) == original


def test_a_new_nan_has_the_same_bits_on_every_processor():
    assert evaluate("Sqrt", np.float32([-1])).view(np.uint32).tolist() == [0x7FC00000]


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize(
    "mode", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"]
)
def test_a_nearest_resize_picks_the_element_that_the_runtime_does_at_every_small_size(mode, rounding):
    """Random sizes seldom land on a tie."""
    resize = f'Resize<coordinate_transformation_mode="{mode}", nearest_mode="{rounding}">'
    sizes = range(1, 20)
    weights = {f"x{size}": np.arange(size, dtype=np.float32) for size in sizes}
    weights |= {f"size{size}": [size] for size in sizes} | {f"scale{size}": [1 + size / 6] for size in sizes}
    calls = [f"(x{a},,,size{b})" for a in sizes for b in sizes] + [f"(x{a},,scale{b})" for a in sizes for b in sizes]
    outputs = ",".join(f"float[?] y{index}" for index in range(len(calls)))
    nodes = " ".join(f"y{index} = {resize}{call}" for index, call in enumerate(calls))
    original = model(f"() => ({outputs}) {{ {nodes} }}", 19, **weights)
    folded = ofn.fold(original, max_growth=2**20)
    assert ops(folded)["Resize"] < 0.6 * len(calls)
    assert_same(run(folded), run(original), 0, 0)
