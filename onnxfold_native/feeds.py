"""Inputs on which to compare two models."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxfold_native.errors import FoldError, bad_option
from onnxfold_native.options import StrPath

Feed = dict[str, NDArray[Any]]

# For a dynamic first axis and for the other dynamic axes. The later ones are for models with a least image size.
_SIZES = ((1, 5), (3, 9), (1, 32), (2, 48), (1, 64), (1, 224), (2, 256), (1, 512), (1, 16000), (1, 1))
# Integers are often indices or lengths, so where the first range fails, narrower ones are tried.
_INTEGER_RANGES = ((-4, 4), (-1, 1), (1, 1))
_MOST_ELEMENTS = 2**26


def dtype_of(argument: Any) -> np.dtype[Any]:
    """The NumPy type of an ONNX Runtime input."""
    name = argument.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype({"float": "float32", "double": "float64", "string": "object"}.get(name, name))
    except TypeError:
        raise FoldError("unverifiable", f"cannot verify: input '{argument.name}' is a {argument.type}") from None


def given_feed(given: Mapping[str, Any] | StrPath, inputs: Sequence[Any]) -> Feed:
    if isinstance(given, str | os.PathLike):
        try:
            with np.load(given) as arrays:
                given = dict(arrays)
        except Exception as error:  # NumPy has one for each way of not being an archive of arrays
            raise bad_option(f"cannot read the inputs in {given} as an .npz file: {error}") from None
    if missing := [argument.name for argument in inputs if argument.name not in given]:
        raise bad_option(f"the inputs to verify on lack {', '.join(missing)}; they hold {', '.join(given) or 'none'}")
    feed = {name: np.asarray(value) for name, value in given.items()}
    return feed | {argument.name: feed[argument.name].astype(dtype_of(argument)) for argument in inputs}


def generated_feeds(inputs: Sequence[Any]) -> Iterator[list[Feed]]:
    """For each of several sizes, seeded feeds to try in turn until the model accepts one."""
    for case, (first, other) in enumerate(_SIZES):
        named: dict[str, int] = {}
        shapes = [
            [
                size
                if isinstance(size, int) and size >= 0
                else named.setdefault(size if size not in (None, "?", "") else f"{axis}", other if axis else first)
                for axis, size in enumerate(argument.shape)
            ]
            for argument in inputs
        ]
        if case < 2 or sum(map(math.prod, shapes)) <= _MOST_ELEMENTS:
            yield [
                {
                    argument.name: _values(dtype_of(argument), shape, integers, case, place)
                    for place, (argument, shape) in enumerate(zip(inputs, shapes, strict=True))
                }
                for integers in _INTEGER_RANGES
            ]


def _values(dtype: np.dtype[Any], shape: list[int], integers: tuple[int, int], case: int, place: int) -> NDArray[Any]:
    random = np.random.default_rng([case, place])
    if dtype.kind == "f":
        return np.asarray(random.standard_normal(shape), dtype)
    if dtype.kind == "b":  # a condition is tried both ways
        return np.full(shape, case % 2 == 0) if math.prod(shape) == 1 else random.random(shape) < 0.5
    low, high = integers
    drawn = np.asarray(random.integers(max(low, 0) if dtype.kind == "u" else low, high + 1, shape))
    return drawn.astype(str).astype(dtype) if dtype.kind == "O" else drawn.astype(dtype)
