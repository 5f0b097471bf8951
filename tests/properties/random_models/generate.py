"""A whole model, with its feeds."""

import contextlib
import itertools
from functools import partial

import numpy as np
import onnx
from properties.random_models import idiom_steps
from properties.random_models.builder import FEEDS, Builder, Shared, Value, declare, fixed
from properties.random_models.flow_steps import grow
from properties.random_models.operator_step import call_operator
from support import all_nodes, is_valid
from support.draw import Draw
from support.forms import OPERATORS

OPSETS = [9, 10, 11, 12, 13, 14, 15, 17, 18, 18, 19, 20, 21, 23, 24, 26, 28]


def opsets_with(domain, op_type):
    def exists(opset):
        return onnx.defs.has(op_type, opset) and not onnx.defs.get_schema(op_type, opset).deprecated

    return OPSETS if domain or not onnx.defs.has(op_type) else list(filter(exists, OPSETS))


def first_inputs(shared, batch):
    draw = shared.draw

    def dynamic():
        return (*draw.ints(FEEDS - 2, 2, 4), draw.int(1, 2), draw.one_of(0, 0, 1, 3, 5))

    named = {name: dynamic() for name in ("N", "M")}
    for index in range(draw.int(1, 3)):
        declared = [draw.one_of("N", "N", "M", None, "?", 1, 2, 3, 4, 6) for _ in range(draw.int(0, 4))]
        declared = [batch, *declared[1:]] if batch else declared
        # A name is only a name, so now and then an axis has other sizes than its namesakes.
        shape = [
            fixed(dim) if isinstance(dim, int) else dynamic() if draw.chance(0.3) else named.get(dim, named["N"])
            for dim in declared
        ]
        value = Value(f"x{index}", np.dtype(draw.one_of(np.float32, np.float32, np.float32, np.int64)), tuple(shape))
        arrays = [draw.whole_numbers(value.dtype, *(size[feed] for size in shape)) for feed in range(FEEDS)]
        shared.inputs[value.name] = declare(value.name, value.dtype, declared), arrays
        yield value


def choose_outputs(b):
    read = {name for node in b.nodes for name in node.input}
    computed = {name for node in b.nodes for name in node.output}
    chosen = [
        value for value in b.values if value.name in computed and b.draw.chance(0.08 if value.name in read else 0.9)
    ]
    results = {value.name: value for value in chosen + b.shared.outputs}
    return list(results.values()) or [b.keep(b.add("Identity", b.values[0]), b.values[0])]


def name_outputs(outputs, draw):
    """Exporters give an output's axes the names of the inputs', whatever their sizes are, or names of their own."""
    for output in outputs:
        for axis, dim in enumerate(output.type.tensor_type.shape.dim):
            if draw.chance(0.5):
                dim.dim_param = draw.one_of("N", "M", f"{output.name}_dim_{axis}")


def reuse_names(graph, outer=None, depth=0):
    """Gives sibling subgraphs the same names, as exporters do."""
    names, numbers = dict(outer or {}), itertools.count()
    own = [
        *(one.name for one in [*graph.input, *graph.initializer]),
        *(name for node in graph.node for name in node.output),
    ]
    names |= {name: f"s{depth}_{next(numbers)}" for name in own if depth}
    for entry in [*graph.input, *graph.initializer, *graph.output]:
        entry.name = names.get(entry.name, entry.name)
    for node in graph.node:
        for side in (node.input, node.output):
            side[:] = [names.get(name, name) for name in side]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                reuse_names(attribute.g, names, depth + 1)


def declarations(graph, is_main=True):
    yield from [*graph.value_info, *graph.output, *([] if is_main else graph.input)]
    for attribute in (one for node in graph.node for one in node.attribute if one.HasField("g")):
        yield from declarations(attribute.g, False)


def outdate_a_declaration(model, draw):
    """As when someone made an input dynamic by hand, and left the rest."""
    nodes = list(all_nodes(model))
    if any(node.domain for node in nodes):  # after these, a size may be false in a way that only a loader can see
        return
    # Such a false size would reach the empty results of a Loop that never runs, which a fold rightly changes.
    if any(node.op_type == "Loop" and len(node.output) > len(node.input) - 2 for node in nodes):
        return
    entries = declarations(model.graph)
    dims = [dim for entry in entries for dim in entry.type.tensor_type.shape.dim]
    if dims := [dim for dim in dims if dim.dim_value or dim.dim_param in ("N", "M")]:
        dim, old = draw.one_of(*dims), onnx.TensorShapeProto.Dimension()
        old.CopyFrom(dim)
        dim.dim_value = draw.int(1, 3)
        if not is_valid(model):
            dim.CopyFrom(old)


def generate(seed, batch=None):
    """The model, and its feeds. Seeds take the operators in turn. `batch` is the first size of its first inputs."""
    draw, operator = Draw(seed), OPERATORS[seed % len(OPERATORS)]
    opset = draw.one_of(*opsets_with(*operator))
    shared = Shared(draw, opset, draw.one_of(3, 4) if opset < 11 else 7 if opset < 13 else 10)
    b = Builder(shared, first_inputs(shared, batch))
    grow(b, draw.int(1, 10))
    b.attempt([partial(call_operator, operator=operator)])
    if draw.chance(0.3):
        b.attempt(idiom_steps.STEPS)
    grow(b, draw.int(1, 12))

    outputs = [value.info() for value in choose_outputs(b)]
    if draw.chance(0.2):
        name_outputs(outputs, draw)
    inputs = [declaration for declaration, _ in shared.inputs.values()]
    if shared.ir < 4:
        inputs += [onnx.helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in b.initializers]
    model = onnx.helper.make_model(
        b.graph(inputs, outputs), opset_imports=shared.opsets(), ir_version=shared.ir, functions=shared.functions
    )
    if draw.chance(0.5):
        reuse_names(model.graph)
    if draw.chance(0.2) and not shared.functions:
        with contextlib.suppress(onnx.shape_inference.InferenceError):
            model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    if draw.chance(0.3):
        outdate_a_declaration(model, draw)
    return model, [{name: arrays[feed] for name, (_, arrays) in shared.inputs.items()} for feed in range(FEEDS)]
