"""The errors that the library raises."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from onnxfold_native import _core
from onnxfold_native.report import Report
from onnxfold_native.text import printable


class FoldError(Exception):
    """A model could not be folded, and nothing was written. docs/library.md lists the kinds."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(kind, cause)
        self.kind = kind
        self.cause = cause
        self.source: str | None = None
        self.target: str | None = None
        self.report: Report | None = None
        """The fold that a check refused."""

    def __str__(self) -> str:
        named = self.source is None or self.source in self.cause
        return printable(self.cause if named else f"{self.source}: {self.cause}")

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
