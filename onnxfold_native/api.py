"""Folding one model, in memory or from file to file."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from onnxfold_native import _core, files, text_formats
from onnxfold_native.errors import FoldError, bad_option, failures_of
from onnxfold_native.explain import group_by_cause
from onnxfold_native.options import Options, Settings, StrPath
from onnxfold_native.report import Report

if TYPE_CHECKING:
    import onnx

T = TypeVar("T")
_MOST_TRIES = 20


@overload
def fold(model: onnx.ModelProto, **options: Unpack[Options]) -> onnx.ModelProto: ...
@overload
def fold(model: bytes, **options: Unpack[Options]) -> bytes: ...
def fold(model: onnx.ModelProto | bytes, **options: Unpack[Options]) -> onnx.ModelProto | bytes:
    """Returns the folded model, as a new ModelProto or as bytes. `model` is not changed.

    Tensors whose external data is not loaded stay as they are.
    """
    settings = Settings(options)
    if settings.external_data == "always":
        raise bad_option("a model in memory has no folder for external data; use fold_file")
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(_fold_in_memory(bytes(model), settings))
    # The input's bytes are gone by the time that the result is parsed.
    result: Any = _fold_in_memory(_serialized(model), settings)
    return type(model).FromString(result)


def _fold_in_memory(data: bytes, settings: Settings) -> memoryview:
    with failures_of(None, None):
        job = _Job(data, None, settings)
        core = job.fold(None)
        if settings.forbid_ops or settings.verify:
            job.check(core, _report(job, core, None))
        return memoryview(core.serialize())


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
        if isinstance(feed := settings.verify_inputs, str | os.PathLike) and files.is_same_file(
            os.fspath(feed), target
        ):
            raise bad_option(f"the result would overwrite {target}, which is the file of --verify-inputs")
        destination = files.open_target(target, batch, stop)
        try:
            report = _with_source(
                source, settings, stop, lambda job: _fold_and_save(job, target, destination), destination
            )
        finally:
            destination.end_turn()
    report.seconds = time.perf_counter() - start
    return report


def _fold_and_save(job: _Job, target: str, destination: _core.Target) -> Report:
    to_text = text_formats.is_text(target)
    core = job.fold(None if to_text else destination)
    report = _report(job, core, target)
    job.check(core, report)
    if to_text:
        saved = destination.save_bytes(text_formats.render(bytes(core.serialize()), target), job.source)
    else:
        saved = core.save(destination)
    report.bytes_after, report.data_file = saved.bytes, saved.data_file or None
    report.numba_nodes = list(dict.fromkeys(core.kernel_nodes))  # most run as the result is written
    return report


def check_earlier_result(source: str, target: str, settings: Settings, stop: _core.StopFlag | None) -> Report:
    """Raises unless `target` is a whole model that passes the checks which the settings ask for."""
    report = Report(source, target, "skipped")
    as_it_is = Settings({"passes": [], "threads": settings.threads})
    with failures_of(source, target):
        core = _with_source(target, as_it_is, stop, lambda job: job.fold(files.open_target(target)))
        if settings.forbid_ops or settings.verify:
            _with_source(source, settings, stop, lambda job: job.check(core, report))
    return report


def _with_source(
    path: str,
    settings: Settings,
    stop: _core.StopFlag | None,
    work: Callable[[_Job], T],
    target: _core.Target | None = None,
) -> T:
    """Starts again if another writer replaces the model between our opening it and its data files."""
    tries = 0
    while True:
        source = _core.Source(os.fsencode(path), target)
        try:
            data = text_formats.parse(source.contents(), path) if text_formats.is_text(path) else None
            return work(_Job(data, (path, source), settings, stop))
        except Exception as error:
            source.check_unchanged()  # a file that changed under us can cause any other error
            if error.args[:1] != ("replaced",):
                raise
            if (tries := tries + 1) == _MOST_TRIES:
                raise FoldError("io", error.args[1]) from None


class _Job:
    """One input with its settings. `data`, if given, stands for the contents of the file."""

    def __init__(
        self,
        data: bytes | None,
        file: tuple[str, _core.Source] | None,
        settings: Settings,
        stop: _core.StopFlag | None = None,
    ) -> None:
        self.data, self.settings, self.stop = data, settings, stop
        self.path = file[0] if file else None
        self.source = file[1] if file else None
        self.before: _core.Job | None = None  # has the figures of the input, where the last core job does not

    def _run_core(self, data: bytes | None, options: _core.Options, target: _core.Target | None) -> _core.Job:
        settings = self.settings
        return _core.Job(data, self.source, target, options, settings.threads, settings.kernel_threshold, self.stop)

    def _lowering(self, options: _core.Options) -> _core.Options:
        options.lower(self.settings.forbid_ops, self.settings.inline_functions)
        return options

    def _unfolded(self) -> _core.Job:
        return self._run_core(self.data, self.settings.for_core([]), None)

    def fold(self, target: _core.Target | None) -> _core.Job:
        settings = self.settings
        if settings.backend != "native":
            return self._fold_in_reference(target)
        core = self._run_core(self.data, self._lowering(settings.for_core(settings.passes)), target)
        if (settings.input_shapes or settings.dims or settings.input_values) and core.hazards:
            from onnxfold_native.loading import refuse_unless_it_loads

            refuse_unless_it_loads(core, lambda: self._run_core(self.data, Settings({}).for_core([]), None))
        return core

    def _fold_in_reference(self, target: _core.Target | None) -> _core.Job:
        """The core still reads, pins and writes, so that both backends treat files alike."""
        import onnx

        from onnxfold_native import reference

        unfolded = self._unfolded()
        model = onnx.ModelProto.FromString(bytes(unfolded.serialize()))
        folded = reference.fold(model, passes=self.settings.passes, max_growth=self.settings.max_growth)
        as_it_is = Settings({"external_data": self.settings.external_data}).for_core([])  # type: ignore[typeddict-item]
        self.before = unfolded
        return self._run_core(folded.SerializeToString(), self._lowering(as_it_is), target)

    def check(self, core: _core.Job, report: Report) -> None:
        try:
            _forbid(self.settings.forbid_ops, core)
            if self.settings.verify:
                from onnxfold_native.verify import verify

                verify(self._original(), core, self.settings, report)
        except FoldError as error:
            error.report = report
            raise

    def _original(self) -> str | bytes | _core.Job:
        """ONNX Runtime reads the original itself where it can, so that a fault in our reading would show."""
        if not self.settings.inputs and not self.settings.outputs:
            if self.path is None and self.data is not None:
                return self.data
            if self.path and self.data is None and self.path.isprintable() and not os.path.islink(self.path):
                return self.path
        return self._unfolded()


def _forbid(forbidden: Sequence[str], core: _core.Job) -> None:
    offenders = []
    for op_type in forbidden:
        if nodes := core.nodes_of_type(op_type):
            listed = ", ".join(f"'{node}'" for node in nodes[:5])
            offenders.append(f"{len(nodes)} {op_type} ({listed}{', ...' if len(nodes) > 5 else ''})")
    if offenders:
        raise FoldError("forbidden_ops", f"forbidden operators remain: {'; '.join(offenders)}")


def _serialized(model: onnx.ModelProto) -> bytes:
    if getattr(getattr(model, "DESCRIPTOR", None), "name", None) != "ModelProto":
        raise TypeError(f"fold takes a ModelProto or bytes, not {type(model).__name__}; for a path, use fold_file")
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except (EncodeError, ValueError):
        raise FoldError(
            "limit", "the model is past protobuf's 2 GiB; save it with external data and use fold_file"
        ) from None


def _report(job: _Job, core: _core.Job, target: str | None) -> Report:
    rules: dict[str, dict[str, int]] = {}
    for rule, op_type, count in core.applied_rules:
        rules.setdefault(rule, {})[op_type] = count
    return Report(
        job.path,
        target,
        ops_before=(job.before or core).ops_before,
        ops_after=core.ops_after,
        bytes_before=(job.before or core).bytes_before,
        bytes_after=core.bytes_after,
        budget_ran_out=core.budget_ran_out,
        rules=rules,
        reference_nodes=list(dict.fromkeys(core.reference_nodes)),
        explanations=group_by_cause(core.explanations),
    )
