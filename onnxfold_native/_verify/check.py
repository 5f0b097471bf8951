"""Comparing a result with its original, and finding where they part."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from onnxfold_native import _core
from onnxfold_native._job.files import open_target
from onnxfold_native._job.job import Job, with_source
from onnxfold_native._job.settings import Settings
from onnxfold_native._verify.cases import MOST_BYTES, Case, cases_for
from onnxfold_native._verify.differences import difference, why_it_proves_nothing, worst
from onnxfold_native._verify.feeds import Feed
from onnxfold_native._verify.repair import Repairs, fewest_repairs
from onnxfold_native._verify.sessions import Session, failing_as
from onnxfold_native.errors import FoldError, failures_of
from onnxfold_native.report import Comparison, Difference, Report

_SPARE_SECONDS, _MOST_SLOWDOWN = 30, 20  # after which a result counts as one that never ends
_LARGE_FOR_FLOAT16 = 65504 / 2  # other inputs may go further than the check's


def verify(job: Job, folded: _core.Job, report: Report, may_repair: bool) -> Job | None:
    """Answers with another job, if only its result agrees: one that halves fewer nodes."""
    with tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True) as folder:
        # MatMulNBits may be allowed to round its input to int8, which its lowering does not repeat.
        multiplies_exactly = "dequantize_few_bit_weights" in report.rules
        is_read_back = report.status == "skipped" and (job.settings.dynamic_batch or job.settings.input_shapes)
        check = _Check(job, folder, multiplies_exactly, (job.fold(None) if is_read_back else folded).batch)
        report.verified_shapes = check.shapes
        result = check.runnable(folded, "folded")
        try:
            if job.settings.precision == "float16":
                _open(check.spelled_out(folded, "halved"), job).close()
            report.differences = _compare(result, check.cases, job)
            wrong = [f"'{one.output}' by {one.max_absolute:.3g}" for one in report.differences if not one.agrees]
            if not wrong:
                return None
            causes = [f"the result's answers differ from the original's: {', '.join(wrong)}"]
        except FoldError as error:
            if error.kind != "mismatch":
                raise
            causes = [error.cause]
        if job.settings.halves and may_repair and (repaired := check.repaired(folded)):
            report.differences = _compare(check.runnable(repaired.fold(None), "trial"), check.cases, job)
            return repaired
        with suppress(FoldError):  # the mismatch is the news, whatever becomes of the search
            report.first_difference = check.first_difference(result) if report.differences else None
        report.cured_by_skipping = check.curing_pass()
    if report.first_difference:
        causes.append(f"the first tensor that differs is '{report.first_difference}'")
    if report.cured_by_skipping:
        causes.append(f"with --skip {report.cured_by_skipping} they agree")
    raise FoldError("mismatch", "; ".join(causes))


def compare_with(job: Job, other: _core.Job) -> Comparison:
    with tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True) as folder:
        check = _Check(job, folder, False, None)
        result = check.runnable(other, "other")
        try:
            differences = _compare(result, check.cases, job)
        except FoldError as error:
            if error.kind != "mismatch":
                raise
            return Comparison(False, [], check.shapes, None, error.cause)
        agrees, first = all(one.agrees for one in differences), None
        with suppress(FoldError):
            first = None if agrees else check.first_difference(result)
        return Comparison(agrees, differences, check.shapes, first, None)


def _open(result: str, job: Job) -> Session:
    with failing_as("mismatch", "ONNX Runtime loads the original but not the result"):
        return Session(result, job.settings.custom_op_libraries, job.stop)


def _difference(name: str, got: Any, wanted: Any, settings: Settings) -> Difference:
    return difference(name, got, wanted, settings.rtol, settings.atol, settings.precision)


def _compare(folded: str, cases: Sequence[Case], job: Job) -> list[Difference]:
    session = _open(folded, job)
    found: dict[str, list[Difference]] = {}
    with session, failing_as("mismatch", "the result fails where the original runs"):
        for feed, wanted, seconds, _ in cases:
            got = session.run(feed, _SPARE_SECONDS + _MOST_SLOWDOWN * seconds)
            for name in wanted:
                found.setdefault(name, []).append(_difference(name, got.get(name), wanted[name], job.settings))
    return [
        worst(name, column, why_it_proves_nothing([case.answers[name] for case in cases]))
        for name, column in found.items()
    ]


def _in_batches(job: Job, feed: Feed) -> list[list[str]]:
    """The model's tensors in their order, as many at a time as fit in memory."""
    batches: list[list[str]] = []
    room = 0
    for name, count in job.forecast({name: value.shape for name, value in feed.items()}).tensors:
        if count > room or not batches:
            batches.append([])
            room = MOST_BYTES // 2
        batches[-1].append(name)
        room -= count
    return batches


def _is_large(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return is_float and np.abs(value[np.isfinite(value)]).max(initial=0) > _LARGE_FOR_FLOAT16


def _defined_only_by_the_user(settings: Settings) -> list[str]:
    """The operators that are run by their definitions, unless a library has their kernels."""
    if settings.custom_op_libraries or not settings.definitions:
        return []
    known = {(domain, name) for domain, name, _, _ in _core.operators()}
    return [
        f"{one.domain}.{one.name}".lstrip(".") for one in settings.definitions if (one.domain, one.name) not in known
    ]


class _Check:
    def __init__(self, job: Job, folder: str, multiplies_exactly: bool, batch: _core.BatchChange | None) -> None:
        self._job, self._folder, self._multiplies_exactly = job, folder, multiplies_exactly
        self._defined = _defined_only_by_the_user(job.settings)
        self.cases = cases_for(self._original(), job, batch)
        self.shapes = [{name: list(value.shape) for name, value in case.feed.items()} for case in self.cases]

    def saved(self, model: _core.Job, name: str) -> str:
        path = os.path.join(self._folder, f"{name}.onnx")
        model.save(open_target(path))
        return path

    def spelled_out(self, model: _core.Job, name: str) -> str:
        path = self.saved(model, name)
        if not self._defined:
            return path
        spelling = Settings({"forbid_ops": self._defined, "passes": []}).changed(
            definitions=self._job.settings.definitions
        )
        return with_source(path, spelling, lambda job: self.saved(job.fold(None), f"{name}-spelled"))

    def runnable(self, model: _core.Job, name: str, rounds: bool = True) -> str:
        """A CPU computes halves in float32 and hides their overflows, so they are widened, and each is rounded."""
        path = self.spelled_out(model, name)
        if not self._job.settings.halves:
            return path
        widening = Settings({"precision": "float32", "passes": [], "threads": self._job.settings.threads})
        return with_source(
            path, widening.changed(rounds_as_before=rounds), lambda job: self.saved(job.fold(None), f"{name}-wide")
        )

    def repaired(self, halved: _core.Job) -> Job | None:
        def agrees(repairs: Repairs) -> bool:
            with suppress(FoldError):
                trial = self._job.with_settings(repairs=repairs).fold(None)
                return self._agrees(self.runnable(trial, "trial"), self.cases)
            return False

        repairs = fewest_repairs(halved.halved_nodes, self._too_large(halved), agrees)
        return self._job.with_settings(repairs=repairs) if repairs else None

    def _too_large(self, halved: _core.Job) -> set[str]:
        """The tensors of the main graph that leave float16's range, or nearly, where nothing is rounded."""
        found: set[str] = set()
        if self._job.settings.precision == "float16":
            wide = self.runnable(halved, "trial", rounds=False)
            with suppress(FoldError), failing_as("unverifiable", "a model cannot be cut"):
                for feed, *_ in self.cases:
                    for names in with_source(wide, Settings({}), partial(_in_batches, feed=feed)):
                        found |= {name for name, value in self._values(wide, names, feed).items() if _is_large(value)}
        return found

    def _original(self) -> str | bytes:
        """ONNX Runtime reads the original itself where it can, so that a fault in our reading would show."""
        job = self._job
        is_resized = job.settings.input_shapes and job.unfolded().resizes
        if not (job.settings.inputs or job.settings.outputs or self._multiplies_exactly or self._defined or is_resized):
            if job.path is None and job.data is not None:
                return job.data
            if job.path and job.data is None and job.path.isprintable() and not os.path.islink(job.path):
                return job.path
        return self.spelled_out(job.unfolded(self._multiplies_exactly), "original")

    def _agrees(self, result: str, cases: Sequence[Case]) -> bool:
        return all(one.agrees for one in _compare(result, cases, self._job))

    def curing_pass(self) -> str | None:
        """The later passes are tried first, since each also builds on the earlier ones."""
        passes = self._job.settings.passes
        for skipped in reversed(passes):
            with suppress(FoldError), failures_of(None, None):
                result = self._job.with_settings(passes=[name for name in passes if name != skipped]).fold(None)
                if self._agrees(self.runnable(result, "trial"), self.cases):
                    return skipped
        return None

    def first_difference(self, result: str) -> str | None:
        """Among the tensors that both models have under one name."""
        settings = self._job.settings
        feed, _, _, own_feed = next(case for case in self.cases if not self._agrees(result, [case]))
        if own_feed is None:
            return None
        with failing_as("unverifiable", "a model cannot be cut"):
            original = self.spelled_out(self._job.unfolded(self._multiplies_exactly), "pinned")
            for names in self._shared_tensors(result, own_feed):
                wanted, got = self._values(original, names, own_feed), self._values(result, names, feed)
                for name in names:
                    # Tools that quantize a tensor may keep its name.
                    is_alike = got[name].dtype == wanted[name].dtype or name in settings.output_types
                    if (
                        is_alike
                        and not _difference(name, got[name], wanted[name].astype(got[name].dtype), settings).agrees
                    ):
                        return name
        return None

    def _shared_tensors(self, result: str, feed: Feed) -> Iterator[list[str]]:
        kept = with_source(result, Settings({}), lambda job: {name for name, _ in job.forecast({}).tensors})
        kept -= {new for old, new in self._job.settings.rename.items() if new != old}
        return filter(None, ([name for name in names if name in kept] for names in _in_batches(self._job, feed)))

    def _values(self, model: str, names: list[str], feed: Feed) -> Feed:
        cut = with_source(model, Settings({"outputs": names}), lambda job: self.saved(job.unfolded(), "cut"))
        with Session(cut, self._job.settings.custom_op_libraries, self._job.stop) as session:
            return session.run(feed)
