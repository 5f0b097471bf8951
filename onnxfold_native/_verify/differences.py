"""How far two answers are apart, and whether rounding explains it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from onnxfold_native.report import Difference

_MOST_SAMPLED = 2**16
_TOLERANCES = {"float16": 2e-2, "bfloat16": 1e-1}
_FAR_ABOVE, _LEAST_SCALE = 1000, 1e-4


def worst(
    name: str, differences: Sequence[Difference], proves_nothing: Literal["constant", "empty"] | None = None
) -> Difference:
    return Difference(
        name,
        max((one.max_absolute for one in differences), default=0.0),
        max((one.max_relative for one in differences), default=0.0),
        all(one.agrees for one in differences),
        proves_nothing,
    )


def difference(
    name: str, got: Any, wanted: Any, rtol: float | None = None, atol: float | None = None, precision: str = "keep"
) -> Difference:
    unlike = Difference(name, math.inf, math.inf, False)
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        got, wanted = [got[key] for key in wanted], list(wanted.values())
    if isinstance(wanted, list):
        if not isinstance(got, list) or len(got) != len(wanted):
            return unlike
        return worst(name, [difference(name, *pair, rtol, atol, precision) for pair in zip(got, wanted, strict=True)])
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return unlike
    differs = (got != wanted) & ((got == got) | (wanted == wanted))  # NaN equals NaN
    if not np.any(differs):
        return Difference(name, 0.0, 0.0, True)
    if wanted.dtype.kind not in "fiub":
        return unlike
    half = wanted.dtype == np.float16
    typical, ordinary, largest = _scales(wanted)
    if precision in _TOLERANCES:
        # Each step rounds at the size of its largest terms, so the small answers have the error of the large ones.
        rtol = _TOLERANCES[precision] if rtol is None else rtol
        atol, typical = atol or 0, ordinary or _LEAST_SCALE
    rtol = (1e-2 if half else 1e-3) if rtol is None else rtol
    atol = (1e-2 if half else 1e-4) * min(largest or 1, 1) if atol is None else atol
    with np.errstate(all="ignore"):
        sizes = np.maximum(np.abs(wanted[differs].astype(np.float64)), typical)
        gaps = np.abs(got[differs].astype(np.float64) - wanted[differs])
        if not np.isfinite(gaps).all():
            return unlike
        agrees = wanted.dtype.kind == "f" and bool(np.all(gaps <= atol + rtol * sizes))
        return Difference(name, float(gaps.max()), float((gaps / sizes).max()), agrees)


def _scales(values: NDArray[Any]) -> tuple[float, float, float]:
    """A typical size of the elements, the largest that is not far above the rest as a mask's is, and the largest."""
    flat = values.reshape(-1)
    sample = (
        flat if flat.size <= _MOST_SAMPLED else flat[np.random.default_rng(0).integers(0, flat.size, _MOST_SAMPLED)]
    )
    sizes = np.unique(np.abs(sample.astype(np.float64)))
    sizes = sizes[np.isfinite(sizes)]
    if sizes.size == 0:
        return 0, 0, 0
    ordinary = sizes[sizes <= max(_FAR_ABOVE * sizes[3 * (sizes.size - 1) // 4], 1)][-1]
    return float(sizes[(sizes.size - 1) // 4]), float(ordinary), float(np.abs(flat[np.isfinite(flat)]).max())


def why_it_proves_nothing(runs: Sequence[Any]) -> Literal["constant", "empty"] | None:
    """`runs` has one output's answer in each run."""
    arrays = [run for run in runs if isinstance(run, np.ndarray) and run.size > 0]
    if not arrays:
        is_empty = all(run is None or isinstance(run, np.ndarray) or len(run) == 0 for run in runs)
        return "empty" if is_empty else None
    repeats = len(runs) > 1 and all(difference("", run, runs[0], 0, 0).agrees for run in runs)
    is_filled = sum(run.size for run in arrays) > 1 and all(
        np.all((run == arrays[0].flat[0]) | (run != run)) for run in arrays
    )
    return "constant" if repeats or is_filled else None
