"""The promise, on one generated model."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from properties.random_models.generate import generate
from support import all_nodes, assert_same, dims, fold_as_promised, fold_with_report, highest_rank, ops, session, tensor
from support.draw import Draw
from support.systems import add_note

import onnxfold_native as ofn
from onnxfold_native import _core
from onnxfold_native._callbacks import definitions
from onnxfold_native._job.profiles import BUILT_IN

LOWERED = " ".join(op_types for rule, _, op_types in _core.rewrites() if _core.passes_of_rules()[rule] == "forbid_ops")
# ONNX Runtime lacks the newest QuantizeLinear, and leaves out the epsilon by which the other is defined.
NO_ORACLE_WHEN_LOWERED = {"DynamicQuantizeLinear", "MeanVarianceNormalization"}
# These may round a tie the other way, so test_lowered_forms.py holds them within one step.
NO_ORACLE_WHEN_LOWERED |= {name for name in LOWERED.split() if name.startswith(("QLinear", "QGemm"))}
OFTEN_BROUGHT_IN = ["Expand", "GatherElements", "Range", "Tile", "Where"]
NEWEST_IN_ONNX_RUNTIME = 28
CONSUMERS_FOR_A_MODEL = 3


@dataclass
class Tally:
    models: int = 0
    not_loaded: int = 0
    runs: int = 0
    rules: Counter = field(default_factory=Counter)
    refusals: Counter = field(default_factory=Counter)  # of a higher opset, by their reason
    smaller_targets: Counter = field(default_factory=Counter)  # reached, or the kind of the refusal
    consumers: Counter = field(default_factory=Counter)  # whose result was compared
    batches: Counter = field(default_factory=Counter)  # taken or refused, by the old size
    operators: Counter = field(default_factory=Counter)  # in the models that ran
    on_original: Callable = lambda running: None  # is told when ONNX Runtime has a model that we did not touch


def answers_of(model, feeds):
    """The promise is about the inputs on which the original answers."""
    original, answers = session(model), []
    for feed in feeds:
        with suppress(Exception):
            answers.append((feed, original.run(None, feed)))
    return answers


def compare(result, cases, tally):
    for feed, wanted in cases:
        tally.runs += 1
        scale = max([1, *(np.abs(one[np.isfinite(one)]).max(initial=0) for one in wanted if one.dtype.kind == "f")])
        assert_same(result.run(None, feed), wanted, 1e-3, 1e-4 * scale)


@contextmanager
def noted(seed, what):
    try:
        yield
    except Exception as error:
        add_note(error, f"seed {seed}, {what}")
        raise


def try_options(model, options, cases, tally):
    folded, report = fold_as_promised(model, **options)
    tally.rules.update((rule, op_type) for rule, counts in report.rules.items() for op_type in counts)
    assert "stopped_by_the_gate" not in report.rules, report.rules["stopped_by_the_gate"]
    compare(session(folded), cases, tally)
    assert_declares_no_false_size(folded, model, cases)
    return folded


def assert_declares_no_false_size(folded, model, cases):
    for _, answers in cases:
        for new, old, answer in zip(folded.graph.output, model.graph.output, answers, strict=True):
            for axis, size in enumerate(dims(new) or []):
                is_new = isinstance(size, int) and (dims(old) or [])[axis : axis + 1] != [size]
                assert not is_new or answer.shape[axis] == size, f"it declares {dims(new)} for {answer.shape}"


def try_with_the_runtimes_optimizations(model, folded, cases, tally):
    """They rely on what is declared. They have faults of their own too, which show without any declaration."""

    def agrees(one):
        with suppress(Exception):
            compare(session(one, optimizes=True), cases, tally)
            return True
        return False

    tally.on_original(True)
    if not agrees(folded) and agrees(model):
        bare = onnx.ModelProto.FromString(folded.SerializeToString())
        del bare.graph.value_info[:]
        for output in bare.graph.output:
            output.type.tensor_type.ClearField("shape")
        assert not agrees(bare), "a declaration misleads ONNX Runtime's optimizations"
    tally.on_original(False)


def try_pins(model, feed, tally):
    pins = {"input_shapes": {name: value.shape for name, value in feed.items()}}
    cases = answers_of(model, [feed])
    try_with_the_runtimes_optimizations(model, try_options(model, pins, cases, tally), cases, tally)


def inner_answers(model, names, feeds):
    """For each feed that runs, the outputs and these further values by name."""
    shown = onnx.ModelProto.FromString(model.SerializeToString())
    further = set(names) - {"", *(output.name for output in shown.graph.output)}
    shown.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(further))
    names = [output.name for output in shown.graph.output]
    return [dict(zip(names, arrays, strict=True)) for _, arrays in answers_of(shown, feeds)]


def try_lowering(model, options, cases, tally):
    try:
        try_options(model, options, cases, tally)
    except ofn.FoldError as error:
        assert error.kind == "forbidden_ops" or re.search("of opset|body of a SequenceMap", error.cause)


def lowerings(model, draw):
    def can_be_lowered(op_type):
        return op_type in LOWERED.split() or definitions.exists(op_type, model.opset_import[0].version)

    present = sorted(filter(can_be_lowered, ops(model).keys() - NO_ORACLE_WHEN_LOWERED))
    if present and draw.chance(0.6):
        forbidden = (
            draw.shuffled(present)[: draw.one_of(1, 1, 2, 4)]
            + draw.shuffled(OFTEN_BROUGHT_IN)[: draw.one_of(0, 0, 1, 3)]
        )
        yield {"forbid_ops": forbidden, "inline_functions": draw.chance(0.5)}
    elif model.functions:
        yield {"inline_functions": True}


def with_flat_outputs(model, cases):
    """So that only the tensors inside have many axes."""
    flat = onnx.ModelProto.FromString(model.SerializeToString())
    flat.graph.node.append(onnx.helper.make_node("Constant", [], ["flat"], value=tensor([-1])))
    for output in flat.graph.output:
        flat.graph.node.append(onnx.helper.make_node("Reshape", [output.name, "flat"], [f"flat_{output.name}"]))
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(f"flat_{output.name}", output.type.tensor_type.elem_type, [None])
        )
    return flat, [(feed, [one.ravel() for one in answers]) for feed, answers in cases]


def smaller_target(model, draw):
    """A lower opset, a rank, or both."""
    opset = model.opset_import[0].version
    oldest = oldest_with_the_same_answers(model, opset)
    lower = {"opset": draw.one_of(oldest, draw.int(oldest, opset - 1))} if opset > oldest else {}
    ranks = [len(dims(one)) for one in model.graph.input]
    rank = {"max_rank": max(draw.one_of(2, 3, 3, 4, 4, 4), *ranks)}
    return draw.one_of(lower, rank, lower | rank) or rank


def asks_the_runtime_to_guess(model, feed):
    """The specification allows no -1 beside a 0 in the target of a Reshape with allowzero."""
    targets = [node.input[1] for node in model.graph.node if node.op_type == "Reshape" and node.attribute]
    return any(
        {0, -1} <= set(arrays[name].flat) for arrays in inner_answers(model, targets, [feed]) for name in targets
    )


def try_smaller_target(model, options, cases, tally):
    try:
        _, report = fold_with_report(model, **options)
    except ofn.FoldError as error:
        assert error.kind in ("opset", "max_rank") or re.search("of opset|body of a SequenceMap", error.cause)
        tally.smaller_targets[error.kind] += 1
        return
    if any(one.cause == "no_kernel" for one in report.explanations):
        return
    if options.get("opset", 14) < 14:
        cases = [case for case in cases if not asks_the_runtime_to_guess(model, case[0])]
    try:
        folded = try_options(model, options, cases, tally)
    except NoKernel as error:  # for that type, at the older opset
        assert re.search(r"implementation for (\w+)", str(error))[1] in ops(model)
        return
    tally.smaller_targets["reached"] += 1
    assert highest_rank(folded) <= options.get("max_rank", 64)


def try_converting(model, options, cases, tally):
    try:
        _, report = fold_with_report(model, **options)
        only_raised, raising = fold_with_report(model, passes=[], opset=options["opset"])
    except ofn.FoldError as error:
        assert error.kind == "opset"
        tally.refusals[error.cause.rpartition(": ")[2]] += 1
        return
    if not cases or any(one.cause == "no_kernel" for one in [*report.explanations, *raising.explanations]):
        return
    try:
        session(only_raised)
    except NoKernel as error:
        # For a type that it has no kernel for, ONNX Runtime runs ONNX's definition, but not at every opset.
        missing = re.search(r"implementation for (\w+)", str(error))[1]
        assert missing not in ops(only_raised).keys() - ops(model).keys()
        return
    try_options(model, options, cases, tally)


def newest_with_the_same_answers(model, opset):
    """Where ONNX Runtime's own kernels for two opsets part."""
    flags = {(node.op_type, one.name) for node in all_nodes(model) for one in node.attribute if one.i}
    if opset <= 18 and ("AveragePool", "count_include_pad") in flags:
        return 18  # on an input that is smaller than the window
    if opset <= 24 and ("Attention", "is_causal") in flags:
        return 24  # on a single query with a cache and several new keys
    return NEWEST_IN_ONNX_RUNTIME


def oldest_with_the_same_answers(model, opset):
    if "MeanVarianceNormalization" in ops(model):
        return opset
    for border in (25, 19):
        if opset >= border and newest_with_the_same_answers(model, border - 1) == border - 1:
            return border
    return 11


def conversion(model, draw):
    opset = model.opset_import[0].version
    newest = newest_with_the_same_answers(model, opset)
    higher = draw.one_of(draw.int(opset, newest), max(opset, min(draw.one_of(23, 24), newest)))
    return {"opset": higher, "fuse_operators": draw.chance(0.8)} | draw.one_of({}, {}, {}, {"passes": []})


def try_consumer(model, consumer, cases, tally):
    _, report = fold_with_report(model, consumer=consumer)
    used = {op_type for rule, counts in report.rules.items() if is_a_lowering(rule) for op_type in counts}
    if used & NO_ORACLE_WHEN_LOWERED or any(one.cause == "no_kernel" for one in report.explanations):
        return
    folded = ofn.fold(model, consumer=consumer)
    opset, new_opset = model.opset_import[0].version, folded.opset_import[0].version
    if new_opset != opset:
        if not oldest_with_the_same_answers(model, opset) <= new_opset <= newest_with_the_same_answers(model, opset):
            return
        if new_opset < 14 <= opset:
            cases = [case for case in cases if not asks_the_runtime_to_guess(model, case[0])]
    try:
        try_options(model, {"consumer": consumer}, cases, tally)
    except NoKernel as error:  # for that type, at the other opset
        assert new_opset != opset and re.search(r"implementation for (\w+)", str(error))
        return
    tally.consumers[consumer] += 1


def is_a_lowering(rule):
    return _core.passes_of_rules()[rule] in ("forbid_ops", "opset")


def with_rounded_constants(model):
    """So that halving them changes nothing."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    attributes = [one for node in all_nodes(copy) for one in node.attribute]
    graphs = [copy.graph, *(one.g for one in attributes if one.HasField("g"))]
    for stored in [*(one.t for one in attributes), *(weight for graph in graphs for weight in graph.initializer)]:
        if stored.data_type == onnx.TensorProto.FLOAT:
            numbers = onnx.numpy_helper.to_array(stored)
            with np.errstate(over="ignore"):
                stored.CopyFrom(tensor(numbers.astype(np.float16).astype(np.float32), stored.name))
    return copy


def try_precision(model, cases, tally):
    """Rounding may tip any step, so the answers are compared where the halves are widened again."""
    try:
        halved, report = fold_as_promised(model, precision="float16")
    except ofn.FoldError as error:
        assert re.search("of opset|body of a SequenceMap", error.cause)
        return
    tally.rules.update((rule, "") for rule in report.rules)
    session(halved)
    if has_only_float32(model):
        exact = with_rounded_constants(model)
        again = ofn.fold(ofn.fold(exact, precision="float16", passes=[]), precision="float32", passes=[])
        compare(session(again), answers_of(exact, [feed for feed, _ in cases]), tally)


def has_only_float32(model):
    """Among its floats. A Constant may also hold them outside a tensor."""
    return not re.search(r"float16|double|to: int = 1[016]\b|value_float", onnx.printer.to_text(model))


def try_external_data(model, cases, tally):
    with tempfile.TemporaryDirectory() as folder:
        copy = onnx.ModelProto.FromString(model.SerializeToString())
        onnx.save(copy, Path(folder, "in.onnx"), save_as_external_data=True, size_threshold=0)
        ofn.fold_file(Path(folder, "in.onnx"), Path(folder, "out.onnx"), external_data="always")
        compare(session(Path(folder, "out.onnx")), cases, tally)


def answers_with_unset_memory(model, feed):
    """ONNX Runtime's Concat makes room for an empty input as if it had the others' sizes, and never fills it."""
    joins = [[*node.output, *node.input] for node in model.graph.node if node.op_type == "Concat"]
    return any(
        arrays[result].size > sum(arrays[part].size for part in parts)
        for arrays in inner_answers(model, [name for join in joins for name in join], [feed])
        for result, *parts in joins
    )


def try_everything(seed, model, answers, tally):
    draw = Draw([seed, 1])
    for options in [{}, {"passes": [name for name in ofn.PASSES if draw.chance(0.5)]}]:
        with noted(seed, options):
            try_options(model, options, answers, tally)
    if answers and draw.chance(0.3):
        feed = draw.one_of(*answers)[0]
        with noted(seed, {"input_shapes": {name: value.shape for name, value in feed.items()}}):
            try_pins(model, feed, tally)
    for options in lowerings(model, draw):
        with noted(seed, options):
            try_lowering(model, options, answers, tally)
    with noted(seed, options := conversion(model, draw)):
        try_converting(model, options, answers, tally)
    with noted(seed, options := smaller_target(model, draw)):
        flat, cases = with_flat_outputs(model, answers) if "max_rank" in options else (model, answers)
        try_smaller_target(flat, options, cases, tally)
    for consumer in draw.shuffled(list(BUILT_IN))[:CONSUMERS_FOR_A_MODEL]:
        with noted(seed, {"consumer": consumer}):
            try_consumer(model, consumer, answers, tally)
    if draw.chance(0.5):
        with noted(seed, {"precision": "float16"}):
            try_precision(model, answers, tally)
    if draw.chance(0.2):
        with noted(seed, "external data"):
            try_external_data(model, answers, tally)


def judge(seed, tally):
    tally.on_original(True)
    model, feeds = generate(seed)
    try:
        answers = answers_of(model, feeds)
    except Exception:  # ONNX Runtime lacks a kernel, or can see that a branch is illegal
        tally.not_loaded += 1
        return
    tally.on_original(False)
    if not answers:  # the promise is made to models that run
        tally.not_loaded += 1
        with suppress(ofn.FoldError):
            ofn.fold(model)
        return
    tally.models += 1
    tally.operators.update({(node.domain, node.op_type) for node in all_nodes(model)})
    try:
        try_everything(seed, model, answers, tally)
    except Exception:
        sound = [case for case in answers if not answers_with_unset_memory(model, case[0])]
        if len(sound) == len(answers):
            raise
        try_everything(seed, model, sound, tally)
