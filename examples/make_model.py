"""python examples/make_model.py OUT.onnx: a small attention layer, written the way exporters write one."""

import sys

import numpy as np
import onnx.parser

WIDTH, HEADS = 256, 4

MODEL = f"""
<ir_version: 9, opset_import: ["": 18]>
attention (float[batch,sequence,{WIDTH}] x) => (float[batch,sequence,{WIDTH}] y)
<int64 zero = {{0}}, int64 one = {{1}}, int64[1] front = {{0}}, int64[1] heads = {{{HEADS}}}, int64[1] rest = {{-1}}> {{
    turned = Transpose(weight)
    product = MatMul(x, turned)
    projected = Add(product, bias)

    shape = Shape(projected)
    batch = Gather(shape, zero)
    sequence = Gather(shape, one)
    batch_list = Unsqueeze(batch, front)
    sequence_list = Unsqueeze(sequence, front)
    head_shape = Concat<axis=0>(batch_list, sequence_list, heads, rest)
    split = Reshape(projected, head_shape)

    split_shape = Shape(split)
    head_size = Gather(split_shape, rest)
    is_flat = Equal(head_size, one)
    scale = If(is_flat) <
        then_branch = flat () => (float[1] unit) {{ unit = Constant<value = float[1] {{1}}>() }},
        else_branch = deep () => (float[1] root) {{ size = Cast<to=1>(head_size) root = Sqrt(size) }}>

    queries = Transpose<perm=[0,2,1,3]>(split)
    keys = Transpose<perm=[0,1,3,2]>(queries)
    scores = MatMul(queries, keys)
    scaled = Div(scores, scale)
    attention = Softmax(scaled)
    mixed = MatMul(attention, queries)
    joined = Transpose<perm=[0,2,1,3]>(mixed)
    input_shape = Shape(x)
    y = Reshape(joined, input_shape)
}}"""

model = onnx.parser.parse_model(MODEL)
random = np.random.default_rng(0)
for name, shape in {"weight": (WIDTH, WIDTH), "bias": (WIDTH,)}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32) / 16, name))
onnx.save(model, sys.argv[1])
