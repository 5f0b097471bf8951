"""Folding one model, in memory or from file to file."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack, overload

from onnxfold_native import _core, text_formats
from onnxfold_native.errors import FoldError, OptionError, bad_option
from onnxfold_native.explain import group_by_cause
from onnxfold_native.options import Options, Settings, StrPath
from onnxfold_native.report import Report

if TYPE_CHECKING:
    import onnx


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
    with _failures_of(None, None):
        job = _Job(data, None, settings)
        core = job.fold(None)
        if settings.forbid_ops or settings.verify:
            job.check(core, _report(core, None, None))
        return memoryview(core.serialize())


def fold_file(source: StrPath, target: StrPath, **options: Unpack[Options]) -> Report:
    """Folds the model at `source` into `target`, which may be the same file. On an error, nothing is written."""
    return fold_with(os.fsdecode(source), os.fsdecode(target), Settings(options))


def fold_with(source: str, target: str, settings: Settings, stop: _core.StopFlag | None = None) -> Report:
    start = time.perf_counter()
    with _failures_of(source, target):
        if not os.path.basename(target) or not source or "\0" in source + target:
            raise FoldError("io", f"cannot fold {source!r} into {target!r}: both must be names of files")
        job = _Job(text_formats.read(source) if text_formats.is_text(source) else None, source, settings, stop)
        to_text = text_formats.is_text(target)
        core = job.fold(None if to_text else target)
        report = _report(core, source, target)
        job.check(core, report)
        if to_text:
            report.bytes_after = text_formats.write(bytes(core.serialize()), target)
        else:
            report.bytes_after, data_file = core.save(os.fsencode(target))
            report.data_file = os.fsdecode(data_file) or None
    report.numba_nodes = list(dict.fromkeys(core.kernel_nodes))  # most run as the result is written
    report.seconds = time.perf_counter() - start
    return report


class _Job:
    """One input with its settings. `data`, if given, stands for the contents of `source`."""

    def __init__(
        self, data: bytes | None, source: str | None, settings: Settings, stop: _core.StopFlag | None = None
    ) -> None:
        self.data, self.source, self.settings, self.stop = data, source, settings, stop

    def _run_core(self, data: bytes | None, options: _core.Options, target: str | None) -> _core.Job:
        settings = self.settings
        core = _core.Job(
            data, os.fsencode(self.source or ""), options, settings.threads, settings.kernel_threshold, self.stop
        )
        core.fold(os.fsencode(target or ""))
        return core

    def _unfolded(self) -> _core.Job:
        return self._run_core(self.data, self.settings.for_core([]), None)

    def fold(self, target: str | None) -> _core.Job:
        if self.settings.backend == "native":
            return self._run_core(self.data, self.settings.for_core(self.settings.passes), target)
        return self._fold_in_reference(target)

    def _fold_in_reference(self, target: str | None) -> _core.Job:
        """The core still reads, pins and writes, so that both backends treat files alike."""
        import onnx

        from onnxfold_native import reference

        unfolded = self._unfolded()
        model = onnx.ModelProto.FromString(bytes(unfolded.serialize()))
        folded = reference.fold(model, passes=self.settings.passes, max_growth=self.settings.max_growth)
        as_it_is = Settings({"external_data": self.settings.external_data}).for_core([])  # type: ignore[typeddict-item]
        core = self._run_core(folded.SerializeToString(), as_it_is, target)
        core.ops_before, core.bytes_before = unfolded.ops_before, unfolded.bytes_before
        return core

    def check(self, core: _core.Job, report: Report) -> None:
        try:
            _forbid(self.settings.forbid_ops, core)
            if self.settings.verify:
                from onnxfold_native.verify import verify

                # ONNX Runtime reads the original itself, unless it is cut, is text, or has its data behind symlinks.
                as_it_is = self.source is None or (self.data is None and not os.path.islink(self.source))
                original = (
                    (self.source or self.data)
                    if as_it_is and not self.settings.inputs + self.settings.outputs
                    else None
                )
                verify(original or self._unfolded(), core, self.settings, report)
        except FoldError as error:
            error.report = report
            raise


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


def _report(core: _core.Job, source: str | None, target: str | None) -> Report:
    rules: dict[str, dict[str, int]] = {}
    for rule, op_type, count in core.applied_rules:
        rules.setdefault(rule, {})[op_type] = count
    return Report(
        source,
        target,
        ops_before=core.ops_before,
        ops_after=core.ops_after,
        bytes_before=core.bytes_before,
        bytes_after=core.bytes_after,
        budget_ran_out=core.budget_ran_out,
        rules=rules,
        reference_nodes=list(dict.fromkeys(core.reference_nodes)),
        explanations=group_by_cause(core.explanations),
    )


@contextmanager
def _failures_of(source: str | None, target: str | None) -> Iterator[None]:
    """Turns whatever stops a fold into a FoldError that knows its files."""
    try:
        yield
        return
    except _core.CoreError as error:
        failure = (OptionError if error.args[0] == "option" else FoldError)(*error.args)
    except OSError as error:
        failure = FoldError("io", f"{error.filename or target}: {error.strerror}")
    except MemoryError:
        failure = FoldError("memory", "out of memory")
    except FoldError as error:
        failure = error
    failure.source, failure.target = source, target
    raise failure from None
