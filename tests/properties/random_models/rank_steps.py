"""Steps that give a tensor five or six axes, as windows, packed heads and pixel shuffles do."""

from properties.random_models.builder import each, fixed, is_fixed, need
from properties.random_models.data_steps import is_number, with_axis
from properties.random_models.shape_steps import read_size, size_vector


def with_more_axes(b, x, rank):
    shape = list(x.shape)
    while len(shape) < rank:
        axis = b.draw.int(0, len(shape))
        factor = b.draw.one_of(2, 3)
        if axis < len(shape) and all(size % factor == 0 for size in shape[axis]):
            shape[axis : axis + 1] = b.draw.shuffled(
                [fixed(factor), each(lambda size, by: size // by, shape[axis], fixed(factor))]
            )
        else:
            shape.insert(axis, fixed(1))
    need(b.opset >= 14 or all(map(all, shape)))
    sizes = (
        [size[0] for size in shape]
        if all(map(is_fixed, shape))
        else size_vector(b, [read_size(b, size) for size in shape])
    )
    return b.keep(b.add("Reshape", x, sizes, **({"allowzero": 1} if b.opset >= 14 else {})), x, shape)


def high_rank(b):
    x = with_more_axes(b, b.pick(lambda value: is_number(value) and value.rank <= 4), b.draw.int(5, 6))
    if b.draw.chance(0.7):
        target = [b.draw.one_of(1, 2, 2, 3) if size == fixed(1) else 1 for size in x.shape]
        x = b.keep(
            b.add("Expand", x, target),
            x,
            [fixed(n) if n > 1 else size for n, size in zip(target, x.shape, strict=True)],
        )
    if b.draw.chance(0.7):
        order = b.draw.shuffled(range(x.rank))
        order = b.draw.one_of(order, order, [0, 1, 4, 2, 5, 3], [0, 1, 3, 5, 2, 4]) if x.rank == 6 else order
        x = b.keep(b.add("Transpose", x, perm=order), x, [x.shape[axis] for axis in order])
    if is_fixed(x.shape[-1]) and x.dtype.kind == "f" and b.draw.chance(0.3):
        batch = [
            size[0] if is_fixed(size) and b.draw.chance(0.5) else 1 for size in x.shape[b.draw.int(0, x.rank - 2) : -2]
        ]
        weight = b.weight(x.dtype, *batch, x.shape[-1][0], 2)
        b.keep(b.add("MatMul", x, weight), x, with_axis(x.shape, x.rank - 1, fixed(2)), bits=x.bits + 7)


STEPS = [high_rank] * 2
