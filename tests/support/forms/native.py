"""The operators that the core evaluates. Each form gives (inputs, attributes)."""

import numpy as np
import onnx

from support import INT64_MAX, INT64_MIN
from support.forms.form import NUMBERS


def elementwise(arity, **attributes):
    def form(f):
        shape = f.shape()
        return [f.data(*f.broadcastable(shape)) for _ in range(arity or f.int(1, 3))], f.some(**attributes)

    return form


def division(f, **attributes):
    (a, b), _ = elementwise(2)(f)
    return [a, np.where(b == 0, 3, b).astype(f.dtype)], f.some(**attributes)


def slicing(f):
    x = f.data(*f.shape(1))
    axes = [axis if f.opset >= 11 else axis % x.ndim for axis in f.axes(x.ndim)]
    starts, ends = ([f.one_of(f.int(-6, 6), f.int(-6, 6), INT64_MIN, INT64_MAX) for _ in axes] for _ in range(2))
    if f.opset < 10:
        return [x], {"starts": starts, "ends": ends, "axes": axes}
    return [x, starts, ends, axes, [f.one_of(1, 2, -1, -2, 3, INT64_MAX) for _ in axes]][: f.int(3, 5)], {}


def gathering(f):
    x = f.data(*f.shape(1, 1))
    axis = f.axis(x.ndim)
    return [x, f.indices(x.shape[axis], *f.shape()[:2])], {"axis": axis}


def by_element(f, **attributes):
    x = f.data(*f.shape(1, 1))
    axis = f.axis(x.ndim)
    indices = f.indices(x.shape[axis], *(f.int(1, size) for size in x.shape))
    return [x, indices, f.data(*indices.shape)][: 2 + bool(attributes)], {"axis": axis} | f.some(**attributes)


def by_tuple(f, scatters):
    x = f.data(*f.shape(2, 1))
    batch = 0 if scatters else f.int(0, 1)
    depth, outer = f.int(1, x.ndim - batch), [*x.shape[:batch], f.int(1, 3)]
    indices = np.stack([f.indices(size, *outer) for size in x.shape[batch : batch + depth]], -1).astype(np.int64)
    if scatters:
        return [x, indices, f.data(*outer, *x.shape[depth:])], f.some(reduction=f.one_of("add", "mul", "max", "min"))
    return [x, indices], {"batch_dims": 1} if batch else {}


def reduction(f, since=18):
    x = f.data(*f.shape())
    inputs, attributes = f.argument("axes", since, f.axes(x.ndim, 0))
    return [x, *inputs], attributes | f.some(keepdims=0) | (f.some(noop_with_empty_axes=1) if inputs else {})


def along_axis(f, **attributes):
    x = f.data(*f.shape(2))
    return [x], f.some(axis=f.axis(x.ndim), **attributes)


def concatenation(f):
    shape = f.shape(1)
    axis = f.axis(len(shape))
    parts = [
        f.data(*(f.int(0, 3) if other == axis % len(shape) else size for other, size in enumerate(shape)))
        for _ in range(3)
    ]
    return parts, {"axis": axis}


def splitting(f):
    x = f.data(*f.shape(1, 2))
    axis = f.axis(x.ndim)
    first = f.int(0, x.shape[axis])
    inputs, attributes = (
        f.argument("split", 13, [first, x.shape[axis] - first])
        if f.chance(0.6)
        else ([], {"num_outputs": 2} if f.opset >= 18 else {})
    )
    return [x, *inputs], attributes | {"axis": axis}


def squeezing(f, adds):
    x = f.data(*f.shape())
    axes = f.axes(x.ndim + 1)[:1] if adds else [axis for axis, size in enumerate(x.shape) if size == 1][: f.int(0, 2)]
    inputs, attributes = f.argument("axes", 13, axes) if axes else ([], {})
    return [x, *inputs], attributes


def reshaping(f):
    shape = f.shape(1)
    target = [f.one_of(size, size, 0, -1) for size in (shape if f.chance(0.6) else f.shuffled(shape))]
    return [f.data(*shape), target], f.some(allowzero=1)


def padding(f):
    x = f.data(*f.shape(1, 1))
    axes = f.axes(x.ndim) if f.opset >= 18 and f.chance(0.5) else None
    amounts, mode = f.ints(2 * len(axes or x.shape), f.int(-1, 0), 3), f.some(mode=f.one_of("edge", "reflect", "wrap"))
    return (
        ([x], {"pads": amounts, "value": 1.5} | mode)
        if f.opset < 11
        else ([x, amounts, f.one_of(None, f.data()), axes], mode)
    )


def resizing(f):
    x, mode = f.data(1, 2, f.int(1, 6), f.int(2, 6)), f.one_of("nearest", "linear", "cubic")
    scales = np.float32([1, 1, *(f.one_of(0.5, 0.6, 1, 1.5, 2, 2.7, 3) for _ in range(2))])
    if f.opset < 11:
        return [x, scales], {"mode": mode}
    coordinates = f.one_of("align_corners", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric")
    rounding = f.one_of("floor", "ceil", "round_prefer_ceil")
    attributes = f.some(
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
        cubic_coeff_a=-0.5,
        exclude_outside=int(mode == "cubic"),
    )
    nothing = np.float32([])
    return [x, nothing, *f.one_of([scales], [nothing, [1, 2, f.int(1, 9), f.int(1, 9)]])], attributes | {"mode": mode}


def matrix_product(f):
    batch, (rows, depth, columns) = f.shape()[:2], f.ints(3, 1, 4)
    a = f.one_of([depth], [*f.broadcastable(batch), rows, depth])
    return [f.data(*a), f.data(*f.one_of([depth], [*f.broadcastable(batch), depth, columns]))], {}


def gemm(f):
    attributes = f.some(transA=1, transB=1, alpha=0.5, beta=2.0)
    a, b = (
        f.data(*shape[:: -1 if flag in attributes else 1]) for shape, flag in (([2, 3], "transA"), ([3, 4], "transB"))
    )
    return [a, b, f.data(*f.broadcastable([2, 4]))][: f.int(2, 3)], attributes


def ranking(f):
    x = f.whole_numbers(f.dtype, *f.shape(1, 1))
    axis = f.axis(x.ndim)
    count = f.int(1, x.shape[axis])
    return ([x], {"k": count, "axis": axis}) if f.opset < 10 else ([x, [count]], {"axis": axis} | f.some(largest=0))


def scattering(f):
    inputs, attributes = by_element(f, reduction="add")
    return inputs, {"axis": attributes["axis"]}


def like_shape(f, make):
    shape = f.shape(1)
    return [f.data(*shape), make(shape)], {}


UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish Identity IsNaN Log "
    "Mish Neg Not Reciprocal Relu Round Shape Sigmoid Sign Sin Sinh Size Softplus Softsign Sqrt Tan Tanh NonZero"
)
BINARY = "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Pow Sub Xor"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"
FORMS = {
    **dict.fromkeys(UNARY.split(), elementwise(1)),
    **dict.fromkeys(BINARY.split(), elementwise(2)),
    **dict.fromkeys(["Sum", "Max", "Min", "Mean"], elementwise(0)),
    **dict.fromkeys(["Celu", "Elu", "LeakyRelu", "ThresholdedRelu"], elementwise(1, alpha=0.3)),
    **{f"Reduce{name}": reduction for name in REDUCTIONS.split()},
    **dict.fromkeys(["Softmax", "LogSoftmax", "Hardmax", "Flatten"], along_axis),
    **dict.fromkeys(["ArgMax", "ArgMin"], lambda f: along_axis(f, keepdims=0, select_last_index=1)),
    "LpNormalization": lambda f: along_axis(f, p=1),
    "Gelu": elementwise(1, approximate="tanh"),
    "HardSigmoid": elementwise(1, alpha=0.3, beta=0.1),
    "Selu": elementwise(1, alpha=0.3, gamma=2.0),
    "Shrink": lambda f: ([f.floats(9)], f.some(bias=0.3, lambd=1.0)),
    "IsInf": lambda f: ([np.float32([np.inf, -np.inf, 1, np.nan])], f.some(detect_negative=0, detect_positive=0)),
    "PRelu": lambda f: like_shape(f, lambda shape: f.data(*f.broadcastable(shape))),
    "Clip": lambda f: (
        ([f.data(5)], f.some(min=-1.0, max=1.0))
        if f.opset < 11
        else ([f.data(5), f.one_of(None, f.data()), f.one_of(None, f.data())], {})
    ),
    "Div": division,
    "Mod": lambda f: division(f, fmod=1),
    "BitShift": lambda f: (elementwise(2)(f)[0], {"direction": f.one_of("LEFT", "RIGHT")}),
    "Where": lambda f: ([f.whole_numbers(bool, 3, 1), f.data(1, 4), f.data(*f.broadcastable([2, 3, 4]))], {}),
    "Cast": lambda f: (
        [f.data(*f.shape())],
        {"to": onnx.helper.np_dtype_to_tensor_dtype(np.dtype(f.one_of(np.bool_, *NUMBERS)))},
    ),
    "CastLike": lambda f: ([f.data(3), np.zeros(2, f.one_of(*NUMBERS))], {}),
    "Slice": slicing,
    "Gather": gathering,
    "GatherElements": by_element,
    "ScatterElements": lambda f: by_element(f, reduction=f.one_of("add", "mul", "max", "min")),
    "GatherND": lambda f: by_tuple(f, False),
    "ScatterND": lambda f: by_tuple(f, True),
    "Compress": lambda f: ([f.data(3, 4), f.whole_numbers(bool, f.int(0, 3))], f.some(axis=f.axis(2))),
    "ReduceSum": lambda f: reduction(f, 13),
    "CumSum": lambda f: ([f.data(2, 3, 4), np.int32(f.axis(3))], f.some(exclusive=1, reverse=1)),
    "TopK": ranking,
    "Concat": concatenation,
    "Split": splitting,
    "Squeeze": lambda f: squeezing(f, False),
    "Unsqueeze": lambda f: squeezing(f, True),
    "Reshape": reshaping,
    "Transpose": lambda f: ([x := f.data(*f.shape(1))], f.some(perm=f.shuffled(range(x.ndim)))),
    "Expand": lambda f: like_shape(
        f, lambda shape: np.int64([2, *(f.int(0, 3) if size == 1 else f.one_of(1, size) for size in shape)])
    ),
    "Tile": lambda f: like_shape(f, lambda shape: f.ints(len(shape), 0, 3)),
    "DepthToSpace": lambda f: ([f.data(2, 8, 2, 3)], {"blocksize": 2} | f.some(mode="CRD")),
    "SpaceToDepth": lambda f: ([f.data(2, 2, 4, 6)], {"blocksize": 2}),
    "ReverseSequence": lambda f: ([f.data(3, 3, 2), f.ints(3, 1, 3)], f.one_of({}, {"batch_axis": 0, "time_axis": 1})),
    "Pad": padding,
    "Trilu": lambda f: ([f.data(*f.shape(2)), f.one_of(None, np.int64(f.int(-3, 3)))], f.some(upper=0)),
    "ConstantOfShape": lambda f: ([np.int64(f.shape())], f.some(value=onnx.numpy_helper.from_array(f.data(1)))),
    "Range": lambda f: ([f.data(), f.data(), f.data()], {}),
    "EyeLike": lambda f: ([f.data(3, 4)], f.some(k=f.int(-3, 3), dtype=7)),
    "OneHot": lambda f: ([f.whole_numbers(np.int64, 2, 3), np.int64(3), f.data(2)], f.some(axis=f.axis(3))),
    "MatMul": matrix_product,
    "Gemm": gemm,
    "Resize": resizing,
    "Upsample": lambda f: ([f.data(1, 2, 2, 3), np.float32([1, 1, *f.ints(2, 1, 3)])], f.some(mode="linear")),
    "Scatter": scattering,
    "CumProd": lambda f: ([f.data(2, 3, 4), np.int32(f.axis(3))], f.some(exclusive=1, reverse=1)),
    "BitCast": lambda f: ([f.floats(*f.shape())], {"to": f.one_of(6, 12)}),
    "Dropout": lambda f: ([f.data(*f.shape()), np.float32(0.5), np.False_][: f.int(1, 3)], {}),
    "Swish": lambda f: ([f.floats(*f.shape())], f.some(alpha=0.3)),
    "StringConcat": lambda f: ([f.data(2, 1).astype(str).astype(object), f.data(3).astype(str).astype(object)], {}),
}
