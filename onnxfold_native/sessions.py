"""Running a model in ONNX Runtime, with the runtime's own optimizations off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from onnxfold_native.errors import FoldError, bad_option
from onnxfold_native.feeds import Feed
from onnxfold_native.text import in_one_line


def open_session(model: str | bytes, libraries: Sequence[str] = ()) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise FoldError("unverifiable", "verifying needs ONNX Runtime; install the extra [verify]") from None
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # so that a run holds no more than its tensors
    for library in libraries:
        try:
            options.register_custom_ops_library(library)
        except Exception as error:
            raise bad_option(f"ONNX Runtime cannot load {library}: {in_one_line(error)}") from None
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def arguments_of(session: Any) -> list[Any]:
    return [*session.get_inputs(), *session.get_overridable_initializers()]


def run(session: Any, feed: Feed) -> dict[str, Any]:
    accepted = {argument.name for argument in arguments_of(session)}
    answers = session.run(None, {name: value for name, value in feed.items() if name in accepted})
    return dict(zip((output.name for output in session.get_outputs()), answers, strict=True))


@contextmanager
def failing_as(kind: str, what: str) -> Iterator[None]:
    try:
        yield
    except FoldError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise FoldError(kind, f"{what}: {in_one_line(error)}") from None
