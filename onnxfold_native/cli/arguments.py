"""The command's flags, and their translation into the library's options."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn, cast

from onnxfold_native import __version__, spellings
from onnxfold_native.options import ALL_PASSES, BACKENDS, EXTERNAL_DATA, Options
from onnxfold_native.text import printable

_USAGE = """onnxfold IN OUT [options]
       onnxfold MODEL
       onnxfold FILES_OR_FOLDERS... --out-dir DIR [--jobs N] [options]"""

_EXAMPLES = """examples:
  onnxfold model.onnx                                     describe it, and write nothing
  onnxfold model.onnx folded.onnx
  onnxfold model.onnx model.onnx --verify                 in place, if the answers agree
  onnxfold model.onnx static.onnx --dim batch=1 --input-shape x=1,3,224,224
  onnxfold vad.onnx vad16k.onnx --input-value sr=16000 --forbid-ops If --explain
  onnxfold models/ --out-dir folded/ --jobs 4 --skip-existing --report-json report.json

The exit status is 0, 1 if a model failed, and 2 on wrong usage."""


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


def _list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _value(text: str) -> Any:
    """A JSON value, values between commas, or else the text itself."""
    import json

    for candidate in (text, f"[{text}]", text.lower()):
        try:
            return json.loads(candidate)
        except ValueError:
            continue
    return text


def _assignment(parse: Callable[[str], Any], example: str) -> Callable[[str], tuple[str, Any]]:
    def split(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=")
        try:
            if name:
                return name, parse(value)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")

    return split


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="onnxfold",
        usage=_USAGE,
        description="Fold the constants, shapes and control flow of ONNX models.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("paths", nargs="+", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"onnxfold {__version__}")
    names: dict[str, Any] = {"type": _list, "action": "extend", "metavar": "A,B"}
    shapes: dict[str, Any] = {"type": _checked(spellings.named_shape), "action": "append", "metavar": "NAME=1,3,?,?"}
    size: dict[str, Any] = {"type": _checked(spellings.byte_count), "metavar": "SIZE"}

    def pin(dest: str, parse: Callable[[str], Any], example: str) -> dict[str, Any]:
        return {"dest": dest, "type": _assignment(parse, example), "action": "append", "metavar": example}

    add = parser.add_argument_group("the model's interface").add_argument
    add("--input-shape", dest="input_shapes", **shapes, help="pin an input's shape; ? keeps an axis")
    add("--dim", **pin("dims", int, "NAME=N"), help="pin a named dimension")
    add("--input-value", **pin("input_values", _value, "NAME=VALUE"), help="make an input a constant")
    add("--inputs", **names, help="cut the model so that it starts at these tensors")
    add("--outputs", **names, help="cut the model so that it ends at these tensors")
    add("--freeze-initializers", action="store_true", help="treat initializers that are also inputs as constants")

    add = parser.add_argument_group("folding").add_argument
    add("--passes", **names, help=f"run only these of {', '.join(ALL_PASSES)}")
    add("--skip", **names, help="run all passes but these")
    add("--max-growth", **size, help="how much the file may grow (default: 1%% + 64KiB)")
    add("--external-data", choices=EXTERNAL_DATA, default="keep", help="where the weights go (default: keep)")
    add("--threads", type=int, metavar="N", help="threads in all (default: one for each core)")
    add("--kernel-threshold", **size, help="use numba from this many bytes (default: 32MiB)")
    add("--backend", choices=BACKENDS, default="native", help="reference is the plain Python implementation")

    add = parser.add_argument_group("for a converter").add_argument
    add("--forbid-ops", **names, help="replace these operators by others, and fail if any remains")
    add("--inline-functions", action="store_true", help="put the body of each local function in the place of its calls")
    add(
        "--fuse-operators", action="store_true", help="turn spelled-out norms, activations and attention into operators"
    )
    add("--opset", type=int, metavar="N", help="raise the model's opset to this one")

    add = parser.add_argument_group("checks (a model that fails one is not written)").add_argument
    add("--verify", action="store_true", help="compare the answers with the original's in ONNX Runtime")
    add(
        "--verify-inputs",
        metavar="FEED",
        help="verify on the inputs in an .npz or .npy file, or a test_data_set folder",
    )
    add("--verify-shape", dest="verify_shapes", **shapes, help="verify at this shape, without pinning it")
    add(
        "--custom-op-library",
        dest="custom_op_libraries",
        action="append",
        metavar="FILE",
        help="have ONNX Runtime load these operators for the check",
    )
    add("--rtol", type=float, metavar="R", help="relative tolerance (default: 1e-3; 1e-2 for float16)")
    add(
        "--atol",
        type=float,
        metavar="A",
        help="absolute tolerance (default: at most 1e-4; 1e-2 for float16)",
    )

    add = parser.add_argument_group("batches").add_argument
    add("--out-dir", metavar="DIR", help="write each model here, under its path within the folder that was named")
    add("--jobs", "-j", type=int, metavar="N", help="models at a time (default: one for each core)")
    add("--skip-existing", action="store_true", help="leave out models whose result is up to date")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which shares the file system")

    add = parser.add_argument_group("output").add_argument
    add("--explain", action="store_true", help="say why nodes were left, and what would remove them")
    add("--report-json", metavar="FILE", help="write a report on each model")
    add("--report-html", metavar="FILE", help="write the report as one page")
    add("--quiet", "-q", action="store_true", help="print only errors, and what --explain asks for")
    return parser


def library_options(arguments: argparse.Namespace) -> Options:
    options = {name: getattr(arguments, name) for name in Options.__annotations__}
    options |= {name: dict(options[name] or ()) for name in ("input_shapes", "verify_shapes", "dims", "input_values")}
    options["explain"] |= bool(arguments.report_html) and arguments.out_dir is None
    return cast(Options, options)
