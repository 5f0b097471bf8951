"""Comparing a result with its original in ONNX Runtime, with the runtime's own optimizations off."""

from __future__ import annotations

import math
import os
import tempfile
from typing import Any

import numpy as np

from onnxfold_native import _core
from onnxfold_native.errors import FoldError
from onnxfold_native.feeds import Feed, dtype_of, generated_feeds, given_feed
from onnxfold_native.files import open_target
from onnxfold_native.options import Settings
from onnxfold_native.report import Difference, Report

_CASES = 3


def open_session(model: str | bytes) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise FoldError("unverifiable", "verifying needs ONNX Runtime; install the extra [verify]") from None
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def verify(original: str | bytes | _core.Job, folded: _core.Job, settings: Settings, report: Report) -> None:
    with tempfile.TemporaryDirectory(prefix="onnxfold-") as folder:

        def saved(job: _core.Job, name: str) -> str:
            job.save(open_target(os.path.join(folder, name)))
            return os.path.join(folder, name)

        before = saved(original, "original.onnx") if isinstance(original, _core.Job) else original
        report.differences = compare_models(before, saved(folded, "folded.onnx"), settings)
    if wrong := [f"'{one.output}' by {one.max_absolute:.3g}" for one in report.differences if not one.agrees]:
        raise FoldError("mismatch", f"the result's answers differ from the original's: {', '.join(wrong)}")


def compare_models(original: str | bytes, folded: str, settings: Settings) -> list[Difference]:
    """The worst difference of each output."""
    before = _attempt("unverifiable", "cannot verify: ONNX Runtime does not load the original", open_session, original)
    after = _attempt("mismatch", "ONNX Runtime loads the original but not the result", open_session, folded)
    names = [output.name for output in before.get_outputs()]
    cases = _cases(before, after.get_inputs(), settings)
    found: list[list[Difference]] = []
    for feed, wanted in cases:
        for name, again, first in zip(names, _run(before, feed), wanted, strict=True):
            if not _difference(name, again, first, Settings({})).agrees:
                raise FoldError(
                    "unverifiable", f"cannot verify: the original is random, and '{name}' changes from run to run"
                )
        got = _attempt("mismatch", "the result fails where the original runs", _run, after, feed)
        found.append([_difference(*three, settings) for three in zip(names, got, wanted, strict=True)])
    return [_worst(name, column) for name, column in zip(names, zip(*found, strict=True), strict=True)]


def _attempt(kind: str, what: str, action: Any, *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except FoldError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise FoldError(kind, f"{what}: {' '.join(str(error).split())}") from None


def _run(session: Any, feed: Feed) -> list[Any]:
    accepted = {argument.name for argument in [*session.get_inputs(), *session.get_overridable_initializers()]}
    return list(session.run(None, {name: value for name, value in feed.items() if name in accepted}))


def _cases(before: Any, inputs: list[Any], settings: Settings) -> list[tuple[Feed, list[Any]]]:
    """Feeds for the result's `inputs` that the original accepts, each with the original's answers."""
    pinned = {}
    for argument in [*before.get_inputs(), *before.get_overridable_initializers()]:
        if argument.name in settings.input_values:
            shape, elements = settings.input_values[argument.name]
            pinned[argument.name] = np.array(elements, dtype_of(argument)).reshape(shape or [1] * len(argument.shape))
    if settings.verify_inputs is not None:
        feed = given_feed(settings.verify_inputs, inputs) | pinned
        return [
            (
                feed,
                _attempt(
                    "unverifiable", "cannot verify: the original cannot run on the given inputs", _run, before, feed
                ),
            )
        ]

    cases: list[tuple[Feed, list[Any]]] = []
    failures = []
    what = "cannot verify: the original cannot run on generated inputs; give real ones with --verify-inputs"
    for alternatives in generated_feeds(inputs):
        for feed in alternatives:
            try:
                cases.append((feed | pinned, _attempt("unverifiable", what, _run, before, feed | pinned)))
                break
            except FoldError as error:
                failures.append(error)
        if len(cases) == _CASES:
            break
    if not cases:
        raise failures[0]
    return cases


def _worst(name: str, differences: Any) -> Difference:
    return Difference(
        name,
        max((one.max_absolute for one in differences), default=0.0),
        max((one.max_relative for one in differences), default=0.0),
        all(one.agrees for one in differences),
    )


def _difference(name: str, got: Any, wanted: Any, settings: Settings) -> Difference:
    unlike = Difference(name, math.inf, math.inf, False)
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        got, wanted = [got[key] for key in wanted], list(wanted.values())
    if isinstance(wanted, list):
        if not isinstance(got, list) or len(got) != len(wanted):
            return unlike
        return _worst(name, [_difference(name, *pair, settings) for pair in zip(got, wanted, strict=True)])
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return unlike
    differs = (got != wanted) & ((got == got) | (wanted == wanted))  # NaN equals NaN
    if not np.any(differs):
        return Difference(name, 0.0, 0.0, True)
    if wanted.dtype.kind not in "fiub":
        return unlike
    half = wanted.dtype == np.float16
    rtol = (1e-2 if half else 1e-3) if settings.rtol is None else settings.rtol
    atol = (1e-2 if half else 1e-4) if settings.atol is None else settings.atol
    with np.errstate(all="ignore"):
        sizes = np.abs(wanted[differs].astype(np.float64))
        gaps = np.abs(got[differs].astype(np.float64) - wanted[differs])
        if not np.isfinite(gaps).all():
            return unlike
        agrees = wanted.dtype.kind == "f" and bool(np.all(gaps <= atol + rtol * sizes))
        return Difference(name, float(gaps.max()), float((gaps / sizes).max()), agrees)
