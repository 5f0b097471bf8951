"""Folding one model, in memory or from file to file."""

from __future__ import annotations

import os
import time

from onnxfold_native import _core
from onnxfold_native._explain.causes import explanations_of
from onnxfold_native._explain.refusals import refusals_of
from onnxfold_native._job import files, profiles, rejections
from onnxfold_native._job.job import Job, with_model, with_source
from onnxfold_native._job.settings import Settings
from onnxfold_native._light import TYPE_CHECKING, Any, overload
from onnxfold_native._text import formats
from onnxfold_native.errors import FoldError, bad_option, failures_of
from onnxfold_native.options import Options, StrPath
from onnxfold_native.report import KeptNode, Report

if TYPE_CHECKING:
    import onnx
    from typing_extensions import Unpack


@overload
def fold(model: onnx.ModelProto | StrPath, **options: Unpack[Options]) -> onnx.ModelProto: ...
@overload
def fold(model: bytes, **options: Unpack[Options]) -> bytes: ...
def fold(model: onnx.ModelProto | StrPath | bytes, **options: Unpack[Options]) -> onnx.ModelProto | bytes:
    """Returns the folded model: bytes for bytes, and otherwise a new ModelProto. `model` is not changed.

    The external data of a path is read into the result. That of a model in memory stays as it is.
    """
    settings = Settings(options).changed(explain=False)  # there is no report to hold a remedy
    result: onnx.ModelProto | bytes = _fold_in_memory(model, settings, settings.has_checks)[0]
    return result


@overload
def fold_with_report(
    model: onnx.ModelProto | StrPath, **options: Unpack[Options]
) -> tuple[onnx.ModelProto, Report]: ...
@overload
def fold_with_report(model: bytes, **options: Unpack[Options]) -> tuple[bytes, Report]: ...
def fold_with_report(
    model: onnx.ModelProto | StrPath | bytes, **options: Unpack[Options]
) -> tuple[onnx.ModelProto | bytes, Report]:
    """Returns what `fold` does, and the Report that `fold_file` would."""
    start = time.perf_counter()
    result, report = _fold_in_memory(model, Settings(options), True)
    report.seconds = time.perf_counter() - start
    return result, report


def _fold_in_memory(model: Any, settings: Settings, reports: bool) -> tuple[Any, Report]:
    if settings.external_data in ("always", "share"):
        raise bad_option("a model in memory has no folder for external data; use fold_file")

    def work(job: Job) -> tuple[memoryview, Report]:
        core, report = _fold_and_check(job, None, None) if reports else (job.fold(None), Report(None, None))
        result = memoryview(core.serialize())
        _note_kernels(core, report)
        if job.source:
            job.source.check_unchanged()
        return result, report

    # The input's bytes are gone by the time that the result is parsed.
    result, report = with_model(model, settings, work)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(result), report
    if isinstance(model, str | os.PathLike):
        import onnx

        model = onnx.ModelProto()
    return type(model).FromString(result), report


def rehearse(source: str, settings: Settings) -> Report:
    """The report of a fold whose result is not written."""
    report = with_model(source, settings, lambda job: _fold_and_check(job, None, None)[1])
    report.status = "checked"
    return report


def fold_file(source: StrPath, target: StrPath, **options: Unpack[Options]) -> Report:
    """Folds the model at `source` into `target`, which may be the same file. On an error, nothing is written."""
    return fold_with(os.fsdecode(source), os.fsdecode(target), Settings(options))


def fold_with(
    source: str, target: str, settings: Settings, stop: _core.StopFlag | None = None, batch: int = 0
) -> Report:
    start = time.perf_counter()
    with failures_of(source, target):
        if not os.path.basename(target) or not source or "\0" in source + target:
            raise FoldError("io", f"cannot fold {source!r} into {target!r}: both must be names of files")
        feed = settings.verify_inputs
        if isinstance(feed, str | os.PathLike) and files.is_part_of_feed(target, os.fspath(feed)):
            raise bad_option(f"the result would overwrite {target}, which is the file of --verify-inputs")
        destination = files.open_target(target, batch, stop)
        try:
            report = with_source(
                source, settings, lambda job: _fold_and_save(job, target, destination), stop, destination
            )
        finally:
            destination.close()
    report.seconds = time.perf_counter() - start
    return report


def _fold_and_check(job: Job, target: str | None, destination: _core.Target | None) -> tuple[_core.Job, Report]:
    core = job.fold(destination)
    report = _report(job, core, target)
    if job.settings.explain and report.explanations:
        from onnxfold_native._explain.remedy import add_remedy

        add_remedy(job, core, report)
    return _checked(job, core, report, destination), report


def _fold_and_save(job: Job, target: str, destination: _core.Target) -> Report:
    to_text = formats.is_text(target)
    core, report = _fold_and_check(job, target, None if to_text else destination)
    if to_text:
        saved = destination.save_bytes(formats.render(bytes(core.serialize()), target), job.source)
    else:
        saved = core.save(destination)
    report.bytes_after, report.kept_files = saved.bytes, saved.kept_files
    report.data_file = saved.data_file or next(iter(saved.kept_files), None)
    _note_kernels(core, report)
    return report


def _note_kernels(core: _core.Job, report: Report) -> None:
    """Most run as the result is written."""
    report.numba_nodes, report.numba_error = list(dict.fromkeys(core.kernel_nodes)), core.why_no_kernel or None


def check_earlier_result(source: str, target: str, settings: Settings, stop: _core.StopFlag | None) -> Report:
    """Raises unless `target` is a whole model that passes the checks which the settings ask for."""
    report = Report(source, target, "skipped")
    as_it_is = Settings({"passes": [], "threads": settings.threads})
    with failures_of(source, target):
        core = with_source(target, as_it_is, lambda job: job.fold(files.open_target(target)), stop)
        _add_refusals(settings, core, report)
        if settings.has_checks:
            with_source(source, settings, lambda job: _check(job, core, report, may_repair=False), stop)
    return report


def check(model: onnx.ModelProto | StrPath | bytes, consumer: StrPath) -> Report:
    """Says in the report's `refusals` what that converter would refuse of the model as it is. Nothing is written."""
    settings = Settings({"consumer": consumer})

    def judge(job: Job) -> Report:
        core = job.unfolded()
        report = Report(
            job.path, None, "checked", core.ops_before, core.ops_before, core.bytes_before, core.bytes_before
        )
        _add_refusals(settings, core, report)
        return report

    return with_model(model, settings, judge)


def _add_refusals(settings: Settings, core: _core.Job, report: Report) -> None:
    if settings.consumer:
        converter = profiles.load(settings.consumer)
        report.consumer, report.refusals = converter.title, refusals_of(core, converter)


def _check(job: Job, core: _core.Job, report: Report, may_repair: bool) -> Job | None:
    try:
        rejections.check(job, core)
        if job.settings.verify:
            from onnxfold_native._verify.check import verify

            return verify(job, core, report, may_repair)
    except FoldError as error:
        error.report = report
        raise
    return None


def _checked(job: Job, core: _core.Job, report: Report, destination: _core.Target | None) -> _core.Job:
    """The result, or the one that the check has repaired."""
    if repaired := _check(job, core, report, may_repair=True):
        core = repaired.fold(destination)
        _describe_result(repaired, core, report)
    return core


def _report(job: Job, core: _core.Job, target: str | None) -> Report:
    before = job.before or core
    report = Report(job.path, target, ops_before=before.ops_before, bytes_before=before.bytes_before)
    _describe_result(job, core, report)
    return report


def _describe_result(job: Job, core: _core.Job, report: Report) -> None:
    report.ops_after, report.bytes_after, report.budget_ran_out = core.ops_after, core.bytes_after, core.budget_ran_out
    report.rules = {}
    for rule, op_type, count in core.applied_rules:
        report.rules.setdefault(rule, {})[op_type] = count
    report.reference_nodes = list(dict.fromkeys(core.reference_nodes))
    report.explanations = explanations_of(core)
    report.unread_inputs, report.skipped_rewrites = core.unread_inputs, core.skipped_rewrites
    if batch := core.batch:
        batched = {job.settings.rename.get(name, name) for name in batch.inputs}
        report.shared_inputs = [name for name, _, _ in core.inputs if name not in batched]
    _add_refusals(job.settings, core, report)
    if job.settings.precision != "keep":
        report.precision, report.kept_nodes = job.settings.precision, [KeptNode(*row) for row in core.kept_in_old_type]
