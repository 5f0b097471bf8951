"""Sizes for a model's dynamic axes that differ where they may, and that the graph can run.

Names are only hints. The analysis is asked about each choice, and where it proves that a node would fail, the axes are
settled one by one within what the graph then demands of them.
"""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from onnxfold_native import _core
from onnxfold_native._job.job import Job
from onnxfold_native._text.words import shape_in_words, some_of
from onnxfold_native.description import Argument
from onnxfold_native.errors import bad_option

Axis = tuple[str, int]
Shapes = dict[str, list[int]]

_MOST_QUESTIONS = 200  # for one plan
_LARGEST_GUESS = 2**16
_FEW_LAYERS = 3


@dataclass(frozen=True)
class Plan:
    batch: int
    sizes: tuple[int, ...]  # for the other dimensions in turn, and the last for all further ones
    apart: Collection[str] = ()  # inputs whose axes are to differ from their namesakes
    empty: Collection[str] = ()  # inputs that are to hold nothing
    shuns_empty_tensors: bool = False  # they test little, as when a window is larger than its image


def is_formula(name: str) -> bool:
    return any(sign in name for sign in "+-*/")


def _as_formula(name: str) -> str:
    """onnxruntime-genai calls a mask's length total_sequence_length, and its runtime trusts that it is the sum."""
    rest = name.removeprefix("total_")
    return name if rest == name else f"past_{rest} + {rest}"


class SizeChooser:
    def __init__(self, job: Job, given: Mapping[str, Sequence[int]]) -> None:
        self._job = job
        unpinned = job.forecast({})
        rows, self._always_empty = unpinned.inputs, unpinned.empty_tensors
        self.inputs = {entry[0]: Argument(*entry) for entry, _, _, _ in rows}
        self.selectors = {entry[0]: sorted(numbers) for entry, _, _, numbers in rows if numbers}
        named_caches = [name for name in self.inputs if re.match("past|.*cache", name) and self._rank(name) > 2]
        self.caches = named_caches or [
            entry[0] for entry, _, is_cache, _ in rows if is_cache and len(entry[2] or ()) > 1
        ]
        self._given: dict[Axis, int] = {}
        for name, shape in given.items():
            self._give(name, shape)
        axes = [(name, index) for name in self.inputs for index in range(self._rank(name))]
        # A formula comes after its parts, and a mask after what it covers.
        self.open_axes = sorted(
            (axis for axis in axes if not isinstance(self.declared(axis), int) and axis not in self._given),
            key=lambda axis: (is_formula(_as_formula(str(self.declared(axis)))), "mask" in axis[0].lower()),
        )
        self._namesakes = self._find_namesakes(axes)
        batches = {self._namesakes[axis] for axis in axes if self._is_batch(axis)}
        others = dict.fromkeys(self._namesakes[axis] for axis in self.open_axes if self._namesakes[axis] not in batches)
        self._places = {namesake: place for place, namesake in enumerate(others)}
        self._questions_left = 0

    def _give(self, name: str, shape: Sequence[int]) -> None:
        name = next(iter(self.inputs)) if not name and len(self.inputs) == 1 else name
        if name not in self.inputs:
            raise bad_option(f"there is no input '{name}' to verify at; the model has {some_of([*self.inputs], 40)}")
        if self.inputs[name].shape is None:
            self.inputs[name] = self.inputs[name]._replace(shape=(None,) * len(shape))
        declared = self.inputs[name].shape or ()
        if len(declared) != len(shape) or any(
            isinstance(own, int) and size not in (-1, own) for own, size in zip(declared, shape, strict=True)
        ):
            raise bad_option(f"{name}: it is {shape_in_words(declared)}, so it cannot be verified at {list(shape)}")
        self._given |= {(name, index): size for index, size in enumerate(shape) if size >= 0}

    def _rank(self, name: str) -> int:
        return len(self.inputs[name].shape or ())

    def declared(self, axis: Axis) -> int | str | None:
        return (self.inputs[axis[0]].shape or ())[axis[1]]

    def _find_namesakes(self, axes: Sequence[Axis]) -> dict[Axis, object]:
        """Axes without a name are probably alike if they have the same place. So are those of many layers' caches."""
        layers: dict[Axis, set[object]] = {}
        in_any_layer = {axis: (re.sub(r"\d+", "", axis[0]), axis[1]) for axis in axes}
        for axis in axes:
            layers.setdefault(in_any_layer[axis], set()).add(self.declared(axis))
        namesakes: dict[Axis, object] = {}
        for axis in axes:
            declared = self.declared(axis)
            if not isinstance(declared, str):
                namesakes[axis] = self._rank(axis[0]), axis[1], declared
            else:
                namesakes[axis] = in_any_layer[axis] if len(layers[in_any_layer[axis]]) > _FEW_LAYERS else declared
        return namesakes

    def _is_batch(self, axis: Axis) -> bool:
        return "batch" in str(self.declared(axis)).lower() or (axis[1] == 0 and self._rank(axis[0]) > 1)

    def plans_apart(self) -> Iterator[Plan]:
        """With an empty cache, and with other sizes for one name."""
        if self.caches:
            yield Plan(2, (3, 5, 7), empty=self.caches)
        later_inputs = [[name] for name in self.inputs if name not in self.caches][1:4]
        for names in [*later_inputs, self.caches]:
            inside = {self._namesakes[axis] for axis in self.open_axes if axis[0] in names}
            if any(self._namesakes[axis] in inside for axis in self.open_axes if axis[0] not in names):
                yield Plan(2, (3, 5, 7), apart=names)

    def _completed(self, plan: Plan, chosen: Mapping[Axis, int]) -> dict[Axis, int]:
        sizes = dict(chosen)
        known = {(self._namesakes[axis], axis[0] in plan.apart): size for axis, size in chosen.items()}
        named = {name: size for (name, _), size in known.items() if isinstance(name, str)}
        for axis in self.open_axes:
            if axis in sizes:
                continue
            namesake, is_apart = self._namesakes[axis], axis[0] in plan.apart
            place = self._places.get(namesake)
            wish = plan.batch if place is None else plan.sizes[min(place, len(plan.sizes) - 1)]
            if (
                isinstance(namesake, str)
                and (derived := _core.size_by_formula(_as_formula(namesake), named)) is not None
            ):
                wish = derived
            if place is not None and axis[0] in plan.empty:
                sizes[axis] = 0
            else:
                sizes[axis] = known.setdefault((namesake, is_apart), wish + is_apart)
            if isinstance(namesake, str):
                named[namesake] = sizes[axis]
        return sizes

    def _shapes(self, sizes: Mapping[Axis, int]) -> Shapes:
        return {
            name: [own if isinstance(own, int) else sizes.get((name, index), -1) for index, own in enumerate(shape)]
            for name, _, shape in self.inputs.values()
            if shape is not None
        }

    def _ask(self, sizes: Mapping[Axis, int]) -> _core.Forecast:
        self._questions_left -= 1
        return self._job.forecast(self._shapes(sizes))

    def _guesses(self, axis: Axis, wish: int, chosen: Mapping[Axis, int], forecast: _core.Forecast) -> list[int]:
        ranges = next(ranges for entry, ranges, _, _ in forecast.inputs if entry[0] == axis[0])
        low, high = ranges[axis[1]] if ranges else (0, _LARGEST_GUESS + 1)
        if low == high:
            return [low]
        namesakes = [size for other, size in chosen.items() if self._namesakes[other] == self._namesakes[axis]]
        beside = [one.shape[axis[1]] for one in self.inputs.values() if len(one.shape or ()) > axis[1] and one.shape]
        fixed = sorted({size for size in beside if isinstance(size, int) and size > 1})[:4]
        others = sorted(set(chosen.values()))[-4:]
        sums = map(sum, itertools.combinations_with_replacement(others, 2))
        guesses = [
            wish,
            *namesakes,
            *fixed,
            *(wish << doublings for doublings in range(1, 8)),
            high,
            *sums,
            *others,
            low + wish,
        ]
        return [size for size in dict.fromkeys(guesses) if max(low, 1) <= size <= min(high, _LARGEST_GUESS)]

    def _suits(self, forecast: _core.Forecast, plan: Plan) -> bool:
        return not forecast.failure and not (plan.shuns_empty_tensors and forecast.empty_tensors > self._always_empty)

    def _settled(self, axis: Axis, wish: int, chosen: Mapping[Axis, int], plan: Plan) -> int | None:
        """A size for one axis that suits those chosen."""
        if self._questions_left <= 0 or not self._suits(forecast := self._ask(chosen), plan):
            return None
        guesses = self._guesses(axis, wish, chosen, forecast)
        return next((size for size in guesses if self._suits(self._ask({**chosen, axis: size}), plan)), None)

    def _suiting_count(
        self, waiting: Sequence[Axis], wishes: Mapping[Axis, int], chosen: Mapping[Axis, int], plan: Plan
    ) -> int:
        """How many of the waiting axes, from the first on, can have their wishes. A deep model has hundreds."""

        def fails(last: int) -> bool:
            return not self._suits(self._ask({**chosen, **{axis: wishes[axis] for axis in waiting[: last + 1]}}), plan)

        return bisect.bisect_left(range(len(waiting)), True, key=fails)

    def _demanded(self, forecast: _core.Forecast) -> dict[Axis, int]:
        """The open axes to which the graph leaves one size."""
        ranges = {(entry[0], index): one for entry, all_, _, _ in forecast.inputs for index, one in enumerate(all_)}
        return {axis: ranges[axis][0] for axis in self.open_axes if axis in ranges and len(set(ranges[axis])) == 1}

    def _candidates(self, plan: Plan) -> Iterator[dict[Axis, int]]:
        chosen = dict(self._given)
        wished = whole = self._completed(plan, chosen)
        yield wished
        while waiting := [axis for axis in self.open_axes if axis not in chosen]:
            suiting = self._suiting_count(waiting, whole, chosen, plan)
            if suiting == len(waiting):
                break
            chosen |= {axis: whole[axis] for axis in waiting[:suiting]}
            axis = waiting[suiting]
            if (size := self._settled(axis, whole[axis], chosen, plan)) is None:
                break
            chosen[axis] = size
            chosen = self._demanded(self._ask(chosen)) | chosen
            yield (whole := self._completed(plan, chosen))
        # One axis may follow from all the others.
        for axis in self.open_axes:
            others = {other: size for other, size in wished.items() if other != axis}
            if (size := self._settled(axis, wished[axis], others, plan)) is not None:
                yield others | {axis: size}

    def choose(self, plan: Plan) -> tuple[Shapes, _core.Forecast]:
        """If no sizes suit, these are the plan's own, and the forecast may have a failure."""
        self._questions_left = _MOST_QUESTIONS
        for sizes in self._candidates(plan):
            if self._suits(forecast := self._ask(sizes), plan):
                return self._shapes(sizes), forecast
        sizes = self._completed(plan, self._given)
        return self._shapes(sizes), self._ask(sizes)
