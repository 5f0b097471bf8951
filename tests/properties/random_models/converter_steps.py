"""What exporters leave that converters reject: changes of layout, filled tensors, and indexing that moves nothing."""

import itertools

import numpy as np
from properties.random_models import data_steps
from properties.random_models.builder import INEXACT, each, fixed, is_fixed, need, product
from properties.random_models.data_steps import fixed_axis, padded, signed, with_axis
from properties.random_models.shape_steps import INT64, any_size, read_size, size_vector
from support import tensor


def transposed(b, x, order):
    return b.keep(b.add("Transpose", x, perm=order), x, [x.shape[axis] for axis in order])


def softmax(b):
    x = b.pick_float(lambda value: value.rank > 0 and value.bits < 8 and all(0 not in size for size in value.shape))
    b.keep(b.add("Softmax", x, **b.draw.some(axis=signed(b, [b.draw.int(0, x.rank - 1)], x.rank)[0])), x, bits=INEXACT)


def between_transposes(b):
    x = b.pick_float(lambda value: value.rank > 1)
    other, order, outside = b.pick_float(lambda value: value.shape == x.shape), b.draw.shuffled(range(x.rank)), b.values
    b.values = []
    try:
        for start in [x, other][: b.draw.int(1, 2)]:
            transposed(b, start, order)
        d = data_steps
        for _ in range(b.draw.int(1, 5)):
            b.attempt(
                [d.unary, d.binary, d.binary, d.select, d.concat, d.split, d.constant_slice, d.pad, d.reduce, softmax]
            )
        inside = b.values
    finally:
        b.values = outside
    for value in [inside[-1], *b.draw.shuffled(inside)[: b.draw.int(0, 2)]]:
        if value.rank == x.rank and b.draw.chance(0.85):
            transposed(b, value, np.argsort(order).tolist() if b.draw.chance(0.85) else b.draw.shuffled(order))
        else:
            b.keep(value.name, value)


def quantized_weight(b):
    need(b.opset >= 13)
    sizes, axis = b.draw.ints(b.draw.int(2, 3), 1, 3), b.draw.int(-2, 1)
    scales = [sizes[axis]][: b.draw.int(0, 1)]
    arguments = np.full(scales, 0.5, np.float32) * (1 + np.arange(np.prod(scales), dtype=np.float32).reshape(scales))
    zero_points = b.draw.whole_numbers(np.int8, *scales)
    weight = b.draw.whole_numbers(np.int8, *sizes)
    if b.draw.chance(0.4):
        weight = b.add("QuantizeLinear", weight.astype(np.float32), arguments, zero_points, axis=axis)
    name = b.add("DequantizeLinear", weight, arguments, zero_points, axis=axis)
    order = b.draw.shuffled(range(len(sizes)))
    b.keep(b.add("Transpose", name, perm=order), INT64, [fixed(sizes[at]) for at in order], dtype=np.float32, bits=8)


def filled(b, shape, number):
    sizes = size_vector(b, [read_size(b, size) for size in shape])
    if b.draw.chance(0.5):
        return b.add("ConstantOfShape", sizes, value=tensor(np.float32([number])))
    return b.add("Expand", np.full([1] * b.draw.int(0, 1), number, np.float32), sizes)


def with_a_filled_tensor(b):
    x = b.pick_float(lambda value: value.rank > 0 and value.is_exact)
    shape = [fixed(3) if size == fixed(1) and b.draw.chance(0.3) else size for size in x.shape]
    if b.draw.chance(0.3):
        row = b.weight(np.float32, shape[-1][0] if is_fixed(shape[-1]) else 1)
        name = b.add("Expand", row, size_vector(b, [read_size(b, size) for size in shape]))
    else:
        name = filled(b, shape, b.draw.int(0, 2))
    for _ in range(b.draw.int(0, 2)):
        name = b.add(*b.draw.one_of(("Neg", name), ("Mul", name, np.float32(2)), ("Sub", np.float32(1), name)))
    b.keep(b.add(b.draw.one_of("Add", "Sub", "Mul", "Max"), *b.draw.shuffled([x, name])), x, shape, bits=x.bits + 5)


def recurrent_layer(b):
    x = b.pick_float(lambda value: value.rank == 3 and is_fixed(value.shape[2]) and min(map(min, value.shape)) > 0)
    op_type, gates = b.draw.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    weights = [b.draw.floats(1, 2 * gates, depth) / 8 for depth in (x.shape[2][0], 2)]
    need(x.bits < 8)
    states = [filled(b, [fixed(1), x.shape[1], fixed(2)], b.draw.one_of(0, 0, 1)) for _ in range(1 + (gates == 4))]
    name = b.add(op_type, x, *weights, None, None, *states, hidden_size=2)
    y = b.keep(name, x, [x.shape[0], fixed(1), x.shape[1], fixed(2)], bits=INEXACT)
    if b.draw.chance(0.5):
        b.keep(b.add("Reshape", b.add("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1]), y, [*x.shape[:2], fixed(2)])


def product_with_a_filled_bias(b):
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank in (2, 3) and is_fixed(value.shape[1]) and min(map(min, value.shape)) > 0)
    depth, number = x.shape[1][0], b.draw.one_of(0, 0, 1)
    # The size is computed, so that the bias is no constant.
    size = b.add("Add", b.add("Cast", b.add("Cast", b.add("Mul", b.add("Size", x), 0), to=1), to=7), 2)
    hidden = b.add("Cast", b.add("ReduceSum", b.add("Mul", b.add("Sign", x), np.float32(0)), keepdims=0), to=7)
    bias = b.add("Expand", np.float32(number), size_vector(b, [b.add("Add", size, hidden)]))
    op_type = "Gemm" if x.rank == 2 else b.draw.one_of("Conv", "ConvTranspose")
    weight = b.weight(np.float32, *{"Gemm": (depth, 2), "Conv": (2, depth, 1), "ConvTranspose": (depth, 2, 1)}[op_type])
    b.keep(b.add(op_type, x, weight, bias), x, with_axis(x.shape, 1, fixed(2)), bits=x.bits + 8)


def counting(b, size, axis, rank):
    """0, 1, 2 and so on along one axis of a tensor of that rank."""
    name = b.add("Range", 0, read_size(b, size), 1)
    return b.with_list("Unsqueeze", name, "axes", 13, [at for at in range(rank) if at != axis]) if rank > 1 else name


def some_of(b, size):
    """Mostly the whole size, and else one that is no larger."""
    smaller = [own for value in b.values for own in value.shape if all(map(int.__le__, own, size))]
    return size if b.draw.chance(0.6) else b.draw.one_of(size, *smaller)


def index_by_ranges(b):
    need(b.opset >= 12)
    x = b.pick_float(lambda value: value.rank > 0)
    kind = b.draw.one_of("Gather", "flat", "GatherND", "ScatterND")
    if kind == "Gather":
        axis = b.draw.int(0, x.rank - 1)
        size, rank = some_of(b, x.shape[axis]), b.draw.int(1, 2)
        name = b.add("Gather", x, counting(b, size, rank - 1, rank), axis=axis)
        return b.keep(name, x, [*x.shape[:axis], *[fixed(1)] * (rank - 1), size, *x.shape[axis + 1 :]])
    sizes = [some_of(b, size) for size in x.shape[: b.draw.int(1, 2)]]
    places = [counting(b, size, axis, len(sizes)) for axis, size in enumerate(sizes)]
    if kind == "flat":
        need(x.rank == len(sizes) == 2)
        indices = b.add("Add", b.add("Mul", places[0], read_size(b, x.shape[1])), places[1])
        return b.keep(b.add("Gather", b.add("Flatten", x, axis=2), indices), x, [*sizes, fixed(1)])
    target = size_vector(b, [read_size(b, size) for size in sizes])
    columns = [b.with_list("Unsqueeze", b.add("Expand", place, target), "axes", 13, [-1]) for place in places]
    indices = b.add("Concat", *b.draw.shuffled(columns) if x.shape[:1] == x.shape[1:2] else columns, axis=-1)
    part = b.keep(b.add("GatherND", x, indices), x, [*sizes, *x.shape[len(sizes) :]])
    return part if kind == "GatherND" else b.keep(b.add("ScatterND", x, indices, b.add("Neg", part)), x)


def scatter_into_a_block(b):
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank > 0 and is_fixed(value.shape[0]) and value.shape[0][0] > 0)
    sizes = [size[0] for size in x.shape[: 2 if is_fixed(x.shape[:2][-1]) and x.shape[:2][-1][0] > 0 else 1]]
    starts = [b.draw.int(0, size - 1) for size in sizes]
    ends = [b.draw.int(start + 1, size) for start, size in zip(starts, sizes, strict=True)]
    back = b.draw.int(0, 1) * np.array(sizes)
    indices = np.stack(np.meshgrid(*map(np.arange, starts, ends), indexing="ij"), -1) - back
    b.keep(b.add("ScatterND", x, indices, b.add("Neg", b.add("Slice", x, starts, ends))), x)


def count_by_non_zero(b):
    size = b.draw.one_of(*b.pick(lambda value: value.rank > 0).shape)
    name = b.add("NonZero", filled(b, [size], 1))
    axis = b.draw.int(0, 1)
    b.keep(b.with_list("Squeeze", b.add("Transpose", name) if axis else name, "axes", 13, [axis]), INT64, [size])


def resize_by_sizes(b):
    need(b.opset >= 13)
    x = b.pick_float(lambda value: value.rank == 4 or value.rank == 2)
    factors = [1] * (x.rank - 2) + b.draw.ints(2, 1, 3)
    mode = b.draw.one_of("nearest", "linear")
    coordinates = b.draw.one_of("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    name = b.add(
        "Resize",
        x,
        None,
        None,
        b.add("Mul", b.add("Shape", x), factors),
        mode=mode,
        coordinate_transformation_mode=coordinates,
    )
    shape = [product([size, fixed(factor)]) for size, factor in zip(x.shape, factors, strict=True)]
    b.keep(name, x, shape, bits=max(x.bits, INEXACT * (mode == "linear")))


def split_by_computed_sizes(b):
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank > 0)
    axis, (first, size) = b.draw.int(0, x.rank - 1), any_size(b, 1)
    need(all(0 <= own <= whole for own, whole in zip(size, x.shape[axis], strict=True)))
    sizes = size_vector(b, [first, b.add("Sub", read_size(b, x.shape[axis]), first)])
    items = b.add("SplitToSequence", x, sizes, axis=axis)
    for place, length in enumerate([size, each(int.__sub__, x.shape[axis], size)]):
        b.keep(b.add("SequenceAt", items, place), x, with_axis(x.shape, axis, length))


def stack(b):
    need(b.opset >= 11)
    x = b.pick_float()
    items = b.add("SequenceConstruct", x, b.add("Neg", x), b.add("Abs", x))
    b.keep(b.add("ConcatFromSequence", items, axis=-1, new_axis=1), x, [*x.shape, fixed(3)])


def share_out(b):
    need(b.opset >= 10)
    x = b.pick(lambda value: any(is_fixed(size) and size[0] > 2 for size in value.shape))
    axis = next(axis for axis, size in enumerate(x.shape) if is_fixed(size) and size[0] > 2)
    length = x.shape[axis][0]
    cuts = [0, *sorted(b.draw.shuffled(range(1, length))[:3]), length - b.draw.chance(0.15)]
    for start, end in b.draw.shuffled(list(itertools.pairwise(cuts))):
        name = b.add("Slice", x, [start - length * b.draw.int(0, 1)], [end], signed(b, [axis], x.rank))
        b.keep(name, x, with_axis(x.shape, axis, fixed(end - start)))


def clamps(b):
    x = b.pick_float()
    name = x.name
    for _ in range(b.draw.int(2, 3)):
        op_type, bounds = (
            b.draw.one_of("Relu", "Clip", "Min", "Max"),
            b.draw.some(min=-1.0, max=b.draw.int(-2, 3) + 0.0),
        )
        if op_type == "Clip" and b.opset < 11:
            name = b.add("Clip", name, **bounds)
        elif op_type == "Clip":
            name = b.add("Clip", name, *(np.float32(bounds[end]) if end in bounds else None for end in ("min", "max")))
        else:
            name = b.add(op_type, *b.draw.shuffled([name, np.float32(b.draw.int(-2, 2))][: 1 + (op_type != "Relu")]))
    b.keep(name, x)


def select_by_negation(b):
    x = b.pick_float(lambda value: value.is_exact)
    condition = b.add("Less", x, np.float32(1))
    for _ in range(b.draw.int(1, 2)):
        condition = b.add("Not", condition)
    b.keep(b.add("Where", condition, x, np.float32(3)), x)


def reduce_and_view(b):
    x = b.pick_float(lambda value: value.rank > 0)
    axis, keep = b.draw.int(0, x.rank - 1), b.draw.int(0, 1)
    name = b.with_list("ReduceSum", x, "axes", 13, signed(b, [axis], x.rank), keepdims=keep)
    shape = x.shape[:axis] + x.shape[axis + 1 :] if keep else with_axis(x.shape, axis, fixed(1))
    if all(map(is_fixed, shape)) and min(map(min, shape), default=0) > 0 and b.draw.chance(0.4):
        b.keep(b.add("Reshape", name, [size[0] for size in shape]), x, shape, bits=x.bits + 6)
    else:
        b.keep(b.with_list("Squeeze" if keep else "Unsqueeze", name, "axes", 13, [axis]), x, shape, bits=x.bits + 6)


def scaled(b, name, *sizes):
    factor = np.asarray(b.draw.whole_numbers(np.float32, *b.draw.one_of([], sizes)) + np.float32(0.5))
    return b.add("Div", name, factor) if b.draw.chance(0.4) else b.add("Mul", *b.draw.shuffled([name, factor]))


def scales_before_a_layer(b):
    x = b.pick_float(
        lambda value: value.rank in (2, 3) and is_fixed(value.shape[1]) and min(map(min, value.shape[1:])) > 0
    )
    depth, name = x.shape[1][0], x.name
    for _ in range(b.draw.int(1, 3)):
        name = scaled(b, name, depth, *[1] * (x.rank - 2))
    if b.draw.chance(0.3):
        name = b.add("Add", name, np.float32(1.5))
    if x.rank == 3:
        groups = b.draw.one_of(1, depth)
        op_type, pads = b.draw.one_of(("Conv", [1, 1]), ("ConvTranspose", [1, 1]))
        name = b.add(op_type, name, b.weight(np.float32, depth, depth // groups, 3), group=groups, pads=pads)
    elif b.draw.chance(0.5):
        name = b.add("MatMul", name, b.weight(np.float32, depth, depth))
    else:
        name = b.add("Gemm", name, b.weight(np.float32, depth, depth), np.float32(1), transB=b.draw.int(0, 1))
    b.keep(name, x, bits=max(x.bits, INEXACT))


def padded_average(b):
    x = b.pick_float(lambda value: value.rank == 3 and min(value.shape[1]) > 0)
    amounts, own = [b.draw.int(0, 1)] * 2 if b.draw.chance(0.8) else b.draw.ints(2, 0, 3), b.draw.int(0, 1)
    y, kernel = padded(b, x, [0, 0, amounts[0], 0, 0, amounts[1]], b.draw.one_of(0.0, 0.0, 1.0)), b.draw.int(2, 4)
    stride = b.draw.int(1, 3)
    # Runtimes round towards 0 here, so a window may overhang a small input.
    size = each(lambda n: int((n + 2 * own - kernel) / stride) + 1, y.shape[2])
    need(min(size) > 0 and min(y.shape[2]) > 0)
    window = {"kernel_shape": [kernel], "pads": [own, own], "strides": [stride]}
    name = b.add("AveragePool", y, **window, count_include_pad=b.draw.int(0, 1))
    b.keep(name, x, with_axis(x.shape, 2, size), bits=max(x.bits, INEXACT))


def product_of_rows(b):
    x = b.pick_float(lambda value: value.rank > 2 and is_fixed(value.shape[-1]) and value.shape[-1][0] > 0)
    rows = b.add("Reshape", x, [-1, x.shape[-1][0]]) if b.draw.chance(0.6) else b.add("Flatten", x, axis=x.rank - 1)
    shape = [*x.shape[:-1], fixed(2)]
    need(b.opset >= 14 or all(0 not in size for size in shape))
    target = size_vector(b, [read_size(b, size) for size in shape])
    name = b.add("MatMul", rows, b.weight(np.float32, x.shape[-1][0], 2))
    b.keep(b.add("Reshape", name, target, **{"allowzero": 1} if b.opset >= 14 else {}), x, shape, bits=x.bits + 8)


def transpose_of_merged_axes(b):
    x = b.pick(lambda value: value.rank == 4)
    need(all(0 not in size for size in x.shape[2:]))
    shape = [*x.shape[:2], x.shape[3], x.shape[2]]
    last = [read_size(b, size) for size in x.shape[2:]]
    merged = b.add("Reshape", x, size_vector(b, [b.name_of(-1), *last]))
    if b.draw.chance(0.2):
        shape = [shape[1], shape[0], *shape[2:]]
    need(0 not in shape[1])
    target = size_vector(b, [read_size(b, size) for size in shape])
    b.keep(b.add("Reshape", b.add("Transpose", merged, perm=[0, 2, 1]), target), x, shape)


def einsum(b):
    need(b.opset >= 12)
    operands = [b.pick_float(lambda value: value.is_exact and value.rank <= 3) for _ in range(b.draw.int(1, 3))]
    need(all(0 not in size for x in operands for size in x.shape))  # ONNX Runtime divides by zero
    sizes, terms = {}, []
    for x in operands:
        term = ""
        for size in x.shape:
            known = [label for label, own in sizes.items() if own == size and label not in term]
            term += b.draw.one_of(*known) if known and b.draw.chance(0.8) else "abcdefghi"[len(sizes)]
            sizes[term[-1]] = size
        terms.append(term)
    kept = b.draw.shuffled(sizes)[: b.draw.int(0, 3)]
    need(max(product(each(lambda n: max(n, 1), size) for size in sizes.values())) < 20_000)
    name = b.add("Einsum", *operands, equation=f"{','.join(terms)}->{''.join(kept)}")
    b.keep(name, operands[0], [sizes[label] for label in kept], bits=sum(x.bits for x in operands) + 12)


def gather_a_list(b):
    x = b.pick()
    axis = fixed_axis(b, x)
    length = x.shape[axis][0]
    indices = list(range(length)) if b.draw.chance(0.4) else b.draw.ints(b.draw.int(1, 5), -length, length - 1)
    b.keep(b.add("Gather", x, indices, axis=axis), x, with_axis(x.shape, axis, fixed(len(indices))))


STEPS = [
    between_transposes,
    between_transposes,
    clamps,
    count_by_non_zero,
    einsum,
    gather_a_list,
    index_by_ranges,
    padded_average,
    product_of_rows,
    product_with_a_filled_bias,
    quantized_weight,
    recurrent_layer,
    reduce_and_view,
    resize_by_sizes,
    scales_before_a_layer,
    scatter_into_a_block,
    select_by_negation,
    share_out,
    split_by_computed_sizes,
    stack,
    transpose_of_merged_axes,
    with_a_filled_tensor,
]
