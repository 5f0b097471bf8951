"""The command's flags, and their translation into the library's options."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace as Arguments

from onnxfold_native._job import option_kinds as kinds
from onnxfold_native._light import Any
from onnxfold_native.options import CHECKS, DECLARED, OUTPUT, Option, Options, with_flags

__all__ = ["FLAGS", "SHORT_FLAGS", "Arguments", "given_flags", "library_options", "parsed"]

_BATCHES = "batches"
FLAGS = DECLARED | with_flags(
    {
        "compare": Option(CHECKS, kinds.Word("OTHER"), "only run the check, on MODEL and this one"),
        "report_json": Option(OUTPUT, kinds.Word("FILE"), "write a report on each model"),
        "report_html": Option(OUTPUT, kinds.Word("FILE"), "write the report as one page"),
        "quiet": Option(OUTPUT, kinds.Switch(), "print only errors, and what --explain asks for"),
        "out_dir": Option(
            _BATCHES, kinds.Word("DIR"), "write each model here, under its path within the folder that was named"
        ),
        "jobs": Option(_BATCHES, kinds.Count(1), "models at a time (default: one for each core)"),
        "skip_existing": Option(_BATCHES, kinds.Switch(), "leave out models whose result is up to date"),
        "scheduler": Option(_BATCHES, kinds.Word("ADDRESS"), "run on this Dask cluster, which shares the file system"),
    }
)
SHORT_FLAGS = {"-q": "--quiet", "-j": "--jobs"}
_NOT_GIVEN = {name: None if option.kind.metavar else False for name, option in FLAGS.items()}


def parsed(words: Sequence[str]) -> Arguments:
    """argparse takes longer to start than a small fold, so it gets only the words that are not plain."""
    try:
        return _parsed_plainly(words)
    except (KeyError, ValueError):
        from onnxfold_native.cli.usage import make_parser

        return Arguments(**vars(make_parser().parse_intermixed_args(words)))


def _parsed_plainly(words: Sequence[str]) -> Arguments:
    """Paths, and flags that are each followed by their value."""
    names = {option.flag: name for name, option in FLAGS.items()}
    values: dict[str, Any] = {"paths": [], **_NOT_GIVEN}
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            values["paths"].append(word)
            continue
        name = names[SHORT_FLAGS.get(word, word)]
        kind = FLAGS[name].kind
        text = next(rest, "-") if kind.metavar else ""
        if text.startswith("-"):
            raise ValueError(text)
        value: Any = kind.parsed(text) if kind.metavar else True
        if kind.action in ("append", "extend"):
            value = [*(values[name] or ()), *(value if kind.action == "extend" else [value])]
        values[name] = value
    return Arguments(**values)


def given_flags(arguments: Arguments) -> set[str]:
    return {name for name, nothing in _NOT_GIVEN.items() if getattr(arguments, name) is not nothing}


def library_options(arguments: Arguments) -> Options:
    given = given_flags(arguments)
    collected: Any = {
        name: one.kind.collected(getattr(arguments, name)) for name, one in DECLARED.items() if name in given
    }
    options: Options = collected
    if arguments.report_html and arguments.out_dir is None and not arguments.compare:
        options["explain"] = True
    return options
