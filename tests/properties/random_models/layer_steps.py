"""Layers with weights, and the scales and shifts that follow them."""

import numpy as np
from properties.random_models.builder import INEXACT, each, fixed, is_fixed, need
from properties.random_models.data_steps import padded


def scales_and_shifts(b, y, axis):
    channels = y.shape[axis][0]
    for _ in range(b.draw.int(0, 3)):
        op_type = b.draw.one_of("Mul", "Div", "Add", "Sub", "BatchNormalization")
        if op_type == "BatchNormalization":
            need(y.rank >= 2 and is_fixed(y.shape[1]) and y.shape[1][0] > 0)
            parameters = [b.draw.whole_numbers(np.float32, y.shape[1][0]) for _ in range(4)]
            name = b.add(op_type, y, *parameters[:3], np.abs(parameters[3]) + 1, **b.draw.some(epsilon=0.5))
        else:
            last = y.shape[-1][0] if is_fixed(y.shape[-1]) else 1
            sizes = b.draw.one_of([], [1], [channels] + [1] * (y.rank - 1 - axis), [last])
            operand = np.asarray(b.draw.whole_numbers(np.float32, *sizes) + np.float32(0.5))
            name = b.add(op_type, *([y, operand] if op_type == "Div" else b.draw.shuffled([y, operand])))
        if b.draw.chance(0.85):
            b.values.remove(y)  # so that nothing else reads it
        y = b.keep(name, y, bits=max(y.bits, INEXACT))


def matrix_product(b):
    x = b.pick_float(lambda value: value.rank > 0 and is_fixed(value.shape[-1]) and value.shape[-1][0] > 0)
    depth, columns, turned = x.shape[-1][0], b.draw.int(1, 4), b.draw.chance(0.4)
    weight = b.weight(np.float32, *((columns, depth) if turned else (depth, columns)))
    if x.rank == 2 and b.draw.chance(0.5):
        bias = [b.weight(np.float32, *b.draw.one_of([columns], [1, columns], []))][: b.opset < 11 or b.draw.chance(0.6)]
        first = b.add("Transpose", x) if (flip := b.draw.chance(0.3)) else x
        name = b.add(
            "Gemm", first, weight, *bias, transA=int(flip), transB=int(turned), **b.draw.some(alpha=2.0, beta=0.5)
        )
    else:
        name = b.add("MatMul", x, b.add("Transpose", weight) if turned else weight)
    y = b.keep(name, x, (*x.shape[:-1], fixed(columns)), bits=x.bits + 8)
    scales_and_shifts(b, y, y.rank - 1)


def gram_matrix(b):
    x = b.pick_float(lambda value: value.rank == 2 and value.is_exact)
    b.keep(b.add("MatMul", x, b.add("Transpose", x, perm=[1, 0])), x, (x.shape[0], x.shape[0]), bits=2 * x.bits + 4)


def convolution(b):
    x = b.pick_float(
        lambda value: value.rank in (3, 4) and is_fixed(value.shape[1]) and min(map(min, value.shape[1:])) > 0
    )
    axes, channels = x.rank - 2, x.shape[1][0]
    if b.draw.chance(0.5):
        x = padded(b, x, [0, 0, *b.draw.ints(axes, 0, 2), 0, 0, *b.draw.ints(axes, 0, 1)], b.draw.one_of(0.0, 0.0, 1.0))
    groups, made = b.draw.one_of(1, channels), b.draw.int(1, 2)
    kernel, strides, pads = b.draw.ints(axes, 1, 2), b.draw.ints(axes, 1, 2), b.draw.ints(2 * axes, 0, 1)
    windows = list(zip(x.shape[2:], kernel, strides, np.add(pads[:axes], pads[axes:]), strict=True))
    if transposed := b.draw.chance(0.3):
        sizes = [each(lambda n, k=k, s=s, p=p: (n - 1) * s + k - p, size) for size, k, s, p in windows]
    else:
        sizes = [each(lambda n, k=k, s=s, p=p: (n + p - k) // s + 1, size) for size, k, s, p in windows]
    need(min(map(min, sizes)) > 0)
    weight = b.weight(np.float32, *((channels, made) if transposed else (made * groups, channels // groups)), *kernel)
    bias = [b.weight(np.float32, made * groups)][: b.draw.int(0, 1)]
    name = b.add("ConvTranspose" if transposed else "Conv", x, weight, *bias, group=groups, strides=strides, pads=pads)
    scales_and_shifts(b, b.keep(name, x, (x.shape[0], fixed(made * groups), *sizes), bits=x.bits + 9), 1)


def pool(b):
    x = b.pick_float(lambda value: value.rank == 3 and min(map(min, value.shape[1:])) > 0)
    kernel, stride, ceil = b.draw.int(1, min(*x.shape[2], 3)), b.draw.int(1, 2), b.opset >= 10 and b.draw.chance(0.5)
    need(not ceil or kernel >= stride)
    size = each(lambda n: (n - kernel + ceil * (stride - 1)) // stride + 1, x.shape[2])
    b.keep(
        b.add("MaxPool", x, kernel_shape=[kernel], strides=[stride], **({"ceil_mode": 1} if ceil else {})),
        x,
        (*x.shape[:2], size),
    )


def mean_before_a_step(b):
    """Whole weights and one division give whole numbers exactly, and weights that are divided first do not."""
    x = b.pick_float(lambda value: value.rank > 0 and value.bits < 10 and is_fixed(value.shape[-1]))
    depth, weight = x.shape[-1][0], np.float32(b.draw.one_of(41, 47, 55, 61))
    need(depth > 0)
    name = b.add("Div", b.add("MatMul", x, np.full((depth, depth), weight)), weight)
    if b.draw.chance(0.5):
        name = b.add(b.draw.one_of("Neg", "Abs", "Relu"), name)
    if b.draw.chance(0.3):
        name = b.add("MatMul", name, np.eye(depth, dtype=np.float32))
    name = b.add("Cast", b.add("Cast", name, to=7), to=1) if b.draw.chance(0.3) else b.add("Floor", name)
    b.keep(name, x, bits=x.bits + 8)


STEPS = [matrix_product, matrix_product, gram_matrix, convolution, convolution, pool, mean_before_a_step]
