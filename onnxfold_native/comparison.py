"""The check of `verify`, on any two models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxfold_native._job.job import Job, with_model
from onnxfold_native._job.settings import Settings
from onnxfold_native.description import Argument, Description, described
from onnxfold_native.errors import bad_option
from onnxfold_native.options import CHECKS, DECLARED, Options, StrPath
from onnxfold_native.report import Comparison

if TYPE_CHECKING:
    import onnx
    from typing_extensions import Unpack

_ALSO_TAKEN = ("definitions", "dims", "input_shapes", "input_values", "precision", "threads")


def compare(
    a: onnx.ModelProto | StrPath | bytes, b: onnx.ModelProto | StrPath | bytes, **options: Unpack[Options]
) -> Comparison:
    """Runs both in ONNX Runtime on the same inputs, and says whether `b` answers as `a` does, and where they part.

    It takes the options of `verify`, the pins for `a`, `definitions`, and `precision` for the tolerance.
    """
    settings = Settings(options)
    for name, given in options.items():
        if given and DECLARED[name].group is not CHECKS and name not in _ALSO_TAKEN:
            raise bad_option(f"a comparison folds nothing, so it takes no {name}")

    from onnxfold_native._verify.check import compare_with

    other, theirs = with_model(b, Settings({}), lambda job: (job.unfolded(), described(job)))
    return with_model(a, settings, lambda job: compare_with(_facing(job, theirs), other))


def _partners(own: Sequence[Argument], theirs: Sequence[Argument]) -> list[tuple[Argument, Argument]]:
    """By name. Those that are left go by their order, if both models have as many."""
    by_name = {one.name: one for one in theirs}
    pairs = [(one, by_name.pop(one.name)) for one in own if one.name in by_name]
    paired = {one.name for one, _ in pairs}
    left = [one for one in own if one.name not in paired]
    return pairs + list(zip(left, by_name.values(), strict=True)) if len(left) == len(by_name) else pairs


def _facing(job: Job, theirs: Description) -> Job:
    """With the names, the types and the fixed sizes of the other model."""
    own, settings = described(job), job.settings
    fed = [one for one in own.inputs if one.name not in settings.input_values]
    inputs, outputs = _partners(fed, theirs.inputs), _partners(own.outputs, theirs.outputs)

    def types(pairs: list[tuple[Argument, Argument]]) -> dict[str, str]:
        return {one.name: other.type for one, other in pairs if one.type != other.type and _is_number(one, other)}

    fixed = {
        one.name: [size if isinstance(size, int) and size > 0 else -1 for size in other.shape]
        for one, other in inputs
        if other.shape and (one.shape is None or len(one.shape) == len(other.shape))
    }
    is_halved = "float16" in theirs.weights and "float16" not in own.weights
    return job.with_settings(
        rename={one.name: other.name for one, other in inputs + outputs if one.name != other.name},
        input_types=types(inputs),
        output_types=types(outputs),
        verify_shapes=settings.verify_shapes or fixed,
        precision="float16" if is_halved and settings.precision == "keep" else settings.precision,
    )


def _is_number(*ports: Argument) -> bool:
    return all(port.type.startswith(("bool", "float", "int", "uint")) for port in ports)
