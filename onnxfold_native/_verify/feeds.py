"""Generated inputs on which to compare two models."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxfold_native.errors import FoldError

Feed = dict[str, NDArray[Any]]

# Integers are often indices or lengths, so where the first range fails, narrower ones are tried.
_INTEGER_RANGES = ((-4, 4), (0, 1), (1, 1))


def dtype_of(argument: Any) -> np.dtype[Any]:
    """The NumPy type of an ONNX Runtime input."""
    name = argument.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype({"float": "float32", "double": "float64", "string": "object"}.get(name, name))
    except TypeError:
        raise FoldError("unverifiable", f"cannot verify: input '{argument.name}' is a {argument.type}") from None


def generated_feeds(
    inputs: Sequence[Any], shapes: Mapping[str, Sequence[int]], selectors: Mapping[str, Sequence[int]], case: int
) -> Iterator[Feed]:
    """Seeded feeds to try in turn until the model accepts one. `selectors` has numbers that an input is tested for."""
    has_integers = any(dtype_of(argument).kind in "iu" for argument in inputs)
    for integers in _INTEGER_RANGES[: None if has_integers else 1]:
        feed = {}
        for place, argument in enumerate(inputs):
            name, shape, dtype = argument.name, shapes.get(argument.name, ()), dtype_of(argument)
            feed[name] = _values(dtype, shape, integers, case, np.random.default_rng([case, place]))
            if name in selectors and feed[name].size == 1 and case % 2 == 0:
                feed[name] = np.full(shape, selectors[name][case // 2 % len(selectors[name])], dtype)
            elif "mask" in name.lower() and dtype.kind in "iu" and integers == _INTEGER_RANGES[0]:
                feed[name] = np.ones(shape, dtype)
                if len(shape) > 1 and shape[-1] > 1:
                    feed[name][1:, ..., -1] = 0  # padding
        yield feed


def _values(
    dtype: np.dtype[Any], shape: Sequence[int], integers: tuple[int, int], case: int, random: np.random.Generator
) -> NDArray[Any]:
    if dtype.kind == "f":
        return np.asarray(random.standard_normal(shape, np.float32), dtype)
    if dtype.kind == "b":  # a condition is tried both ways
        return np.full(shape, case % 2 == 0) if math.prod(shape) == 1 else random.random(shape) < 0.5
    low, high = integers
    drawn = np.asarray(random.integers(max(low, 0) if dtype.kind == "u" else low, high + 1, shape, np.int8))
    return drawn.astype(str).astype(dtype) if dtype.kind == "O" else drawn.astype(dtype)
