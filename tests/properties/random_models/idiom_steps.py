"""Norms, activations and attention, spelled out as exporters do, and now and then not quite."""

import numpy as np
from properties.random_models.builder import FEEDS, INEXACT, Value, fixed, is_fixed, need

FLOAT = np.dtype(np.float32)


def number(b, value):
    return np.full(b.draw.one_of((), (), (), (1,)), value * (1.05 if b.draw.chance(0.03) else 1), np.float32)


def either_way(b, op_type, *operands):
    return b.add(op_type, *b.draw.shuffled(list(operands)))


def divided(b, x, by):
    return b.add("Div", x, number(b, by)) if b.draw.chance(0.5) else either_way(b, "Mul", x, number(b, 1 / by))


def product(b, *factors):
    first, second, *rest = b.draw.shuffled(list(factors))
    result = b.add("Mul", first, second)
    return either_way(b, "Mul", result, rest[0]) if rest else result


def clipped(b, x, low, high=None):
    limits = {name: float(limit) for name, limit in {"min": low, "max": high}.items() if limit is not None}
    return b.add("Clip", x, *map(np.float32, limits.values())) if b.opset >= 11 else b.add("Clip", x, **limits)


def reduced(b, op_type, x, axes):
    return b.with_list(op_type, x, "axes", 13 if op_type == "ReduceSum" else 18, axes)


def fresh(b, *shape, contents=None):
    """A new input, whose sizes that are not fixed are dynamic."""
    need(not b.in_function)
    make = contents or (lambda *sizes: b.draw.whole_numbers(np.float32, *sizes) / np.float32(2))
    arrays = [make(*(size[feed] for size in shape)) for feed in range(FEEDS)]
    name = b.shared.new_input(arrays, [size[0] for size in shape if not is_fixed(size)])
    return Value(name, arrays[0].dtype, shape)


def positive_size(b):
    return fixed(b.draw.int(1, 3)) if b.draw.chance(0.5) else (5, *b.draw.ints(FEEDS - 1, 1, 3))


def or_one(b, size):
    """A size that broadcasts to `size`."""
    return b.draw.one_of(size, size, size, fixed(1), (*size[:-2], 1, 1))


def activation(b):
    x = b.pick_float(lambda value: value.rank > 0 and value.bits < 7)
    kind, half = b.draw.int(0, 6), number(b, 0.5)
    if kind == 0:
        y = product(b, x, either_way(b, "Add", b.add("Erf", divided(b, x, 2**0.5)), number(b, 1)), half)
    elif kind == 1:
        cube = b.add("Pow", x, np.float32(3)) if b.draw.chance(0.5) else product(b, x, x, x)
        inside = product(b, either_way(b, "Add", x, product(b, cube, number(b, 0.044715))), number(b, 0.7978845608))
        y = product(b, x, either_way(b, "Add", b.add("Tanh", inside), number(b, 1)), half)
    elif kind == 2:
        y = product(b, x, b.add("Sigmoid", product(b, x, number(b, b.draw.one_of(1, 1.702)))))
    elif kind == 3:
        y = product(b, x, b.add("Tanh", b.add("Softplus", x)))
    elif kind == 4:
        y = clipped(b, either_way(b, "Add", divided(b, x, 5), half), 0, 1)
    else:
        gate = clipped(b, either_way(b, "Add", x, number(b, 3)), 0, 6)
        y = divided(b, product(b, x, gate) if kind == 5 else gate, 6)
    b.keep(y, x, bits=INEXACT)


def normalized(b, x, axes, is_centred):
    mean = reduced(b, "ReduceMean", x, axes) if is_centred else None
    centred = b.add("Sub", x, mean) if is_centred else x
    square = b.add("Pow", centred, np.float32(2)) if b.draw.chance(0.5) else b.add("Mul", centred, centred)
    variance = reduced(b, "ReduceMean", square, axes)
    if is_centred and b.draw.chance(0.2):
        drift = reduced(b, "ReduceMean", centred, axes)
        variance = b.add("Sub", variance, b.add("Mul", drift, drift))
    deviation = b.add("Sqrt", either_way(b, "Add", variance, number(b, 0.25)))
    if b.draw.chance(0.4):
        return b.add("Div", centred, deviation)
    inverse = b.add("Reciprocal", deviation) if b.draw.chance(0.5) else b.add("Div", number(b, 1), deviation)
    if not is_centred or b.draw.chance(0.5):
        return product(b, centred, inverse)
    return either_way(b, "Add", product(b, x, inverse), b.add("Sub", np.float32(0.5), product(b, mean, inverse)))


def with_weights(b, y, sizes):
    for op_type in ("Mul", "Add"):
        if b.draw.chance(0.7):
            y = either_way(b, op_type, y, b.weight(np.float32, *b.draw.one_of(sizes, sizes, sizes[-1:])))
    return y


def norm(b):
    x = b.pick_float(lambda value: value.rank > 0 and value.is_exact and min(map(min, value.shape)) > 0)
    count = b.draw.int(1, min(x.rank, 2))
    need(all(map(is_fixed, x.shape[-count:])))
    sizes, is_centred = [size[0] for size in x.shape[-count:]], b.draw.chance(0.6)
    if b.draw.chance(0.25):
        rows = normalized(b, b.add("Reshape", x, [-1, int(np.prod(sizes))]), [1], is_centred)
        y = b.add("Reshape", rows, b.add("Shape", x))
    else:
        axes = [0] if b.draw.chance(0.1) else list(range(x.rank - count, x.rank))
        y = normalized(b, x, axes, is_centred)
    b.keep(with_weights(b, y, sizes), x, bits=INEXACT)


def half_precision(b):
    x = fresh(b, positive_size(b), fixed(4))
    need(b.depth == 0)
    y = normalized(b, b.add("Cast", b.add("Cast", x, to=10), to=1), [1], b.draw.chance(0.5))
    # Only its sign is safe to compare, since ONNX Runtime leaves out some roundings to float16.
    b.keep(b.add("Cast", b.add("Greater", b.add("Cast", b.add("Cast", y, to=10), to=1), np.float32(9)), to=1), x)


def group_norm(b):
    x, groups = fresh(b, positive_size(b), fixed(4), positive_size(b), fixed(2)), b.draw.one_of(1, 2, 4)
    grouped = b.add("Reshape", x, [0, groups, -1])
    if b.draw.chance(0.6):
        weights = b.draw.one_of([np.ones(groups, FLOAT), np.zeros(groups, FLOAT)], [b.weight(FLOAT, groups)] * 2)
        y = b.add("InstanceNormalization", grouped, *weights, epsilon=0.25)
    else:
        y = normalized(b, grouped, [2], True)
    b.keep(with_weights(b, b.add("Reshape", y, b.add("Shape", x)), [4, 1, 1]), x, bits=INEXACT)


def unit_length(b):
    x = b.pick_float(lambda value: value.rank > 0 and value.is_exact and min(map(min, value.shape)) > 0)
    axes = [b.draw.int(0, x.rank - 1)]
    if b.draw.chance(0.3):
        length = b.add("Sqrt", clipped(b, reduced(b, "ReduceSum", b.add("Mul", x, x), axes), 1e-24))
        y = product(b, x, b.add("Reciprocal", length))
    else:
        length = clipped(b, reduced(b, b.draw.one_of("ReduceL1", "ReduceL2"), x, axes), 1e-12)
        y = b.add("Div", x, b.add("Expand", length, b.add("Shape", x)) if b.draw.chance(0.5) else length)
    b.keep(y, x, bits=INEXACT)


def broadcast_size(*sizes):
    return tuple(map(max, zip(*sizes, strict=True)))


def rotary(b):
    need(b.opset >= 10)
    batch, length, heads = positive_size(b), positive_size(b), b.draw.one_of(1, 2)
    shape = [batch, length, fixed(4)]
    angles = fresh(b, or_one(b, batch), or_one(b, length), fixed(2))
    own = [or_one(b, batch), length, fixed(4)]
    for sizes in (shape, own):
        sizes.insert(heads, fixed(2))
    shape[0] = broadcast_size(own[0], angles.shape[0])
    x, is_doubled = fresh(b, *own), b.draw.chance(0.5)
    if is_doubled:
        angles = b.add("Concat", angles, angles if b.draw.chance(0.9) else b.add("Neg", angles), axis=2)
    cos, sin = (b.with_list("Unsqueeze", b.add(op_type, angles), "axes", 13, [heads]) for op_type in ("Cos", "Sin"))
    first, second = b.add("Slice", x, [0], [2], [3]), b.add("Slice", x, [2], [9], [-1])
    if is_doubled:
        turned = b.add("Concat", b.add("Neg", second), first, axis=3)
        y = either_way(b, "Add", product(b, x, cos), product(b, turned, sin))
    else:
        real = b.add("Sub", product(b, first, cos), product(b, second, sin))
        y = b.add("Concat", real, either_way(b, "Add", product(b, first, sin), product(b, second, cos)), axis=3)
    b.keep(y, x, shape, bits=INEXACT)


def by_heads(b, batch, heads, length, is_packed):
    if not is_packed:
        return fresh(b, batch, fixed(heads), length, fixed(2))
    return b.add(
        "Transpose", b.add("Reshape", fresh(b, batch, length, fixed(2 * heads)), [0, 0, heads, 2]), perm=[0, 2, 1, 3]
    )


def masked(b, scores, shape):
    low = np.float32(b.draw.one_of(-np.inf, np.finfo(np.float32).min, -1024))
    kind, shape = b.draw.int(0, 3), shape[b.draw.one_of(0, 0, 1, 2, 3) :]
    if kind == 0:
        return scores

    def truths(*sizes):
        return b.draw.whole_numbers(np.int64, *sizes) > -1

    if kind == 1:
        return either_way(b, "Add", scores, fresh(b, *shape, contents=lambda *sizes: np.where(truths(*sizes), 0, low)))
    is_seen = fresh(b, *shape, contents=truths)
    if kind == 2:
        return b.add("Where", is_seen, scores, low)
    return either_way(b, "Add", scores, b.add("Where", is_seen, np.float32(0), low))


def attention(b):
    need(b.depth == 0 and b.opset >= 10)
    batch, length, is_packed = positive_size(b), positive_size(b), b.draw.chance(0.5)
    repeats, past = b.draw.one_of(1, 1, 2), b.draw.one_of(None, fixed(2), (7, 1, 0, 2, 0))
    count = length if past or b.draw.chance(0.5) else positive_size(b)
    total = tuple(np.add(count, past or 0).tolist())
    keys_and_values = []
    for _ in range(2):
        own = batch if past or repeats > 1 else or_one(b, batch)
        value = by_heads(b, own, 2, count, is_packed)
        if past:
            value = b.add("Concat", fresh(b, batch, fixed(2), past, fixed(2)), value, axis=2)
            b.shared.outputs.append(Value(value, FLOAT, (batch, fixed(2), total, fixed(2))))
        if repeats > 1:
            repeated = b.add("Expand", b.with_list("Unsqueeze", value, "axes", 13, [2]), [1, 1, repeats, 1, 1])
            value = b.add("Reshape", repeated, [0, 2 * repeats, -1, 2])
        keys_and_values.append(value)
    keys, values = keys_and_values
    queries, heads = by_heads(b, batch, 2 * repeats, length, is_packed), fixed(2 * repeats)
    scores = b.add("MatMul", divided(b, queries, 2), b.add("Transpose", keys, perm=[0, 1, 3, 2]))
    scores = divided(b, scores, 4) if b.draw.chance(0.5) else scores
    shape = [or_one(b, batch), b.draw.one_of(heads, fixed(1)), or_one(b, length), or_one(b, total)]
    weights = b.add("Softmax", masked(b, scores, shape), axis=3)
    if b.draw.chance(0.4):
        weights = b.add("Where", b.add("IsNaN", weights), np.float32(0), weights)
    y, shape = b.add("MatMul", weights, values), [batch, heads, length, fixed(2)]
    if b.draw.chance(0.6):
        y, shape = b.add("Transpose", y, perm=[0, 2, 1, 3]), [batch, length, heads, fixed(2)]
    b.shared.outputs.append(Value(y, FLOAT, tuple(shape)))  # it may be NaN


STEPS = [activation, activation, norm, half_precision, group_norm, unit_length, rotary, attention, attention]
