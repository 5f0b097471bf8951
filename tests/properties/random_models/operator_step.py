"""A step that calls any operator, on constants, on new inputs with dynamic dimensions, and on computed sizes.

It knows no shape rule. It runs the call alone in ONNX Runtime to learn the sizes of its results in each feed.
"""

from dataclasses import replace

import numpy as np
import onnx
from properties.random_models.builder import FEEDS, INEXACT, Value, fixed, need
from properties.random_models.shape_steps import INT64, read_size, size_vector
from support import dims, run
from support.forms import OPERATORS, Form, make_call, native

from onnxfold_native import _core

RANDOM = {op_type for _, op_type, route, _ in _core.operators() if route == "random"}
# Without float16, whose sums ONNX Runtime rounds at other steps than we do.
TYPES = [np.float32] * 6 + [np.float64, np.int64, np.int64, np.int32, np.int8, np.uint8, np.uint32, np.bool_, np.bool_]


def results_of(call):
    try:
        return run(call.model())
    except Exception:  # the form, the type or the sizes are not legal
        return None


def is_as_specified(call, results):
    """ONNX Runtime also answers for some sizes that the specification forbids."""
    try:
        outputs = onnx.shape_inference.infer_shapes(call.model(), strict_mode=True).graph.output
    except onnx.shape_inference.InferenceError:
        return False
    shapes = [(dims(info) or (), result.shape) for info, result in zip(outputs, results, strict=True)]
    return all(a == c for pair in shapes for a, c in zip(*pair, strict=False) if isinstance(a, int))


def legal_call(draw, operator, opset):
    for _ in range(6):
        call = make_call(*operator, Form(draw.int(0, 2**32), opset, draw.one_of(*TYPES)))
        if (results := results_of(call)) is not None:
            return call, results
    return None, None


def resized(call, is_fed, sizes):
    """The call with other sizes in the place of some, in the inputs that are fed."""

    def resize(value):
        for axis, size in enumerate(value.shape):
            value = value.take(range(sizes.get(size, size)), axis, mode="wrap") if size else value
        return value

    return replace(
        call, inputs=[resize(value) if fed else value for value, fed in zip(call.inputs, is_fed, strict=True)]
    )


def sizes_over_feeds(arrays):
    return tuple(zip(*(one.shape for one in arrays), strict=True))


def computed(b, value):
    """Small integers as sizes that the model reads, where it has such sizes."""
    if value is None or value.dtype != np.int64 or value.ndim > 1 or not 0 < value.size < 9 or b.draw.chance(0.5):
        return value
    scalars = [read_size(b, fixed(number)) for number in value.flat]
    return size_vector(b, scalars) if value.ndim else scalars[0]


def offer(b, name, arrays, is_random):
    """To later steps: the result's shape, and its values where they are safe to compute on."""
    shape, dtype = sizes_over_feeds(arrays), arrays[0].dtype
    b.keep(b.add("Shape", name), INT64, [fixed(len(shape))])
    if is_random or dtype.kind not in "fiub" or not all((np.abs(one.astype(float)) < 1000).all() for one in arrays):
        if not is_random and b.depth == 0:
            b.shared.outputs.append(Value(name, dtype, shape))
    elif dtype in (np.float32, np.int64):
        b.keep(name, Value(name, dtype, shape, INEXACT if dtype.kind == "f" else 10))
    else:
        b.keep(b.add("Cast", name, to=1), Value(name, np.dtype(np.float32), shape, INEXACT))


def call_operator(b, operator=None):
    call, results = legal_call(b.draw, operator or b.draw.one_of(*OPERATORS), b.opset)
    need(call and (not b.in_function or onnx.defs.has(call.op_type)))  # its own operators crash it in a function
    share = 0 if b.in_function else b.draw.one_of(0, 0, 0.6, 1)
    is_fed = [
        value is not None and b.draw.chance(share if index else 2 * share) for index, value in enumerate(call.inputs)
    ]
    if call.domain:  # ONNX Runtime's inference for its own operators needs static weights
        is_fed[1:] = [False] * len(is_fed[1:])
    dynamic = {size for value, fed in zip(call.inputs, is_fed, strict=True) if fed for size in value.shape}
    dynamic = [size for size in sorted(dynamic) if b.draw.chance(0.6)]

    least = int(bool(call.domain) or call.op_type not in native.FORMS)  # ONNX Runtime crashes on some empty layers
    runs = [(call, results)]
    while len(runs) < FEEDS:
        sizes = {
            size: max(least, b.draw.one_of(size + 1, 2 * size, size - 1, 1, b.draw.int(0, 7)))
            for size in dynamic
            if size and b.draw.chance(0.7)
        }
        if call.op_type == "RotaryEmbedding":  # it leaves the last element of an odd head unwritten
            sizes = {size: 2 * size for size in sizes}
        other = resized(call, is_fed, sizes)
        found = results_of(other) if sizes else None
        fits = found is not None and [one.ndim for one in found] == [one.ndim for one in results]
        runs.append((other, found) if fits and is_as_specified(other, found) else runs[0])

    inputs = [
        b.shared.new_input([one.inputs[index] for one, _ in runs], dynamic) if fed else computed(b, value)
        for index, (value, fed) in enumerate(zip(call.inputs, is_fed, strict=True))
    ]
    if inputs and b.draw.chance(0.25):  # so that a loader learns the shape only from the fold
        first = b.name_of(inputs[0])
        inputs[0] = b.add("Reshape", first, b.add("Abs", b.add("Shape", first)))
    names = b.add(call.op_type, *inputs, outputs=call.outputs, domain=call.domain, **call.attributes)
    for index, name in enumerate([names] if call.outputs == 1 else names):
        offer(b, name, [found[index] for _, found in runs], call.op_type in RANDOM)
