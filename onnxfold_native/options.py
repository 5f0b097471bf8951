"""Every option, declared once. Its keyword, its flag, its help and its check all follow from its line here."""

import os
from collections.abc import Iterable, Mapping, Sequence

from onnxfold_native import _core
from onnxfold_native._job import option_kinds as kinds
from onnxfold_native._job import users_functions
from onnxfold_native._light import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

if TYPE_CHECKING:
    from onnx import FunctionProto

ALL_PASSES: tuple[str, ...] = _core.PASSES
PASSES = tuple(name for name in ALL_PASSES if name != "fuse_operators")  # those that run by default
KERNEL_THRESHOLD = 32 * 2**20

StrPath = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int | None] | str] | Sequence[str] | Sequence[int | None] | str

# The headings of the command's help.
INTERFACE = "the model's interface"
FOLDING = "folding"
TARGET = "for a converter"
RESOURCES = "resources"
CHECKS = "checks (a model that fails one is not written)"
OUTPUT = "output"


class Option:
    """`flag` is needed only where it is not the keyword with dashes."""

    def __init__(self, group: str, kind: kinds.Kind, help: str, flag: str = "") -> None:
        self.group, self.kind, self.help, self.flag = group, kind, help, flag


class Options(TypedDict, total=False):
    """The keyword arguments of `fold`, `fold_file` and their kin. docs/library.md describes each."""

    dims: Annotated[Mapping[str, int] | None, Option(INTERFACE, kinds.Sizes(), "pin a named dimension", "--dim")]
    input_shapes: Annotated[
        Shapes | None,
        Option(INTERFACE, kinds.Shapes(), "pin or change an input's shape; ? keeps an axis", "--input-shape"),
    ]
    input_values: Annotated[
        Mapping[str, Any] | None, Option(INTERFACE, kinds.Values(), "make an input a constant", "--input-value")
    ]
    inputs: Annotated[
        Iterable[str] | None, Option(INTERFACE, kinds.Names(), "cut the model so that it starts at these tensors")
    ]
    outputs: Annotated[
        Iterable[str] | None, Option(INTERFACE, kinds.Names(), "cut the model so that it ends at these tensors")
    ]
    freeze_initializers: Annotated[
        bool, Option(INTERFACE, kinds.Switch(), "treat initializers that are also inputs as constants")
    ]
    dynamic_batch: Annotated[
        bool, Option(INTERFACE, kinds.Switch(), "let the first axis of the inputs have any number of rows")
    ]
    rename: Annotated[Mapping[str, str] | None, Option(INTERFACE, kinds.NewNames(), "rename an input or an output")]
    input_types: Annotated[
        Mapping[str, Any] | None, Option(INTERFACE, kinds.Types(), "give an input this type", "--input-type")
    ]
    output_types: Annotated[
        Mapping[str, Any] | None, Option(INTERFACE, kinds.Types(), "give an output this type", "--output-type")
    ]

    passes: Annotated[
        Iterable[str] | None,
        Option(FOLDING, kinds.Names("pass", ALL_PASSES, PASSES), f"run only these of {', '.join(ALL_PASSES)}"),
    ]
    skip: Annotated[Iterable[str] | None, Option(FOLDING, kinds.Names("pass", ALL_PASSES), "run all passes but these")]
    max_growth: Annotated[
        int | None, Option(FOLDING, kinds.ByteCount(0), "how much the file may grow (default: 1% + 64KiB)")
    ]
    external_data: Annotated[
        Literal["keep", "inline", "always", "share"],
        Option(
            FOLDING,
            kinds.Choice("external_data mode", "keep", "inline", "always", "share"),
            "where the weights go (default: keep)",
        ),
    ]
    rules: Annotated[
        Iterable["tuple[FunctionProto, FunctionProto] | StrPath"] | StrPath | None,
        Option(FOLDING, users_functions.Rules(), "apply these rewrites: pairs of functions, in ONNX's text format"),
    ]
    definitions: Annotated[
        Iterable["FunctionProto | StrPath"] | StrPath | None,
        Option(FOLDING, users_functions.Definitions(), "read here, as functions, what custom operators compute"),
    ]

    consumer: Annotated[
        StrPath | None,
        Option(TARGET, kinds.Consumer(), "fit the model to this converter, or to a profile's file; 'list' shows ours"),
    ]
    forbid_ops: Annotated[
        Iterable[str] | None,
        Option(TARGET, kinds.Names(), "replace these operators, or all of DOMAIN.*, and fail if any remains"),
    ]
    inline_functions: Annotated[
        bool, Option(TARGET, kinds.Switch(), "put the body of each local function in the place of its calls")
    ]
    fuse_operators: Annotated[
        bool, Option(TARGET, kinds.Switch(), "turn spelled-out norms, activations and attention into operators")
    ]
    opset: Annotated[int | None, Option(TARGET, kinds.Count(*_core.OPSETS), "raise or lower the opset to this one")]
    ir_version: Annotated[
        int | None, Option(TARGET, kinds.Count(*_core.IR_VERSIONS), "give the result this IR version")
    ]
    max_rank: Annotated[int | None, Option(TARGET, kinds.Count(1), "leave no tensor with more axes, or fail")]
    precision: Annotated[
        Literal["keep", "float16", "bfloat16", "float32"] | None,
        Option(
            TARGET,
            kinds.Choice("precision", "keep", "float16", "bfloat16", "float32"),
            "compute in this type; inputs and outputs keep theirs",
        ),
    ]
    keep_float32: Annotated[
        Iterable[str] | None, Option(TARGET, kinds.Names(), "leave these nodes or operators out of --precision")
    ]

    threads: Annotated[int | None, Option(RESOURCES, kinds.Count(1), "threads in all (default: one for each core)")]
    kernel_threshold: Annotated[
        int | None,
        Option(
            RESOURCES, kinds.ByteCount(0, default=KERNEL_THRESHOLD), "use numba from this many bytes (default: 32MiB)"
        ),
    ]
    backend: Annotated[
        Literal["native", "reference"],
        Option(
            RESOURCES, kinds.Choice("backend", "native", "reference"), "reference is the plain Python implementation"
        ),
    ]

    verify: Annotated[bool, Option(CHECKS, kinds.Switch(), "compare the answers with the original's in ONNX Runtime")]
    verify_inputs: Annotated[
        Mapping[str, Any] | StrPath | None,
        Option(CHECKS, kinds.Feed(), "verify on the inputs in an .npz or .npy file, or in a test_data_set folder"),
    ]
    verify_shapes: Annotated[
        Shapes | None, Option(CHECKS, kinds.Shapes(), "verify at this shape, without pinning it", "--verify-shape")
    ]
    custom_op_libraries: Annotated[
        Iterable[StrPath] | None,
        Option(CHECKS, kinds.Files(), "have ONNX Runtime load these operators for the check", "--custom-op-library"),
    ]
    rtol: Annotated[
        float | None, Option(CHECKS, kinds.Tolerance(), "relative tolerance (default: 1e-3; 1e-2 for float16)")
    ]
    atol: Annotated[
        float | None, Option(CHECKS, kinds.Tolerance(), "absolute tolerance (default: at most 1e-4; 1e-2 for float16)")
    ]

    explain: Annotated[bool, Option(OUTPUT, kinds.Switch(), "say why nodes were left, and what would remove them")]


def with_flags(options: dict[str, Option]) -> dict[str, Option]:
    for name, option in options.items():
        option.flag = option.flag or f"--{name.replace('_', '-')}"
    return options


DECLARED = with_flags({name: hint[1] for name, hint in Options.__annotations__.items()})
