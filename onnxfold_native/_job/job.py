"""One model with its settings, and the ways in which the core can work on it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from onnxfold_native import _core
from onnxfold_native._job.settings import Settings
from onnxfold_native._light import TYPE_CHECKING, Any, TypeVar
from onnxfold_native._text import formats
from onnxfold_native.errors import FoldError, bad_option, failures_of
from onnxfold_native.options import PASSES, StrPath

if TYPE_CHECKING:
    import onnx

T = TypeVar("T")
_MOST_TRIES = 20


class Job:
    """`data`, if given, stands for the contents of the file."""

    def __init__(
        self,
        data: bytes | None,
        file: tuple[str, _core.Source] | None,
        settings: Settings,
        stop: _core.StopFlag | None = None,
    ) -> None:
        self.data, self.settings, self.stop, self._file = data, settings, stop, file
        self.path = file[0] if file else None
        self.source = file[1] if file else None
        self.before: _core.Job | None = None  # has the figures of the input, where the last core job does not

    def with_settings(self, **changes: Any) -> Job:
        return Job(self.data, self._file, self.settings.changed(**changes), self.stop)

    def _run_core(self, data: bytes | None, options: _core.Options, target: _core.Target | None) -> _core.Job:
        settings = self.settings
        return _core.Job(data, self.source, target, options, settings.threads, settings.kernel_threshold, self.stop)

    def unfolded(self, multiplies_exactly: bool = False) -> _core.Job:
        """Only pinned, cut and resized."""
        options = self.settings.for_core([])
        options.multiplies_exactly = multiplies_exactly
        return self._run_core(self.data, options, None)

    def forecast(self, shapes: Mapping[str, Sequence[int]]) -> _core.Forecast:
        return _core.Forecast(self.data, self.source, self.settings.for_core([]), shapes)

    def fold(self, target: _core.Target | None) -> _core.Job:
        settings = self.settings
        if settings.backend == "native":
            core = self._run_core(self.data, settings.aim(settings.for_core(settings.passes)), target)
        else:
            core = self._fold_in_reference(target)
        if settings.has_pins:
            self._refuse_impossible_pins(core)
        return core

    def _refuse_impossible_pins(self, core: _core.Job) -> None:
        unpinned = Job(self.data, self._file, Settings({}), self.stop)
        if (failure := core.failure) and not unpinned.forecast({}).failure:
            raise bad_option(f"with these pins {failure}")

    def _fold_in_reference(self, target: _core.Target | None) -> _core.Job:
        """The core still reads, pins and writes, so that both backends treat files alike."""
        import onnx

        from onnxfold_native import reference

        self.before = self.unfolded()
        model = onnx.ModelProto.FromString(bytes(self.before.serialize()))
        folded = reference.fold(model, passes=self.settings.passes, max_growth=self.settings.max_growth)
        fusing = [name for name in self.settings.passes if name not in PASSES]
        names = {"", *(name for name, _, _ in self.before.inputs), *self.settings.rename.values()}
        shapes = {name: shape for name, shape in self.settings.input_shapes.items() if name in names}
        rest = self.settings.changed(
            input_shapes=shapes, dims={}, input_values={}, inputs=[], outputs=[], max_growth=None
        )
        return self._run_core(folded.SerializeToString(), rest.aim(rest.for_core(fusing)), target)


def with_source(
    path: str,
    settings: Settings,
    work: Callable[[Job], T],
    stop: _core.StopFlag | None = None,
    target: _core.Target | None = None,
) -> T:
    """Starts again if another writer replaces the model between our opening it and its data files."""
    if not path or "\0" in path:
        raise FoldError("io", f"{path!r} is not the name of a file")
    tries = 0
    while True:
        source = _core.Source(os.fsencode(path), target)
        try:
            data = formats.parse(source.contents(), path) if formats.is_text(path) else None
            return work(Job(data, (path, source), settings, stop))
        except Exception as error:
            try:
                source.check_unchanged()  # a file that changed under us can cause any other error
            finally:
                source.let_go()  # the error's traceback may hold it for long
            if error.args[:1] != ("replaced",):
                raise
            if (tries := tries + 1) == _MOST_TRIES:
                raise FoldError("io", error.args[1]) from None


def with_model(model: onnx.ModelProto | StrPath | bytes, settings: Settings, work: Callable[[Job], T]) -> T:
    path = os.fsdecode(model) if isinstance(model, str | os.PathLike) else None
    with failures_of(path, None):
        if path is not None:
            return with_source(path, settings, work)
        in_memory: Any = model
        is_bytes = isinstance(model, bytes | bytearray | memoryview)
        return work(Job(bytes(in_memory) if is_bytes else serialized(in_memory), None, settings))


def serialized(model: onnx.ModelProto) -> bytes:
    if getattr(getattr(model, "DESCRIPTOR", None), "name", None) != "ModelProto":
        raise TypeError(f"a model is a ModelProto, bytes or a path, not {type(model).__name__}")
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except (EncodeError, ValueError):
        raise FoldError(
            "limit", "the model is past protobuf's 2 GiB; save it with external data and use fold_file"
        ) from None
