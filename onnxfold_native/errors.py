"""The errors that the library raises."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from onnxfold_native import _core
from onnxfold_native._light import Any
from onnxfold_native._text.words import printable, shortened
from onnxfold_native.report import Report


class FoldError(Exception):
    """A model could not be folded, and nothing was written. docs/library.md lists the kinds."""

    def __init__(self, kind: str, cause: str) -> None:
        cause = shortened(cause)
        super().__init__(kind, cause)
        self.kind = kind
        self.cause = cause
        self.source: str | None = None
        self.target: str | None = None
        self.report: Report | None = None
        """The fold that a check refused."""

    def __str__(self) -> str:
        if self.source is None or self.source in self.cause:
            return printable(self.cause)
        return printable(f"{shortened(self.source)}: {self.cause}")

    def to_dict(self) -> dict[str, Any]:
        """One entry of `--report-json`."""
        report = self.report or Report(self.source, self.target)
        return report.to_dict() | {"status": "failed", "error": {"kind": self.kind, "message": self.cause}}


class OptionError(FoldError, ValueError):
    """An option is wrong in itself, or does not fit the model."""


def bad_option(cause: str) -> OptionError:
    return OptionError("option", cause)


@contextmanager
def failures_of(source: str | None, target: str | None) -> Iterator[None]:
    """Turns whatever stops a fold into a FoldError that knows its files."""
    being_handled = sys.exc_info()[1]
    try:
        yield
    except (_core.CoreError, OSError, MemoryError, FoldError) as error:
        _clear_frames(error, being_handled)
        failure = _as_fold_error(error, target)
        failure.source, failure.target = source, target
        raise failure from None


def _as_fold_error(error: Exception, target: str | None) -> FoldError:
    if isinstance(error, _core.CoreError):
        return (OptionError if error.args[0] == "option" else FoldError)(*error.args)
    if isinstance(error, OSError):
        return FoldError("io", f"{error.filename or target}: {error.strerror}")
    return error if isinstance(error, FoldError) else FoldError("memory", "out of memory")


def _clear_frames(error: BaseException | None, callers_own: BaseException | None) -> None:
    """The caller may keep the error, and its frames would keep the model with its open files."""
    import traceback

    while error is not None and error is not callers_own:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
