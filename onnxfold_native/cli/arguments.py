"""The command's flags, and their translation into the library's options."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn, cast

from onnxfold_native import __version__
from onnxfold_native._text.words import printable
from onnxfold_native.options import CHECKS, DECLARED, OUTPUT, Option, Options

_USAGE = """onnxfold IN OUT [options]
       onnxfold MODEL [--consumer NAME | --explain [options] | --compare OTHER]
       onnxfold FILES_OR_FOLDERS... --out-dir DIR [--jobs N] [options]"""

_EXAMPLES = """examples:
  onnxfold model.onnx                                     describe it, and write nothing
  onnxfold model.onnx folded.onnx
  onnxfold model.onnx rknn.onnx --consumer rknn           so that this converter takes it
  onnxfold model.onnx --consumer rknn                     only say what it would refuse
  onnxfold model.onnx model.onnx --verify                 in place, if the answers agree
  onnxfold model.onnx static.onnx --dim batch=1 --input-shape x=1,3,224,224
  onnxfold model.onnx npu.onnx --opset 13 --max-rank 4 --forbid-ops "com.microsoft.*"
  onnxfold model.onnx served.onnx --dynamic-batch --rename input:0=input --input-type input:0=uint8
  onnxfold model.onnx --explain                           a dry run
  onnxfold model.onnx --compare quantized.onnx            whether they agree, and where they part
  onnxfold vad.onnx vad16k.onnx --input-value sr=16000 --forbid-ops If --explain
  onnxfold models/ --out-dir folded/ --jobs 4 --skip-existing --report-json report.json

The exit status is 0, 1 if a model failed, differs or would be refused as it is, and 2 on wrong usage."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _checked(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse_or_complain(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_or_complain


def _add_option(group: Any, name: str, option: Option) -> None:
    kind = option.kind
    takes_a_value = {"type": _checked(kind.parsed), "metavar": kind.metavar} if kind.metavar else {}
    group.add_argument(option.flag, dest=name, action=kind.action, help=option.help.replace("%", "%%"), **takes_a_value)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="onnxfold",
        usage=_USAGE,
        description="Fold the constants, shapes and control flow of ONNX models.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("paths", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"onnxfold {__version__}")
    groups = {
        title: parser.add_argument_group(title) for title in dict.fromkeys(one.group for one in DECLARED.values())
    }
    for name, option in DECLARED.items():
        _add_option(groups[option.group], name, option)

    groups[CHECKS].add_argument("--compare", metavar="OTHER", help="only run the check, on MODEL and this one")

    add = groups[OUTPUT].add_argument
    add("--report-json", metavar="FILE", help="write a report on each model")
    add("--report-html", metavar="FILE", help="write the report as one page")
    add("--quiet", "-q", action="store_true", help="print only errors, and what --explain asks for")

    add = parser.add_argument_group("batches").add_argument
    add("--out-dir", metavar="DIR", help="write each model here, under its path within the folder that was named")
    add("--jobs", "-j", type=int, metavar="N", help="models at a time (default: one for each core)")
    add("--skip-existing", action="store_true", help="leave out models whose result is up to date")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which shares the file system")
    return parser


def library_options(arguments: argparse.Namespace) -> Options:
    given = {name: value for name in DECLARED if (value := getattr(arguments, name)) is not None}
    options = {name: DECLARED[name].kind.collected(value) for name, value in given.items()}
    options["explain"] |= bool(arguments.report_html) and arguments.out_dir is None
    return cast(Options, options)
