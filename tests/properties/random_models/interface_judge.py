"""Another batch, other sizes and narrower integers, on one generated model."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from properties.random_models.generate import generate
from properties.random_models.judge import answers_of, answers_with_unset_memory, compare, noted
from support import dims, is_valid, session
from support.batches import assert_answers_as_its_rows, batch_axes
from support.draw import Draw

import onnxfold_native as ofn

RUNS = 4


def other_rows(feed, axes, seed):
    """With the same numbers in other places, so that indices stay in range."""
    random = np.random.default_rng(seed)

    def shuffled(array):
        extra = random.integers(-2, 3, array.shape) * (array.dtype.kind == "f")
        return (random.permutation(array.ravel()).reshape(array.shape) + extra).astype(array.dtype)

    return {
        name: shuffled(array) if name in axes and array.dtype.kind in "fiu" else array for name, array in feed.items()
    }


def is_sound(model, cases):
    """Sizes of 0 say nothing of where the rows are."""
    sizes = [one.size for feed, answers in cases for one in [*feed.values(), *answers] if isinstance(one, np.ndarray)]
    return all(sizes) and not any(answers_with_unset_memory(model, feed) for feed, _ in cases)


def try_batch(model, feeds, old_rows, rows, is_dynamic):
    """Answers whether it was taken."""
    fed = feeds[0].keys() - {weight.name for weight in model.graph.initializer}
    inputs = [one for one in model.graph.input if one.name in fed]
    fixed = {one.name: [rows, *[None] * (len(dims(one)) - 1)] for one in inputs if dims(one)[:1] == [old_rows]}
    try:
        folded, report = ofn.fold_with_report(
            model, **{"dynamic_batch": True} if is_dynamic else {"input_shapes": fixed}
        )
    except ofn.FoldError as error:
        assert error.kind == "batch" or "of opset" in error.cause or "SequenceMap" in error.cause, error
        return False
    assert "stopped_by_the_gate" not in report.rules
    if is_valid(model) and not any(node.domain for node in model.graph.node):
        onnx.checker.check_model(folded, full_check=True)
    axes = (
        {name: axis for name, axis in batch_axes(folded).items() if name in feeds[0]}
        if is_dynamic
        else dict.fromkeys(fixed, 0)
    )
    for feed in feeds[:2]:
        cases = answers_of(model, [feed, *(other_rows(feed, axes, run) for run in range(1, RUNS))])
        if len(cases) == RUNS and is_sound(model, cases):
            floats = [
                one[np.isfinite(one)] for _, run in cases for one in run if getattr(one, "dtype", "") == "float32"
            ]
            scale = max([1, *(np.abs(one).max(initial=0) for one in floats)])
            assert_answers_as_its_rows(folded, *zip(*cases, strict=True), axes, old_rows, rows, 1e-3, 1e-4 * scale)
    return True


def single_outputs(model):
    for output in model.graph.output:
        alone = ofn.fold(model, passes=[], outputs=[output.name])
        if any(one.name == "x0" for one in alone.graph.input[:1]):
            yield alone


def try_narrowing(model, cases, tally):
    defaults = {weight.name for weight in model.graph.initializer}
    wide = [name for name, array in cases[0][0].items() if array.dtype == np.int64 and name not in defaults]
    small = [case for case in cases if all(np.abs(case[0][name] * 1.0).max(initial=0) < 2**31 for name in wide)]
    if wide and not any(output.name in wide for output in model.graph.output):
        folded = ofn.fold(model, input_types=dict.fromkeys(wide, "int32"))
        narrow = [(feed | {name: feed[name].astype(np.int32) for name in wide}, answers) for feed, answers in small]
        compare(session(folded), narrow, tally)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "narrow.profile").write_text(
            "profile 1\ntakes functions com.microsoft.* ai.onnx.ml.* *\navoids * if type is int64\n"
        )
        folded, report = ofn.fold_with_report(model, consumer=Path(folder, "narrow.profile"))
        tally.rules.update((rule, "") for rule in report.rules)
        compare(session(folded), cases, tally)


def try_resizing(model, cases, tally):
    """The sizes are fixed by hand, so the graph itself still follows them."""
    (old, _), (feed, answers) = cases[0], cases[-1]
    if any(old[name].shape[:1] != feed[name].shape[:1] for name in old) or not is_sound(model, cases):
        return
    fixed = onnx.ModelProto.FromString(model.SerializeToString())
    for one in fixed.graph.input:
        for dim, size in zip(one.type.tensor_type.shape.dim, np.shape(old.get(one.name)), strict=False):
            dim.dim_value = size
    with suppress(ofn.FoldError):
        folded = ofn.fold(fixed, input_shapes={name: array.shape for name, array in feed.items()})
        tally.batches["resized"] += 1
        compare(session(folded), [(feed, answers)], tally)


def judge_interface(seed, tally):
    draw = Draw([seed, 2])
    old_rows = draw.one_of(1, 1, 1, 2)
    tally.on_original(True)
    model, feeds = generate(seed, old_rows)
    cases = []
    with suppress(Exception):  # ONNX Runtime lacks a kernel, or can see that a branch is illegal
        cases = [case for case in answers_of(model, feeds) if not answers_with_unset_memory(model, case[0])]
    tally.on_original(False)
    if not cases:
        tally.not_loaded += 1
        return
    tally.models += 1
    feeds, choice = [feed for feed, _ in cases], (old_rows, draw.one_of(3, 4, 3 - old_rows), draw.chance(0.7))
    with noted(seed, f"batch {choice}"):
        is_taken = try_batch(model, feeds, *choice)
        tally.batches[f"{'taken' if is_taken else 'refused'} of {old_rows}"] += 1
        # One node refuses a whole model, so the other nodes get their turn.
        for alone in [] if is_taken else single_outputs(model):
            own = [{one.name: feed[one.name] for one in alone.graph.input if one.name in feed} for feed in feeds]
            tally.batches[f"outputs {'taken' if try_batch(alone, own, *choice) else 'refused'} of {old_rows}"] += 1
    with noted(seed, "narrowing"):
        try_narrowing(model, cases, tally)
    with noted(seed, "resizing"):
        try_resizing(model, cases, tally)
