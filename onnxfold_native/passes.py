"""Each pass alone: `passes.fold_if(model)` is `fold(model, passes=["fold_if"])`. docs/passes.md describes them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, TypeVar

from onnxfold_native.api import fold
from onnxfold_native.options import Options

if TYPE_CHECKING:
    import onnx
    from typing_extensions import Unpack

Model = TypeVar("Model", "onnx.ModelProto", bytes)


class Pass(Protocol):
    def __call__(self, model: Model, **options: Unpack[Options]) -> Model: ...


def _only(name: str, doc: str) -> Pass:
    def run(model: Model, **options: Unpack[Options]) -> Model:
        options["passes"] = [name]
        return fold(model, **options)

    run.__name__ = run.__qualname__ = name
    run.__doc__ = doc
    return run


constant_fold = _only("constant_fold", "Nodes with constant inputs become constants.")
fold_shapes = _only("fold_shapes", "Shape arithmetic on known and symbolic dimensions is folded or shortened.")
fold_if = _only("fold_if", "An If whose condition is proved becomes its live branch.")
infer_types = _only("infer_types", "Derived types are written back, those of If, Loop and Scan included.")
simplify = _only("simplify", "No-ops go, and chains of Reshape, Transpose, Slice, Cast and the like merge.")
deduplicate = _only("deduplicate", "Equal nodes and equal constants become one.")
fuse_weights = _only("fuse_weights", "Constant scales, shifts and BatchNormalization move into weights.")
fuse_operators = _only("fuse_operators", "Spelled-out idioms become the standard operator. It is off by default.")
