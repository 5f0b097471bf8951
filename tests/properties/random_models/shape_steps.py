"""The ways in which exporters read sizes, compute on them, and use them."""

import math
import operator

import numpy as np
import onnx
from properties.random_models.builder import Value, each, fixed, is_fixed, need, product
from properties.random_models.data_steps import slice_length, with_axis
from support import INT64_MAX, tensor

INT64 = Value("", np.dtype(np.int64), (), bits=14)


def as_vector(b, scalar):
    return b.with_list("Unsqueeze", scalar, "axes", 13, [0]) if b.draw.chance(0.8) else b.add("Reshape", scalar, [-1])


def read_size(b, size):
    """A scalar that holds `size`, read from any tensor that has it."""
    holders = [value for value in b.values if size in value.shape]
    if is_fixed(size) and (not holders or b.draw.chance(0.6)):
        return b.name_of(size[0])
    need(holders)
    x = b.draw.one_of(*holders)
    axis = b.draw.one_of(*(axis for axis, own in enumerate(x.shape) if own == size))
    if b.opset >= 15 and b.draw.chance(0.3):
        return b.add("Squeeze", b.add("Shape", x, start=axis, end=axis + 1))
    if b.draw.chance(0.2):
        return b.add("Cast", b.add("Gather", b.add("Cast", b.add("Shape", x), to=6), axis), to=7)
    return b.add("Gather", b.add("Shape", x), axis - x.rank * b.draw.int(0, 1))


def any_size(b, depth=2):
    """A scalar that is computed from sizes, and what it holds."""
    if depth == 0 or b.draw.chance(0.35):
        x = b.pick(lambda value: value.rank > 0)
        if b.draw.chance(0.15):
            whole = b.add("Size", x) if b.draw.chance(0.5) else b.add("ReduceProd", b.add("Shape", x), keepdims=0)
            return whole, product(x.shape)
        size = b.draw.one_of(*x.shape)
        return read_size(b, size), size
    name, size = any_size(b, depth - 1)
    if b.draw.chance(0.3):
        divisor = b.draw.one_of(2, 3, 4, -2)
        if b.draw.chance(0.3):  # (n - d) / d + 1 is n / d only where n - d is not negative
            plain, shifted = b.add("Div", name, divisor), b.add("Div", b.add("Sub", name, divisor), divisor)
            return b.add("Sub", plain, shifted), each(
                lambda n: math.trunc(n / divisor) - math.trunc(n / divisor - 1), size
            )
        if b.opset >= 10 and b.draw.chance(0.4):
            return b.add("Mod", name, divisor), each(lambda n: n % divisor, size)
        return b.add("Div", name, divisor), each(lambda n: math.trunc(n / divisor), size)
    number = b.draw.int(-2, 4)
    other, other_size = any_size(b, depth - 1) if b.draw.chance(0.5) else (number, fixed(number))
    operations = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul} | (
        {"Min": min, "Max": max} if b.opset >= 12 else {}
    )
    op_type = b.draw.one_of(*operations)
    result = each(operations[op_type], size, other_size)
    need(max(map(abs, result)) < 10_000)
    return b.add(op_type, name, other), result


def size_vector(b, scalars):
    need(scalars)
    return b.add("Concat", *(as_vector(b, scalar) for scalar in scalars), axis=0)


def size_as_data(b):
    b.keep(any_size(b, 3)[0], INT64)


def shape_as_data(b):
    x = b.pick()
    b.keep(b.add("Shape", x), INT64, [fixed(x.rank)])


def comparison(b):
    (left, left_size), number = any_size(b), b.draw.int(0, 3)
    right, right_size = any_size(b, 1) if b.draw.chance(0.5) else (number, fixed(number))
    operations = {"Equal": operator.eq, "Less": operator.lt, "Greater": operator.gt}
    operations |= {"LessOrEqual": operator.le, "GreaterOrEqual": operator.ge} if b.opset >= 12 else {}
    op_type = b.draw.one_of(*operations)
    name, truth = b.add(op_type, left, right), each(operations[op_type], left_size, right_size)
    if b.draw.chance(0.2):
        return b.add("Not", name), each(operator.not_, truth)
    if b.draw.chance(0.2):
        other, other_size = any_size(b, 1)
        op_type, operation = b.draw.one_of(("And", operator.and_), ("Or", operator.or_), ("Xor", operator.xor))
        return b.add(op_type, name, b.add("Cast", other, to=9)), each(operation, truth, each(bool, other_size))
    return name, truth


def comparison_as_data(b):
    b.keep(b.add("Cast", comparison(b)[0], to=7), INT64)


def reshape(b):
    x = b.pick()
    factors = []
    for size in x.shape:
        factors += (
            [fixed(2), fixed(size[0] // 2)] if is_fixed(size) and size[0] % 2 == 0 and b.draw.chance(0.4) else [size]
        )
    factors = b.draw.shuffled(factors) if b.draw.chance(0.2) else factors
    groups = [[]] if b.draw.chance(0.2) or not factors else []
    for factor in factors:
        groups[-1].append(factor) if groups and b.draw.chance(0.3) else groups.append([factor])
    shape, rest = [product(group) for group in groups], b.draw.int(0, 2 * len(groups))
    allow_zero = b.opset >= 14 and b.draw.chance(0.3)

    def entry(axis):
        if axis == rest:
            return -1
        if not allow_zero and x.shape[axis : axis + 1] == (shape[axis],) and b.draw.chance(0.3):
            return 0
        if is_fixed(shape[axis]):
            return shape[axis][0]
        name, *others = [read_size(b, factor) for factor in groups[axis]]
        for other in others:
            name = b.add("Mul", name, other)
        return name

    entries = [entry(axis) for axis in range(len(shape))]
    target = entries if all(isinstance(one, int) for one in entries) else size_vector(b, entries)
    b.keep(b.add("Reshape", x, target, **({"allowzero": 1} if allow_zero else {})), x, shape)


def there_and_back(b):
    x = b.pick_float(lambda value: value.rank > 1 and all(0 not in size for size in value.shape))
    flat = b.add("Flatten", x, axis=x.rank - 1)
    operand = b.weight(np.float32, *b.draw.one_of([], [x.shape[-1][0]] if is_fixed(x.shape[-1]) else [1]))
    worked = b.add("Mul", b.add("Relu", b.add("Add", flat, operand)), flat)
    b.keep(b.add("Reshape", worked, b.add("Shape", x)), x, bits=2 * x.bits + 2)


def narrow_detour(b):
    """Through an 8-bit float or a packed integer, for which runtimes have few kernels."""
    need(19 <= b.opset <= 24)
    x = b.pick_float(lambda value: value.is_exact and value.rank > 0 and all(0 not in size for size in value.shape))
    wider = b.add("Unsqueeze", b.add("Sign", x), [b.draw.int(0, x.rank)])
    target, shape = b.add("Concat", [1], b.add("Shape", x), axis=0), (fixed(1), *x.shape)
    if b.opset >= 21 and b.draw.chance(0.4):
        narrow = b.add("Transpose", b.add("Transpose", b.add("Cast", wider, to=onnx.TensorProto.INT4)))
        back = b.add("Reshape", b.add("Cast", narrow, to=1), target)
    else:
        narrow = b.add("Cast", wider, to=onnx.TensorProto.FLOAT8E4M3FN)
        back = b.add("Cast", b.add("Reshape", narrow, target, allowzero=1), to=1)
    b.keep(b.add("Shape", back), INT64, [fixed(x.rank + 1)])
    b.keep(back, x, shape, bits=1)


def sizes_of_a_later_tensor(b):
    x = b.pick_float(lambda value: value.rank > 1)
    sizes = b.add("Shape", b.add("Transpose", x))
    b.keep(b.add("Mul", b.add("Gather", sizes, 0), b.add("Gather", sizes, 1)), INT64)


def expand(b):
    x = b.pick()
    sizes = [size for value in b.values for size in value.shape] or [fixed(2)]
    shape = [
        b.draw.one_of(*sizes) if size == fixed(1) else size for size in [fixed(1)] * b.draw.chance(0.3) + list(x.shape)
    ]
    kept = [
        own == size and b.draw.chance(0.5) for own, size in zip([None, *x.shape][-len(shape) :], shape, strict=False)
    ]
    target = size_vector(b, [-1 if keeps else read_size(b, size) for keeps, size in zip(kept, shape, strict=True)])
    ones = b.add("ConstantOfShape", b.add("Shape", target), value=tensor([1]))
    b.keep(b.add("Expand", x, b.add("Where", b.add("Equal", target, b.add("Mul", ones, -1)), ones, target)), x, shape)


def pad_as_pytorch_does(b):
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank > 0)
    name, amount = any_size(b, 1)
    need(min(amount) >= 0)
    given = size_vector(b, [name, 1])
    zeros = b.add("ConstantOfShape", b.add("Sub", 2 * x.rank, b.add("Shape", given)), value=tensor([0]))
    pairs = b.add(
        "Slice", b.add("Reshape", b.add("Concat", given, zeros, axis=0), [-1, 2]), [-1], [-INT64_MAX], [0], [-1]
    )
    amounts = b.add("Cast", b.add("Reshape", b.add("Transpose", pairs, perm=[1, 0]), [-1]), to=7)
    b.keep(
        b.add("Pad", x, amounts),
        x,
        with_axis(x.shape, x.rank - 1, each(lambda n, more: n + more + 1, x.shape[-1], amount)),
    )


def computed_slice(b):
    need(b.opset >= 10)
    x = b.pick(lambda value: value.rank > 0)
    axis = b.draw.int(0, x.rank - 1)

    def bound(usual):
        if b.draw.chance(0.3):
            back = b.draw.int(0, 1)
            return b.add("Sub", read_size(b, x.shape[axis]), back), each(lambda n: n - back, x.shape[axis])
        return any_size(b, 1) if b.draw.chance(0.5) else (usual, fixed(usual))

    (start, starts), (end, ends), step = bound(b.draw.int(0, 1)), bound(INT64_MAX), b.draw.one_of(1, 1, 2)
    size = each(slice_length, x.shape[axis], starts, ends, fixed(step))
    b.keep(b.add("Slice", x, as_vector(b, start), as_vector(b, end), [axis], [step]), x, with_axis(x.shape, axis, size))


def arange(b):
    need(b.opset >= 11)
    (name, limit), start, step = any_size(b), b.draw.int(0, 1), b.draw.one_of(1, 1, 2, -1)
    b.keep(b.add("Range", start, name, step), INT64, [each(lambda n: len(range(start, n, step)), limit)])


def fill(b):
    x = b.pick_float()
    b.keep(b.add("ConstantOfShape", b.add("Shape", x), value=tensor([float(b.draw.int(0, 2))])), x, bits=2)


def count_nonzero(b):
    found = b.add("NonZero", b.pick_float(lambda value: value.is_exact and value.rank > 0))
    b.keep(b.add("Shape", b.add("Reshape", b.add("Transpose", found), [-1, 1])), INT64, [fixed(2)])


def shape_of_noise(b):
    need(b.opset < 22)  # ONNX Runtime has no kernels for the newer form
    x = b.pick_float()
    b.keep(b.add("Shape", b.add(b.draw.one_of("RandomUniformLike", "RandomNormalLike"), x)), INT64, [fixed(x.rank)])


STEPS = [
    size_as_data,
    shape_as_data,
    comparison_as_data,
    reshape,
    reshape,
    reshape,
    there_and_back,
    narrow_detour,
    sizes_of_a_later_tensor,
    expand,
    pad_as_pytorch_does,
    computed_slice,
    arange,
    fill,
    count_nonzero,
    shape_of_noise,
]
