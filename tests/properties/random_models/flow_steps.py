"""If, Loop, Scan and functions, whose bodies are made of all the other steps."""

from dataclasses import replace

import numpy as np
import onnx
from properties.random_models import converter_steps, data_steps, idiom_steps, layer_steps, rank_steps, shape_steps
from properties.random_models.builder import INEXACT, Builder, declare, each, fixed, is_fixed, need, product
from properties.random_models.data_steps import with_axis
from properties.random_models.operator_step import call_operator
from properties.random_models.shape_steps import INT64, any_size, comparison, read_size


def grow(b, count):
    steps = [
        *data_steps.STEPS,
        *shape_steps.STEPS,
        *layer_steps.STEPS,
        *converter_steps.STEPS,
        *rank_steps.STEPS,
        call_operator,
        *STEPS * (b.depth < 2),
    ]
    for _ in range(count):
        b.attempt(steps)


def body_result(b, test):
    """A value that the body itself computes."""
    grow(b, b.draw.int(0, 3))
    if b.draw.chance(0.25):
        b.attempt(idiom_steps.STEPS)
    value = b.pick(test)
    is_own = any(value.name in node.output for node in b.nodes)
    return value if is_own and b.draw.chance(0.7) else replace(value, name=b.add("Identity", value))


def declare_sequence(name):
    return onnx.helper.make_tensor_sequence_value_info(name, onnx.TensorProto.FLOAT, None)


def choose(b):
    condition, truth = (np.asarray(flag := b.draw.chance(0.5)), fixed(flag)) if b.draw.chance(0.15) else comparison(b)
    yes, no = b.inner(), b.inner()
    first = body_result(yes, lambda value: True)
    second = body_result(no, lambda value: (value.dtype, value.rank) == (first.dtype, first.rank))
    need(b.opset >= 11 or first.shape == second.shape)  # the specification demands it
    describe = b.draw.one_of(lambda value: value.info(), lambda value: declare(value.name, value.dtype))
    name = b.add(
        "If", condition, then_branch=yes.graph([], [describe(first)]), else_branch=no.graph([], [describe(second)])
    )
    shape = [
        each(lambda taken, a, c: a if taken else c, truth, a, c) for a, c in zip(first.shape, second.shape, strict=True)
    ]
    b.keep(name, first, shape, bits=max(first.bits, second.bits))


def squeeze_if_one(b):
    """The branches differ in rank, and one of them may be illegal for the shape that folding reveals."""
    need(b.opset >= 11)
    x = b.pick_float(lambda value: value.rank > 0)
    axis = b.draw.int(0, x.rank - 1)
    yes, no = b.inner(), b.inner()
    results = yes.with_list("Squeeze", x, "axes", 13, [axis]), no.add("Identity", x)
    size = read_size(b, x.shape[axis])
    if b.draw.chance(0.3):
        size = b.add("Cast", b.add("Cast", size, to=1), to=7)
    branches = {
        "then_branch": yes.graph([], [declare(results[0])]),
        "else_branch": no.graph([], [declare(results[1])]),
    }
    name = b.add("If", b.add("Equal", size, 1), **branches)
    b.keep(b.add("Size", b.add("Shape", name)), INT64)
    b.keep(b.add("Reshape", name, [-1]), x, [product(x.shape)])


def loop(b):
    x = b.pick_float(lambda value: value.rank > 0)
    trips = b.draw.int(0, 3)
    count, counts = any_size(b, 1) if b.draw.chance(0.5) else (trips, fixed(trips))
    need(max(counts) <= 6)
    counts, grows = each(lambda n: max(n, 0), counts), b.draw.chance(0.3)
    counter, going, carried = (
        replace(INT64, name=b.name(), bits=3),
        b.name(),
        replace(x, name=b.name(), bits=max(x.bits, INEXACT)),
    )
    body = b.inner(counter) if grows else b.inner(counter, carried)
    step = body_result(body, lambda value: (value.dtype, value.shape) == (x.dtype, x.shape))
    result = body.add("Concat", carried, step, axis=0) if grows else body.add("Add", carried, body.add("Tanh", step))
    collected = body.add("Size", carried) if grows else body.add("Neg", step)
    inputs = [counter.info(), declare(going, bool, []), carried.info()]
    outputs = [
        declare(body.add("Identity", going), bool),
        declare(result),
        declare(collected, np.int64 if grows else np.float32, b.draw.one_of(None, [None] * x.rank * (not grows))),
    ]
    last, all_steps = b.add("Loop", count, np.asarray(True), x, body=body.graph(inputs, outputs), outputs=2)
    b.keep(
        last,
        x,
        with_axis(x.shape, 0, each(lambda n, k: n * (1 + k * grows), x.shape[0], counts)),
        bits=max(carried.bits, step.bits),
    )
    if min(counts) == 0:  # only a runtime's guess decides the other sizes
        b.keep(b.add("Size", all_steps), INT64, bits=12)
    elif b.draw.chance(0.6):
        b.keep(all_steps, INT64 if grows else step, [counts] if grows else [counts, *x.shape])


def collect_while(b):
    """A Loop that its condition ends, and that carries a sequence."""
    need(b.opset >= 13)
    x = b.pick_float()
    limit, limits = any_size(b, 1) if b.draw.chance(0.6) else (2, fixed(2))
    need(max(limits) <= 5)
    counter, going, items = b.name(), b.name(), b.name()
    body = b.inner()
    item = body_result(body, lambda value: (value.dtype, value.shape) == (x.dtype, x.shape))
    goes_on, longer = body.add("Less", counter, limit), body.add("SequenceInsert", items, item)
    graph = body.graph(
        [declare(counter, np.int64, []), declare(going, bool, []), declare_sequence(items)],
        [declare(goes_on, bool), declare_sequence(longer)],
    )
    start = b.add("SequenceConstruct", x) if (held := b.draw.int(0, 1)) else b.add("SequenceEmpty")
    name = b.add("Loop", b.draw.one_of(None, 9), np.asarray(True), start, body=graph)
    length = each(lambda n: held + 1 + max(n, 0), limits)
    b.keep(b.add("SequenceLength", name), INT64)
    b.keep(b.add("ConcatFromSequence", name, axis=0, new_axis=1), x, [length, *x.shape], bits=max(x.bits, item.bits))


def loop_with_baggage(b):
    """It carries a weight that never changes and a sum that may go unread, and counts by a condition or by a number."""
    x = b.pick_float()
    weight = b.weight(np.float32, *[1] * b.draw.int(0, x.rank))
    turns, (counter, going, state, same, total) = b.draw.int(0, 3), (b.name() for _ in range(5))
    body = b.inner()
    fixed_part = body.add("Tanh", body.add("Mul", x, b.draw.one_of(same, np.float32(2))))
    step = body.add("Add", body.add("Mul", state, same), fixed_part)
    by_condition = b.draw.chance(0.4)
    goes_on = body.add("Less", body.add("Cast", counter, to=1), np.float32(turns - 1)) if by_condition else None
    results = [step, body.add("Identity", same), body.add("Sub", total, step)]
    inputs = [declare(counter, np.int64, []), declare(going, bool, []), *map(declare, (state, same, total))]
    outputs = [declare(goes_on or body.add("Identity", going), bool), *map(declare, results)]
    outputs.append(declare(body.add("Neg", step), shape=[size[0] if is_fixed(size) else None for size in x.shape]))
    count = b.draw.one_of(None, 7) if by_condition else turns
    last, kept, summed, steps = b.add(
        "Loop", count, np.asarray(turns > 0), x, weight, x, body=body.graph(inputs, outputs), outputs=4
    )
    for name, like in b.draw.shuffled([(last, x), (kept, weight), (summed, x)])[: b.draw.int(1, 3)]:
        b.keep(name, like, bits=max(x.bits, INEXACT))
    if b.draw.chance(0.4) and turns > 0:  # the sizes of no steps are a guess of the runtime
        b.keep(steps, x, [fixed(turns), *x.shape], bits=max(x.bits, INEXACT))


def map_sequence(b):
    need(b.opset >= 17 and not b.in_function)
    x = b.pick_float()
    other, item = b.pick_float(lambda value: value.shape == x.shape), b.name()
    body = b.inner(replace(x, name=item, bits=max(x.bits, other.bits)))
    result = body_result(body, lambda value: True)
    graph = body.graph([declare(item)], [declare(result.name, result.dtype)])
    mapped = b.add("SequenceMap", b.add("SequenceConstruct", x, other), body=graph)
    b.keep(b.add("SequenceAt", mapped, b.draw.int(-2, 1)), result)


def maybe(b):
    """An If that gives an optional, which is empty in one branch."""
    need(16 <= b.opset < 28)
    x, (condition, _) = b.pick_float(), comparison(b)
    yes, no = b.inner(), b.inner()
    content = x.info().type
    declared = onnx.helper.make_optional_type_proto(content)
    full, empty = yes.add("Optional", x), no.add("Optional", type=content)
    name = b.add(
        "If",
        condition,
        then_branch=yes.graph([], [onnx.helper.make_value_info(full, declared)]),
        else_branch=no.graph([], [onnx.helper.make_value_info(empty, declared)]),
    )
    b.keep(b.add("Cast", b.add("OptionalHasElement", name), to=7), INT64)


def scan(b):
    x = b.pick_float(lambda value: value.rank > 0 and 0 not in value.shape[0])
    row = replace(x, name=b.name(), shape=x.shape[1:])
    start, state = b.pick_float(lambda value: value.shape == row.shape), b.name()
    body = b.inner(row)
    collected = body_result(body, lambda value: True)
    graph = body.graph(
        [declare(state), declare(row.name)],
        [declare(body.add("Add", state, row)), declare(collected.name, collected.dtype)],
    )
    directions = b.draw.some(scan_input_directions=[1], scan_output_directions=[1])
    last, all_steps = b.add("Scan", start, x, body=graph, num_scan_inputs=1, outputs=2, **directions)
    b.keep(last, start, bits=max(x.bits, start.bits) + 4)
    b.keep(all_steps, collected, [x.shape[0], *collected.shape])


def call(b):
    need(b.shared.ir >= 8)
    x = b.pick_float()
    argument = replace(x, name=b.name())
    body = Builder(b.shared, [argument], b.depth + 1, in_function=True)
    scale = body.add("Constant")
    body.nodes[-1].attribute.add(name="value_float", type=onnx.AttributeProto.FLOAT, ref_attr_name="scale")
    body.keep(body.add("Mul", argument, body.add("Neg", scale)), x, bits=x.bits + 2)
    result = body_result(body, lambda value: True)
    function = onnx.helper.make_function(
        "local", f"F{b.name()}", [argument.name], [result.name], body.nodes, b.shared.opsets(), ["scale"]
    )
    b.shared.functions.append(function)
    for _ in range(b.draw.int(1, 2)):
        other = b.pick_float(lambda value: value.shape == x.shape and value.bits <= x.bits)
        b.keep(b.add(function.name, other, domain="local", scale=float(b.draw.int(1, 3))), result)


def loop_after_a_layer(b):
    """The body goes on with work whose start, outside it, nothing else reads."""
    x = b.pick_float(lambda value: value.rank == 2 and is_fixed(value.shape[1]) and value.shape[1][0] > 0)
    columns, body, carried, going = x.shape[1][0], b.inner(), b.name(), b.name()
    if b.draw.chance(0.6):
        start = b.add("MatMul", x, b.weight(np.float32, columns, columns))
        step = body.add(*b.draw.one_of(("Add", start, carried), ("Mul", start, np.float32(2))))
    else:
        start = b.add("Tanh", b.with_list("Unsqueeze", x, "axes", 13, [0]))
        step = body.with_list("Squeeze", start, "axes", 13, [0])
    inputs = [declare(b.name(), np.int64, []), declare(going, bool, []), declare(carried, shape=[None, None])]
    outputs = [declare(body.add("Identity", going), bool), declare(body.add("Sub", step, carried))]
    b.keep(b.add("Loop", 2, np.asarray(True), x, body=body.graph(inputs, outputs)), x, bits=max(x.bits, INEXACT))


def call_at_another_opset(b):
    """ONNX allows it where each operator of the body is the same at both."""
    need(b.shared.ir >= 8)
    x = b.pick_float(lambda value: value.rank > 0)
    argument, opset = replace(x, name=b.name()), b.opset + b.draw.one_of(-2, -1, -1, 1)
    body = Builder(b.shared, [argument], b.depth + 1, in_function=True)
    if b.draw.chance(0.5):
        body.keep(body.add("Transpose", body.add("Transpose", argument)), x)
    for _ in range(b.draw.int(0, 3)):
        body.attempt([data_steps.transpose, data_steps.unary, data_steps.concat, data_steps.flatten])
    need(body.nodes)
    versions = [
        [onnx.defs.get_schema(node.op_type, at).since_version for node in body.nodes] for at in (opset, b.opset)
    ]
    need(versions[0] == versions[1] and opset <= 28)
    result, name = body.values[-1], f"F{b.name()}"
    opsets = [onnx.helper.make_opsetid("", opset)]
    b.shared.functions.append(
        onnx.helper.make_function("local", name, [argument.name], [result.name], body.nodes, opsets)
    )
    b.keep(b.add(name, x, domain="local"), result)


STEPS = [
    loop_after_a_layer,
    call_at_another_opset,
    choose,
    choose,
    squeeze_if_one,
    loop,
    loop_with_baggage,
    collect_while,
    map_sequence,
    maybe,
    scan,
    call,
]
