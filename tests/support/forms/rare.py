"""The operators that go to onnx.reference. Each form gives (inputs, the number of outputs, attributes)."""

import numpy as np


def sliding_window(draw, axes, **optional):
    kernel = draw.ints(axes, 1, 3)
    padding = draw.one_of(
        {},
        {"pads": [draw.int(0, size - 1) for size in kernel * 2]},
        {"auto_pad": draw.one_of("VALID", "SAME_UPPER", "SAME_LOWER")},
    )
    return (
        {"kernel_shape": kernel}
        | padding
        | draw.some(strides=draw.ints(axes, 1, 3), dilations=draw.ints(axes, 1, 2), **optional)
    )


def convolution(op_type, draw):
    axes, groups = draw.int(1, 3), draw.int(1, 2)
    attributes = sliding_window(draw, axes) | {"group": groups}
    values = draw.bytes if op_type == "ConvInteger" else draw.floats
    channels = (2 * groups, 3) if op_type == "ConvTranspose" else (3 * groups, 2)
    inputs = [values(2, 2 * groups, *draw.ints(axes, 2, 6)), values(*channels, *attributes["kernel_shape"])]
    if op_type == "ConvTranspose" and min(attributes.get("strides", [1])) > 1:
        attributes |= draw.some(output_padding=draw.ints(axes, 0, 1))
    extra = [values(), values()] if op_type == "ConvInteger" else [values(3 * groups)]
    return inputs + extra[: draw.int(0, 2)], 1, attributes


def pool(op_type, draw):
    axes = draw.one_of(1, 1, 2, 2, 3)
    own = {"AveragePool": {"count_include_pad": 1}, "LpPool": {"p": draw.int(1, 3)}}.get(op_type, {})
    return (
        [draw.floats(1, 2, *draw.ints(axes, 2, 8))],
        draw.int(1, 2) if op_type == "MaxPool" else 1,
        sliding_window(draw, axes, ceil_mode=1, **own),
    )


def global_pool(op_type, draw):
    return [draw.floats(2, 3, *draw.ints(draw.int(1, 3), 1, 4))], 1, draw.some(p=3) if op_type == "GlobalLpPool" else {}


def normalization(op_type, draw):
    x = draw.floats(2, 4, *draw.ints(draw.int(1, 2), 2, 4))
    attributes = draw.some(epsilon=0.1)
    if op_type in ("LayerNormalization", "RMSNormalization"):
        axis = draw.int(-x.ndim, x.ndim - 1)
        count, outputs = (draw.int(1, 2), draw.int(1, 3)) if op_type == "LayerNormalization" else (1, 1)
        return [x, *(draw.floats(*x.shape[axis:]) for _ in range(count))], outputs, attributes | {"axis": axis}
    if op_type == "MeanVarianceNormalization":
        return [draw.floats(3, 2, 3, 4)], 1, {"axes": draw.one_of([0, 2, 3], [2, 3])}
    count = 4 if op_type == "BatchNormalization" else 2
    own = {"num_groups": 2} if op_type == "GroupNormalization" else {}
    return [x, *(np.abs(draw.floats(4)) for _ in range(count))], 1, attributes | own


def recurrent(op_type, draw):
    gates, direction = {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type], draw.one_of("forward", "reverse", "bidirectional")
    ways = 1 + (direction == "bidirectional")
    optional = [draw.floats(ways, 2 * gates * 3), np.int32([4, draw.int(1, 4)]), draw.floats(ways, 2, 3)]
    optional += [draw.floats(ways, 2, 3), draw.floats(ways, 9)] if op_type == "LSTM" else []
    inputs = [draw.floats(4, 2, 5), draw.floats(ways, gates * 3, 5), draw.floats(ways, gates * 3, 3)]
    own = draw.some(linear_before_reset=1) if op_type == "GRU" else draw.one_of({}, {}, {"clip": 0.5})
    attributes = {"hidden_size": 3, "direction": direction} | own
    return inputs + [draw.one_of(value, None) for value in optional], draw.int(1, 2 + (op_type == "LSTM")), attributes


def loss(op_type, draw):
    rest = draw.ints(draw.int(0, 2), 1, 3)
    inputs = [draw.floats(3, 4, *rest), draw.random.integers(0, 4, (3, *rest)), np.abs(draw.floats(4))]
    attributes = draw.some(reduction=draw.one_of("none", "sum"), ignore_index=draw.int(-1, 3))
    return inputs[: draw.int(2, 3)], draw.int(1, 1 + op_type.startswith("Softmax")), attributes


def attention(_, draw):
    past = draw.one_of([], [draw.floats(2, 2, 3, 4), draw.floats(2, 2, 3, 4)])
    mask = draw.one_of(None, draw.floats(3, 5 + 3 * bool(past)))
    inputs = [draw.floats(2, draw.one_of(2, 4), 3, 4), draw.floats(2, 2, 5, 4), draw.floats(2, 2, 5, 4), mask, *past]
    return inputs, 3 if past else 1, draw.some(is_causal=1, scale=0.3, softcap=2.0)


def grid_sample(_, draw):
    modes = draw.some(
        align_corners=1, mode=draw.one_of("nearest", "cubic"), padding_mode=draw.one_of("border", "reflection")
    )
    return [draw.floats(1, 2, 3, 4), draw.floats(1, 2, 3, 2)], 1, modes


def suppression(_, draw):
    limits = [np.int64([draw.int(1, 5)]), np.float32([0.3]), np.float32([0.1])]
    return (
        [np.abs(draw.floats(2, 6, 4)), draw.floats(2, 2, 6), *limits[: draw.int(0, 3)]],
        1,
        draw.some(center_point_box=1),
    )


def window(_, draw):
    return [np.int64(draw.int(2, 12))], 1, draw.some(periodic=0)


FORMS = {
    **dict.fromkeys(["Conv", "ConvInteger", "ConvTranspose"], convolution),
    **dict.fromkeys(["AveragePool", "MaxPool", "LpPool"], pool),
    **dict.fromkeys(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"], global_pool),
    **{
        f"{kind}Normalization": normalization for kind in ("Batch", "Group", "Instance", "Layer", "MeanVariance", "RMS")
    },
    **dict.fromkeys(["RNN", "GRU", "LSTM"], recurrent),
    **dict.fromkeys(["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"], loss),
    **dict.fromkeys(["BlackmanWindow", "HammingWindow", "HannWindow"], window),
    "Attention": attention,
    "GridSample": grid_sample,
    "NonMaxSuppression": suppression,
    "AffineGrid": lambda _, draw: (
        [draw.floats(2, 2, 3), np.int64([2, 1, *draw.ints(2, 1, 4)])],
        1,
        draw.some(align_corners=1),
    ),
    "CenterCropPad": lambda _, draw: ([draw.floats(4, 5), np.int64(draw.ints(2, 1, 8))], 1, draw.some(axes=[1, 0])),
    "Col2Im": lambda _, draw: (
        [draw.floats(1, 8, 9), np.int64([4, 4]), np.int64([2, 2])],
        1,
        draw.one_of({}, {"pads": [1] * 4, "strides": [2, 2]}),
    ),
    "Det": lambda _, draw: ([draw.floats(*draw.ints(draw.int(0, 2), 1, 2), 3, 3)], 1, {}),
    "DFT": lambda _, draw: (
        [draw.floats(2, 6, draw.int(1, 2)), draw.one_of(None, np.int64(draw.int(3, 9)))],
        1,
        draw.one_of({}, {"inverse": 1}, {"onesided": 1}),
    ),
    "Einsum": lambda _, draw: (
        [draw.floats(2, 3), draw.floats(3, 2)],
        1,
        {"equation": draw.one_of("ij,jk", "ij,ji->", "...j,jk->k...", "bA,Ac->cb", "aj,jB")},
    ),
    "MatMulInteger": lambda _, draw: (
        [draw.bytes(3, 3), draw.bytes(3, 3), *[draw.bytes(), draw.bytes(*draw.one_of((), (3,)))][: draw.int(0, 2)]],
        1,
        {},
    ),
    "RotaryEmbedding": lambda _, draw: (
        [draw.floats(2, 2, 3, 4), draw.floats(5, 2), draw.floats(5, 2), draw.random.integers(0, 5, (2, 3))],
        1,
        draw.some(interleaved=1),
    ),
    "StringSplit": lambda _, draw: (
        [np.array(["a b  c", " d,e ", draw.one_of("", ","), "f,,g"], object)],
        2,
        draw.some(delimiter=draw.one_of(",", " "), maxsplit=1),
    ),
    "TensorScatter": lambda _, draw: (
        [draw.floats(2, 2, 5, 3), draw.floats(2, 2, 1, 3), np.int64(draw.ints(2, 0, 4))][: draw.int(2, 3)],
        1,
        draw.some(mode="circular"),
    ),
    "CausalConvWithState": lambda _, draw: (
        [draw.floats(2, 4, 5), draw.floats(4, 1, 3), draw.floats(4), draw.floats(2, 4, 2)][: draw.int(2, 4)],
        2,
        draw.some(activation="silu"),
    ),
    "LinearAttention": lambda _, draw: (
        [draw.floats(2, 3, 8), draw.floats(2, 3, 4), draw.floats(2, 3, 6)],
        2,
        {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": "linear"} | draw.some(scale=0.3),
    ),
    "Unique": lambda _, draw: (
        [draw.random.integers(0, 3, (4, 2))],
        draw.int(1, 4),
        draw.some(axis=draw.int(-1, 1), sorted=0),
    ),
}
