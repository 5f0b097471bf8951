"""The algorithm in plain Python: a readable statement of it, a second opinion in tests, and a baseline for speed.

It has `constant_fold`, `fold_shapes` for static dimensions, `fold_if` and `infer_types`. It shares no logic with the
core, and leaves functions as they are.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from onnxfold_native.options import Settings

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
    # An edit to a branch or a body may show a loader what must stay hidden, so the second try makes none.
    for edits_bodies in (True, False):
        result = type(model)()
        result.CopyFrom(model)
        if not chosen or model.training_info:
            break
        walk = Walk(result, chosen, settings.max_growth, edits_bodies)
        walk.run()
        if not walk.has_hidden:
            break
    return result
