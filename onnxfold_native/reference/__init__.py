"""The algorithm in plain Python: a readable statement of it, a second opinion in tests, and a baseline for speed.

It has `constant_fold`, `fold_shapes` for static dimensions, `fold_if` and `infer_types`. It shares none of that with
the core, and leaves functions as they are.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from onnxfold_native import _core
from onnxfold_native._job.job import serialized
from onnxfold_native._job.settings import Settings
from onnxfold_native.errors import failures_of
from onnxfold_native.options import KERNEL_THRESHOLD

if TYPE_CHECKING:
    import onnx

PASSES = ("constant_fold", "fold_shapes", "fold_if", "infer_types")


def fold(
    model: onnx.ModelProto,
    *,
    passes: Iterable[str] | None = None,
    skip: Iterable[str] | None = None,
    max_growth: int | None = None,
) -> onnx.ModelProto:
    """Returns a folded copy of `model`. Passes that only the core has are ignored."""
    from onnxfold_native.reference.walk import Walk

    settings = Settings({"passes": passes, "skip": skip, "max_growth": max_growth})
    chosen = set(settings.passes) & set(PASSES)
    result = type(model)()
    result.CopyFrom(model)
    if not chosen or model.training_info:
        return result
    walk = Walk(result, chosen, settings.max_growth)
    walk.run()
    return _mended(result) if walk.met_a_doubtful_node or result.functions else result


def _mended(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the nodes restated that a loader would refuse, now that it sees their shapes."""
    options = Settings({}).for_core([])
    options.mends = True
    with failures_of(None, None):
        return type(model).FromString(
            bytes(_core.Job(serialized(model), None, None, options, 1, KERNEL_THRESHOLD, None).serialize())
        )
