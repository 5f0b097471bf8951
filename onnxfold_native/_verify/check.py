"""Comparing a result with its original, and finding where they part."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from onnxfold_native import _core
from onnxfold_native._job.files import open_target
from onnxfold_native._job.job import Job, with_source
from onnxfold_native._job.settings import Settings
from onnxfold_native._verify.cases import MOST_BYTES, Case, cases_for
from onnxfold_native._verify.differences import difference, why_it_proves_nothing, worst
from onnxfold_native._verify.feeds import Feed
from onnxfold_native._verify.sessions import Session, failing_as
from onnxfold_native.errors import FoldError, failures_of
from onnxfold_native.report import Difference, Report

_SPARE_SECONDS, _MOST_SLOWDOWN = 30, 20  # after which a result counts as one that never ends


def verify(job: Job, folded: _core.Job, report: Report) -> None:
    with tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True) as folder:
        # MatMulNBits may be allowed to round its input to int8, which its lowering does not repeat.
        check = _Check(job, folder, "dequantize_few_bit_weights" in report.rules)
        report.verified_shapes = [
            {name: list(value.shape) for name, value in case.feed.items()} for case in check.cases
        ]
        result = check.saved(folded, "folded")
        try:
            report.differences = _compare(result, check.cases, job)
            wrong = [f"'{one.output}' by {one.max_absolute:.3g}" for one in report.differences if not one.agrees]
            if not wrong:
                return
            causes = [f"the result's answers differ from the original's: {', '.join(wrong)}"]
        except FoldError as error:
            if error.kind != "mismatch":
                raise
            causes = [error.cause]
        with suppress(FoldError):  # the mismatch is the news, whatever becomes of the search
            report.first_difference = check.first_difference(result) if report.differences else None
        report.cured_by_skipping = check.curing_pass()
    if report.first_difference:
        causes.append(f"the first tensor that differs is '{report.first_difference}'")
    if report.cured_by_skipping:
        causes.append(f"with --skip {report.cured_by_skipping} they agree")
    raise FoldError("mismatch", "; ".join(causes))


def compare_models(original: str, folded: str, settings: Settings) -> list[Difference]:
    """The worst difference of each output."""
    with failures_of(original, folded):
        return with_source(original, settings, lambda job: _compare(folded, cases_for(original, job), job))


def _compare(folded: str, cases: Sequence[Case], job: Job) -> list[Difference]:
    settings = job.settings
    with failing_as("mismatch", "ONNX Runtime loads the original but not the result"):
        session = Session(folded, settings.custom_op_libraries, job.stop)
    found: dict[str, list[Difference]] = {}
    with session, failing_as("mismatch", "the result fails where the original runs"):
        for feed, wanted, seconds in cases:
            got = session.run(feed, _SPARE_SECONDS + _MOST_SLOWDOWN * seconds)
            for name in wanted:
                found.setdefault(name, []).append(
                    difference(name, got.get(name), wanted[name], settings.rtol, settings.atol)
                )
    return [
        replace(worst(name, column), proves_nothing=why_it_proves_nothing([case.answers[name] for case in cases]))
        for name, column in found.items()
    ]


class _Check:
    def __init__(self, job: Job, folder: str, multiplies_exactly: bool) -> None:
        self._job, self._folder, self._multiplies_exactly = job, folder, multiplies_exactly
        self.cases = cases_for(self._original(), job)

    def saved(self, model: _core.Job, name: str) -> str:
        path = os.path.join(self._folder, f"{name}.onnx")
        model.save(open_target(path))
        return path

    def _original(self) -> str | bytes:
        """ONNX Runtime reads the original itself where it can, so that a fault in our reading would show."""
        job = self._job
        if not (job.settings.inputs or job.settings.outputs or self._multiplies_exactly):
            if job.path is None and job.data is not None:
                return job.data
            if job.path and job.data is None and job.path.isprintable() and not os.path.islink(job.path):
                return job.path
        return self.saved(job.unfolded(self._multiplies_exactly), "original")

    def _agrees(self, result: str, cases: Sequence[Case]) -> bool:
        return all(one.agrees for one in _compare(result, cases, self._job))

    def curing_pass(self) -> str | None:
        """The later passes are tried first, since each also builds on the earlier ones."""
        passes = self._job.settings.passes
        for skipped in reversed(passes):
            with suppress(FoldError), failures_of(None, None):
                result = self._job.with_settings(passes=[name for name in passes if name != skipped]).fold(None)
                if self._agrees(self.saved(result, "trial"), self.cases):
                    return skipped
        return None

    def first_difference(self, result: str) -> str | None:
        """Among the tensors that both models have under one name."""
        settings = self._job.settings
        feed = next(case for case in self.cases if not self._agrees(result, [case])).feed
        with failing_as("unverifiable", "a model cannot be cut"):
            original = self.saved(self._job.unfolded(self._multiplies_exactly), "pinned")
            for names in self._shared_tensors(result, feed):
                wanted, got = (self._values(model, names, feed) for model in (original, result))
                for name in names:
                    if not difference(name, got[name], wanted[name], settings.rtol, settings.atol).agrees:
                        return name
        return None

    def _shared_tensors(self, result: str, feed: Feed) -> Iterator[list[str]]:
        """In the original's order, as many at a time as fit in memory."""
        kept = with_source(result, Settings({}), lambda job: dict(job.forecast({}).tensors))
        names: list[str] = []
        total = 0
        for name, count in self._job.forecast({name: value.shape for name, value in feed.items()}).tensors:
            if names and total + count > MOST_BYTES // 2:
                yield names
                names, total = [], 0
            if name in kept:
                names.append(name)
                total += count
        if names:
            yield names

    def _values(self, model: str, names: list[str], feed: Feed) -> Feed:
        cut = with_source(model, Settings({"outputs": names}), lambda job: self.saved(job.unfolded(), "cut"))
        with Session(cut, self._job.settings.custom_op_libraries, self._job.stop) as session:
            return session.run(feed)
