"""Steps that compute on tensors or move their elements, with constant arguments."""

import numpy as np
import onnx
from properties.random_models.builder import INEXACT, each, fixed, is_fixed, need, product
from support import INT64_MAX, INT64_MIN


def is_number(value):
    return value.dtype in (np.float32, np.float64, np.int32, np.int64)


def new_weight(b):
    weight = b.weight(
        b.draw.one_of(np.float32, np.float32, np.int64, np.float64),
        *b.draw.ints(b.draw.int(0, 3), b.draw.one_of(0, 1, 1, 1), 4),
    )
    b.keep(weight.name, weight)


def unary(b):
    x = b.pick_float()
    op_type = b.draw.one_of("Neg", "Abs", "Relu", "Identity", "Dropout", "Tanh", "Sigmoid", "Softsign", "Floor", "Sign")
    need(x.is_exact or op_type not in ("Floor", "Sign"))
    b.keep(b.add(op_type, x), x, bits=INEXACT if op_type in ("Tanh", "Sigmoid", "Softsign") else x.bits)


def fits_into(small, large):
    return small.rank <= large.rank and all(
        a in (c, fixed(1)) for a, c in zip(small.shape[::-1], large.shape[::-1], strict=False)
    )


def partner(b, x):
    """Something that broadcasts with `x`, and the shape of the two."""
    if b.draw.chance(0.5):
        return b.pick(lambda other: other.dtype == x.dtype and fits_into(other, x)), x.shape
    own = [fixed(1)] * b.draw.chance(0.15) + list(x.shape)
    sizes = [size[0] if is_fixed(size) and b.draw.chance(0.5) else 1 for size in own][b.draw.int(0, len(own)) :]
    shape = own if len(sizes) > x.rank else x.shape
    if b.draw.chance(0.4):
        return b.keep(b.name_of(np.full(sizes, b.draw.int(0, 1), x.dtype)), x, map(fixed, sizes), bits=1), shape
    return b.weight(x.dtype, *sizes), shape


def binary(b):
    x = b.pick(is_number)
    y, shape = partner(b, x)
    op_type = b.draw.one_of("Add", "Sub", "Mul", "Add", "Mul", "Max", "Min")
    bits = x.bits + y.bits if op_type == "Mul" else max(x.bits, y.bits) + 1
    need(bits < 20 or (x.dtype.kind == "f" and bits < 3 * INEXACT))
    b.keep(b.add(op_type, *b.draw.shuffled([x, y])), x, shape, bits=bits)


def divide(b):
    x = b.pick(is_number)
    op_type = b.draw.one_of("Div", "Mod") if x.dtype.kind == "i" and b.opset >= 10 else "Div"
    divisor = np.asarray(b.draw.one_of(1, 2, -2, 3), x.dtype)
    b.keep(b.add(op_type, x, divisor), x, bits=x.bits if x.dtype.kind == "i" else max(x.bits, INEXACT))


def select(b):
    x = b.pick_float(lambda value: value.is_exact)
    y, shape = partner(b, x)
    need(y.is_exact)
    condition = b.add(b.draw.one_of("Less", "Greater"), x, y) if b.draw.chance(0.8) else np.asarray(b.draw.chance(0.5))
    b.keep(b.add("Where", condition, x, y), x, shape, bits=max(x.bits, y.bits))


def cast(b):
    x = b.pick(lambda value: value.is_exact)
    name = x.name
    for _ in range(b.draw.int(0, 2)):
        narrow = [np.int8, np.float16] if x.bits < 7 else []
        name = b.add(
            "Cast",
            name,
            to=onnx.helper.np_dtype_to_tensor_dtype(
                np.dtype(b.draw.one_of(np.float64, np.int64, np.int32, np.bool_, x.dtype, *narrow))
            ),
        )
    like = b.pick(is_number)
    last = (
        b.add("CastLike", name, like)
        if b.opset >= 15 and b.draw.chance(0.5)
        else b.add("Cast", name, to=onnx.helper.np_dtype_to_tensor_dtype(like.dtype))
    )
    b.keep(last, x, dtype=like.dtype)


def transpose(b):
    x = b.pick(lambda value: value.rank > 0)
    order = b.draw.shuffled(range(x.rank))
    if b.draw.chance(0.2):
        b.keep(b.add("Transpose", x), x, x.shape[::-1])
    else:
        b.keep(b.add("Transpose", x, perm=order), x, [x.shape[axis] for axis in order])


def signed(b, axes, rank):
    return [axis - rank * (b.opset >= 11 and b.draw.chance(0.3)) for axis in axes]


def unsqueeze(b):
    x = b.pick()
    rank = x.rank + b.draw.int(1, 2)
    axes, rest = sorted(b.draw.shuffled(range(rank))[: rank - x.rank]), iter(x.shape)
    b.keep(
        b.with_list("Unsqueeze", x, "axes", 13, signed(b, axes, rank)),
        x,
        [fixed(1) if axis in axes else next(rest) for axis in range(rank)],
    )


def squeeze(b):
    x = b.pick(lambda value: fixed(1) in value.shape)
    axes = [axis for axis, size in enumerate(x.shape) if size == fixed(1)]
    everything = b.draw.chance(0.3) and all(size == fixed(1) or 1 not in size for size in x.shape)
    axes = axes if everything else axes[: b.draw.int(1, len(axes))]
    name = b.add("Squeeze", x) if everything else b.with_list("Squeeze", x, "axes", 13, signed(b, axes, x.rank))
    b.keep(name, x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def flatten(b):
    x = b.pick(lambda value: value.rank > 0)
    axis = b.draw.int(0, x.rank)
    b.keep(b.add("Flatten", x, axis=axis), x, [product(x.shape[:axis]), product(x.shape[axis:])])


def slice_length(size, start, end, step):
    start = max(start + size, 0) if start < 0 else start  # unlike Python, ONNX never starts before the front
    return len(range(size)[start:end:step])


def constant_slice(b):
    x = b.pick(lambda value: value.rank > 0)
    axes, shape = b.draw.shuffled(range(x.rank))[: b.draw.int(1, 2)], list(x.shape)
    steps = [b.draw.one_of(1, 1, 1, 2, -1, -2) if b.opset >= 10 else 1 for _ in axes]
    starts = [
        b.draw.one_of(0, 0, 1, 2, -1, -3, 9) if step > 0 else b.draw.one_of(-1, -1, 2, 0, -7, INT64_MAX)
        for step in steps
    ]
    ends = [
        b.draw.one_of(INT64_MAX, INT64_MAX, 1, 3, 4, -1, -2) if step > 0 else b.draw.one_of(INT64_MIN, INT64_MIN, 0, -3)
        for step in steps
    ]
    for axis, *arguments in zip(axes, starts, ends, steps, strict=True):
        shape[axis] = each(slice_length, shape[axis], *map(fixed, arguments))
    if b.opset < 10:
        b.keep(b.add("Slice", x, starts=starts, ends=ends, axes=axes), x, shape)
    else:
        b.keep(b.add("Slice", x, starts, ends, signed(b, axes, x.rank), steps), x, shape)


def with_axis(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def concat(b):
    x = b.pick(lambda value: value.rank > 0)
    axis = b.draw.one_of(0, b.draw.int(0, x.rank - 1))

    def joins(other):
        return (other.dtype, other.rank, with_axis(other.shape, axis, 0)) == (
            x.dtype,
            x.rank,
            with_axis(x.shape, axis, 0),
        )

    parts = b.draw.shuffled([x, *(b.pick(joins) for _ in range(b.draw.int(0, 2)))])
    length = each(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
    b.keep(
        b.add("Concat", *parts, axis=signed(b, [axis], x.rank)[0]),
        x,
        with_axis(x.shape, axis, length),
        bits=max(part.bits for part in parts),
    )


def fixed_axis(b, x, least=1):
    axes = [axis for axis, size in enumerate(x.shape) if is_fixed(size) and size[0] >= least]
    need(axes)
    return b.draw.one_of(*axes)


def split(b):
    x = b.pick_float()
    axis = fixed_axis(b, x)
    first = b.draw.int(1, x.shape[axis][0])
    sizes = [size for size in (first, x.shape[axis][0] - first) if size]
    names = b.with_list("Split", x, "split", 13, sizes, axis=axis, outputs=len(sizes))
    for name, size in zip([names] if len(sizes) == 1 else names, sizes, strict=True):
        b.keep(name, x, with_axis(x.shape, axis, fixed(size)))


def gather(b):
    x = b.pick()
    axis = fixed_axis(b, x)
    indices = b.draw.random.integers(-x.shape[axis][0], x.shape[axis][0], b.draw.ints(b.draw.int(0, 2), 1, 2))
    b.keep(
        b.add("Gather", x, np.asarray(indices), axis=axis),
        x,
        (*x.shape[:axis], *map(fixed, np.shape(indices)), *x.shape[axis + 1 :]),
    )


def padded(b, x, amounts, value=0.0):
    shape = [
        each(lambda n, more=amounts[axis] + amounts[x.rank + axis]: n + more, size) for axis, size in enumerate(x.shape)
    ]
    name = (
        b.add("Pad", x, amounts, *[np.float32(value)][: value != 0 or b.draw.chance(0.5)])
        if b.opset >= 11
        else b.add("Pad", x, pads=amounts, value=value)
    )
    return b.keep(name, x, shape)


def pad(b):
    x = b.pick_float(lambda value: value.rank > 0)
    padded(b, x, b.draw.ints(2 * x.rank, 0, b.draw.int(0, 1)), b.draw.one_of(0.0, 2.0))


def tile(b):
    x = b.pick_float(lambda value: value.rank > 0)
    repeats = b.draw.ints(x.rank, 1, b.draw.int(1, 2))
    b.keep(
        b.add("Tile", x, repeats),
        x,
        [product([size, fixed(count)]) for size, count in zip(x.shape, repeats, strict=True)],
    )


def reduce(b):
    x = b.pick_float(lambda value: value.rank > 0)
    axes, keep = b.draw.shuffled(range(x.rank))[: b.draw.int(1, 2)], b.draw.int(0, 1)
    op_type = b.draw.one_of("ReduceSum", "ReduceL1", "ReduceMax")
    need(op_type != "ReduceMax" or all(0 not in size for size in x.shape))
    name = b.with_list(op_type, x, "axes", 13 if op_type == "ReduceSum" else 18, axes, keepdims=keep)
    b.keep(
        name,
        x,
        [fixed(1) if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes],
        bits=x.bits + 6,
    )


def sequence(b):
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank > 0)
    if b.draw.chance(0.5):
        axis, keep = fixed_axis(b, x), b.draw.int(0, 1)
        items = b.add("SplitToSequence", x, axis=axis, keepdims=keep)
        shape = with_axis(x.shape, axis, fixed(1)) if keep else x.shape[:axis] + x.shape[axis + 1 :]
        for _ in range(b.draw.int(1, 2)):
            b.keep(b.add("SequenceAt", items, b.draw.int(-x.shape[axis][0], x.shape[axis][0] - 1)), x, shape)
        return
    other = b.pick_float(lambda value: value.shape == x.shape)
    items = b.add("SequenceConstruct", x) if b.draw.chance(0.5) else b.add("SequenceInsert", b.add("SequenceEmpty"), x)
    items = b.add("SequenceInsert", items, other, *[0][: b.draw.int(0, 1)])
    bits = max(x.bits, other.bits)
    b.keep(b.add("SequenceAt", b.add("SequenceErase", items) if b.draw.chance(0.3) else items, -1), x, bits=bits)
    stacks = b.draw.int(0, 1)
    shape = (fixed(2), *x.shape) if stacks else with_axis(x.shape, 0, product([x.shape[0], fixed(2)]))
    b.keep(b.add("ConcatFromSequence", items, axis=0, new_axis=stacks), x, shape, bits=bits)


def optional(b):
    need(15 <= b.opset < 28)  # ONNX Runtime has no kernels for the newer form
    x = b.pick_float()
    b.keep(b.add("OptionalGetElement", b.add("Optional", x)), x)


STEPS = [
    new_weight,
    unary,
    unary,
    binary,
    binary,
    divide,
    select,
    cast,
    transpose,
    transpose,
    unsqueeze,
    unsqueeze,
    squeeze,
    flatten,
    constant_slice,
    constant_slice,
    concat,
    concat,
    split,
    gather,
    pad,
    tile,
    reduce,
    sequence,
    optional,
]
