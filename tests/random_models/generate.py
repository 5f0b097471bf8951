"""A whole model, with its feeds."""

import contextlib

import numpy as np
import onnx
from draw import Draw

from random_models.builder import FEEDS, Builder, Shared, Value, fixed
from random_models.flow_steps import grow


def generate(seed):
    """The model, and the feeds on which the promise holds without exception."""
    draw = Draw(seed)
    opset = draw.one_of(9, 10, 11, 12, 13, 14, 15, 17, 18, 18, 20, 21, 23)
    shared = Shared(draw, opset, draw.one_of(3, 4) if opset < 11 else 7 if opset < 13 else 10)

    def dynamic():
        return (*draw.ints(FEEDS - 2, 2, 4), draw.int(1, 2), draw.one_of(0, 1, 3, 5))

    named = {name: dynamic() for name in ("N", "M")}
    inputs, values = [], []
    for index in range(draw.int(1, 3)):
        declared = [draw.one_of("N", "N", "M", None, "?", 1, 2, 3, 4, 6) for _ in range(draw.int(0, 4))]
        unnamed = [draw.one_of(dynamic(), named["N"]) for _ in declared]
        shape = [
            fixed(dim) if isinstance(dim, int) else named.get(dim, own)
            for dim, own in zip(declared, unnamed, strict=True)
        ]
        values.append(
            Value(f"x{index}", np.dtype(draw.one_of(np.float32, np.float32, np.float32, np.int64)), tuple(shape))
        )
        inputs.append(
            onnx.helper.make_tensor_value_info(
                f"x{index}", onnx.helper.np_dtype_to_tensor_dtype(values[-1].dtype), declared
            )
        )

    b = Builder(shared, values)
    grow(b, draw.int(3, 22))
    read = {name for node in b.nodes for name in node.input}
    computed = {name for node in b.nodes for name in node.output}
    results = {
        value.name: value
        for value in b.values
        if value.name in computed and draw.chance(0.08 if value.name in read else 0.9)
    }
    outputs = [value.info() for value in results.values()] or [b.keep(b.add("Identity", values[0]), values[0]).info()]
    if shared.ir < 4:
        inputs += [onnx.helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in b.initializers]
    opsets = [onnx.helper.make_opsetid("", opset)] + [onnx.helper.make_opsetid("local", 1)] * bool(shared.functions)
    model = onnx.helper.make_model(
        b.graph(inputs, outputs), opset_imports=opsets, ir_version=shared.ir, functions=shared.functions
    )
    if draw.chance(0.2) and not shared.functions:
        with contextlib.suppress(onnx.shape_inference.InferenceError):
            model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    feeds = [
        {value.name: draw.whole_numbers(value.dtype, *(size[feed] for size in value.shape)) for value in values}
        for feed in range(FEEDS)
        if feed not in shared.corners
    ]
    return model, feeds
