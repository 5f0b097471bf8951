"""The command's help, and its messages on wrong usage."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from onnxfold_native import __version__
from onnxfold_native._text.words import printable
from onnxfold_native.cli.arguments import FLAGS, SHORT_FLAGS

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
    groups = {title: parser.add_argument_group(title) for title in dict.fromkeys(one.group for one in FLAGS.values())}
    for name, option in FLAGS.items():
        kind = option.kind
        spellings = [option.flag, *(short for short, flag in SHORT_FLAGS.items() if flag == option.flag)]
        value: dict[str, Any] = {"type": _checked(kind.parsed), "metavar": kind.metavar} if kind.metavar else {}
        groups[option.group].add_argument(
            *spellings, dest=name, action=kind.action, help=option.help.replace("%", "%%"), **value
        )
    return parser
