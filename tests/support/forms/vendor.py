"""ONNX Runtime's own operators, and the quantized ones. Each form gives (inputs, the number of outputs, attributes)."""

import numpy as np


def maybe(draw, value):
    return value if draw.chance(0.5) else None


def tokens(draw, width=16):
    return draw.floats(draw.int(1, 2), draw.int(1, 3), width)


def gelu(op_type, draw):
    bias = {"BiasGelu": draw.floats(16), "FastGelu": maybe(draw, draw.floats(16))}.get(op_type)
    return [3 * tokens(draw), bias], 1, draw.some(alpha=1.0) if op_type == "QuickGelu" else {}


def skip_norm(op_type, draw):
    x = tokens(draw)
    skip = draw.floats(*draw.one_of(x.shape, x.shape, (1, *x.shape[1:]), x.shape[1:]))
    biases = [maybe(draw, draw.floats(16)) for _ in range(1 if "Simplified" in op_type else 2)]
    outputs = 1 if "Simplified" in op_type else draw.one_of(1, 4)
    return [x, skip, draw.floats(16), *biases], outputs, draw.some(epsilon=0.1)


def embedding(_, draw):
    def ids(most, rows=2):
        return np.int32(draw.ints(3 * rows, 0, most)).reshape(rows, 3)

    segments = maybe(draw, ids(1))
    tables = [draw.floats(5, 16), draw.floats(9, 16), None if segments is None else draw.floats(2, 16)]
    further = [maybe(draw, ids(1)), maybe(draw, ids(4, draw.int(1, 2)))]
    return [ids(4), segments, *tables, draw.floats(16), draw.floats(16), *further], draw.int(2, 3), {"epsilon": 0.01}


def fused_conv(_, draw):
    activation, parameters = draw.one_of(
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid")),
        ("LeakyRelu", {"activation_params": [0.3]}),
        ("Clip", {"activation_params": [-0.5, 1.0]}),
        ("HardSigmoid", {"activation_params": [0.3, 0.4]}),
    )
    inputs = [draw.floats(2, 4, 5, 5), draw.floats(3, 4, 3, 3), maybe(draw, draw.floats(3))]
    return [*inputs, maybe(draw, draw.floats(2, 3, 5, 5))], 1, {"activation": activation, "pads": [1] * 4} | parameters


def fused_gemm(_, draw):
    activation = draw.one_of(
        *({"activation": name} for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")),
        *({"activation": name, "activation_alpha": 0.3} for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
    )
    attributes = draw.some(transA=1, transB=1, alpha=0.5, beta=2.0)
    return [draw.floats(3, 3), draw.floats(3, 3), draw.floats(3)], 1, attributes | activation


def fused_matmul(_, draw):
    attributes = draw.some(transA=1, transB=1, transBatchA=1, transBatchB=1, alpha=0.5)

    def operand(side, rows, columns):
        rows, columns = (columns, rows) if f"trans{side}" in attributes else (rows, columns)
        return draw.floats(*([rows, 2, 6, columns] if f"transBatch{side}" in attributes else [2, 6, rows, columns]))

    return [operand("A", 3, 4), operand("B", 4, 5)], 1, attributes


def padding_mask(draw, queries, keys, has_starts=False):
    ends = draw.ints(2, 1, keys)
    forms = [ends, draw.whole_numbers(bool, 2, keys), draw.whole_numbers(bool, 2, queries, keys)]
    return maybe(draw, np.int32(draw.one_of(*forms, *[[*ends, 0, 1]] * has_starts)))


def attention_options(draw):
    # With the usual filler of -10000, a row that is masked whole keeps only three digits.
    return {"num_heads": 2, "mask_filter_value": -20.0} | draw.some(unidirectional=1, scale=0.3)


def attention(_, draw):
    past = maybe(draw, draw.floats(2, 2, 2, draw.int(0, 2), 4))
    keys = 3 + (0 if past is None else past.shape[3])
    sizes = draw.some(qkv_hidden_sizes=[8, 8, 4]) if past is None else {}
    width = 20 if sizes else 24
    mask = padding_mask(draw, 3, keys, has_starts=True)
    bias = maybe(draw, draw.floats(draw.int(1, 2), 2, 3, keys)) if past is None else None
    inputs = [draw.floats(2, 3, 16), draw.floats(16, width) / 4, draw.floats(width), mask, past, bias]
    return inputs, 1 if past is None else 2, attention_options(draw) | sizes


def multi_head_attention(_, draw):
    queries, new = draw.one_of((3, 3), (1, 1), (3, 5), (1, 4))
    past = [draw.floats(2, 2, 2, 4), draw.floats(2, 2, 2, 4)] if queries == new and draw.chance(0.5) else []
    shape = (2, 2, new, 4) if not past and draw.chance(0.3) else (2, new, 8)
    keys = new + 2 * bool(past)
    further = [
        padding_mask(draw, queries, keys),
        maybe(draw, draw.floats(draw.int(1, 2), draw.int(1, 2), queries, keys)),
    ]
    inputs = [draw.floats(2, queries, 8), draw.floats(*shape), draw.floats(*shape), maybe(draw, draw.floats(24))]
    return [*inputs, *further, *past], 3 if past else 1, attention_options(draw)


def group_query_attention(_, draw):
    batch, new, cached = draw.one_of((2, 3, 0), (2, 1, 4), (1, 3, 2), (1, 1, 2))
    room = draw.one_of(cached, cached, 9)
    lengths = [new + cached, *[draw.int(1, new + cached)] * (batch - 1)]
    heads = [draw.floats(batch, new, 64), draw.floats(batch, new, 32), draw.floats(batch, new, 32)]
    inputs = draw.one_of(heads, [np.concatenate(heads, 2), None, None])
    inputs += [None, None] if room == 0 and draw.chance(0.3) else [draw.floats(batch, 2, room, 16) for _ in range(2)]
    inputs += [np.int32(lengths) - 1, np.int32(new + cached)]
    attributes = {"num_heads": 4, "kv_num_heads": 2} | draw.some(scale=0.3, softcap=2.0)
    # Within a window, ONNX Runtime's kernels differ on what the padding of a prompt sees.
    attributes |= draw.one_of({}, {}, {"local_window_size": 2} if min(lengths) >= new else {}, {"causal": 0})
    if draw.chance(0.6):
        attributes |= {"do_rotary": 1} | draw.some(rotary_interleaved=1)
        positions = np.int64(draw.ints(batch * new, 0, 5)).reshape(batch, new)
        inputs += [draw.floats(12, 8), draw.floats(12, 8), maybe(draw, positions)]
    inputs += [None] * (10 - len(inputs)) + [maybe(draw, draw.floats(1, draw.one_of(1, 4), new, new + cached))]
    return inputs, 3, attributes


def rotary_embedding(_, draw):
    part = draw.some(rotary_embedding_dim=4)
    x = draw.floats(*draw.one_of((2, 3, 16), (2, 2, 3, 8)))
    positions = draw.one_of(np.int64([2]), np.int64(draw.ints(6, 0, 8)).reshape(2, 3))
    tables = [draw.floats(9, 2 if part else 4) for _ in range(2)]
    return [x, positions, *tables], 1, draw.some(interleaved=1) | (part | {"num_heads": 2} if part else {})


def few_bit_product(_, draw):
    bits, block = draw.one_of(4, 4, 4, 2, 8), draw.one_of(16, 32)
    depth, width = draw.one_of((32, 4), (40, 3), (300, 18), (256, 32), (33, 5))
    blocks = -(-depth // block)
    zeros = draw.one_of(
        None, draw.bytes(width, -(-blocks * bits // 8)), draw.floats(width, blocks) if bits == 4 else None
    )
    weights = [draw.bytes(width, blocks, block * bits // 8), draw.floats(width, blocks) / 2**bits, zeros]
    attributes = {"K": depth, "N": width, "bits": bits, "block_size": block}
    return [tokens(draw, depth), *weights, None, maybe(draw, draw.floats(width))], 1, attributes


def steps(draw, dtype, *shape):
    """Of seven bits, since ONNX Runtime's products saturate on some processors."""
    return (draw.bytes(*shape) // 2 - 64.0 * (dtype == np.int8)).astype(dtype)


def quantized(draw, dtype, *shape, channels=()):
    return [steps(draw, dtype, *shape), scale(draw, *channels), np.full(channels, steps(draw, dtype))]


def scale(draw, *shape):
    return np.float32(0.02 + 0.01 * np.abs(draw.floats(*shape)))


def quantized_operator(op_type, draw):
    dtype = draw.one_of(np.uint8, np.int8)
    image, result = quantized(draw, dtype, 2, 3, 4, 4), [np.float32(0.1), steps(draw, dtype)]
    channels, bias = draw.one_of((), (5,)), maybe(draw, np.int32(draw.ints(5, -999, 999)))
    layout = draw.some(channels_last=1)
    forms = {
        "QLinearAdd": ([*image, *quantized(draw, dtype, 3, 1, 4), *result], {}),
        "QLinearMul": ([*image, *quantized(draw, dtype, 4), *result], {}),
        "QLinearSigmoid": ([*image, np.float32(1 / 128), result[1]], {}),
        "QLinearLeakyRelu": ([*image, *result], {"alpha": 0.3}),
        "QLinearSoftmax": ([*image, np.float32(1 / 128), result[1]], {"axis": draw.one_of(-1, 3), "opset": 13}),
        "QLinearGlobalAveragePool": ([*image, *result], layout),
        "QLinearAveragePool": ([*image, *result], {"kernel_shape": [2, 2]} | layout),
        "QLinearConcat": ([*result, *image, *quantized(draw, dtype, 2, 1, 4, 4)], {"axis": 1}),
        "QLinearWhere": ([draw.whole_numbers(bool, 4), *image, *quantized(draw, dtype, 3, 1, 1), *result], {}),
        "QLinearMatMul": ([*image, *quantized(draw, dtype, 4, 5, channels=channels), *result], {}),
        "QLinearConv": ([*image, *quantized(draw, dtype, 5, 3, 2, 2, channels=channels), *result, bias], {}),
        "QGemm": (
            [
                *quantized(draw, dtype, 3, 5),
                *quantized(draw, dtype, 5, 5, channels=channels),
                bias,
                *draw.one_of([], result),
            ],
            draw.some(transB=1, alpha=0.5),
        ),
    }
    return forms[op_type][0], 1, forms[op_type][1]


def scaled_integer_product(op_type, draw):
    weights, step, zero = quantized(draw, np.uint8, 16, 4, channels=draw.one_of((), (4,)))
    further = [maybe(draw, zero), maybe(draw, draw.floats(4))]
    if op_type == "DynamicQuantizeMatMul":
        return [tokens(draw), weights, step, *further], 1, {}
    return [draw.bytes(2, 3, 16), weights, scale(draw), step, maybe(draw, draw.bytes()), *further], 1, {}


def quantizer(op_type, draw):
    channels = draw.one_of((), (3,))
    numbers, *parameters = quantized(draw, draw.one_of(np.uint8, np.int8), 2, 3, 4, channels=channels)
    return (
        [draw.floats(2, 3, 4) if op_type == "QuantizeLinear" else numbers, *parameters],
        1,
        {"axis": 1} if channels else {},
    )


QLINEAR = "Add AveragePool Concat Conv GlobalAveragePool LeakyRelu Mul Sigmoid Softmax Where"
FORMS = {
    **dict.fromkeys(["Gelu", "FastGelu", "BiasGelu", "QuickGelu"], gelu),
    **dict.fromkeys(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"], skip_norm),
    **dict.fromkeys(["QGemm", *(f"QLinear{name}" for name in QLINEAR.split())], quantized_operator),
    **dict.fromkeys(["DynamicQuantizeMatMul", "MatMulIntegerToFloat"], scaled_integer_product),
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear"], quantizer),
    "EmbedLayerNormalization": embedding,
    "FusedConv": fused_conv,
    "FusedGemm": fused_gemm,
    "FusedMatMul": fused_matmul,
    "Attention": attention,
    "MultiHeadAttention": multi_head_attention,
    "GroupQueryAttention": group_query_attention,
    "RotaryEmbedding": rotary_embedding,
    "MatMulNBits": few_bit_product,
    "GatherBlockQuantized": lambda _, draw: (
        [draw.bytes(5, 16), np.int64([[4, 0, 1]]), draw.floats(5, 2)],
        1,
        {"block_size": 16},
    ),
}
STANDARD_FORMS = {
    **dict.fromkeys(["QLinearConv", "QLinearMatMul"], quantized_operator),
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear"], quantizer),
}
