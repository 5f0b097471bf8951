"""The fewest flags that remove the most of what is left. They are found by folding, which writes nothing."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from onnxfold_native import _core
from onnxfold_native._explain.causes import Cause, Explanation, Remedy, explanations_of, grouped
from onnxfold_native._job.files import is_same_file
from onnxfold_native._job.job import Job
from onnxfold_native._job.settings import Settings
from onnxfold_native._text import spellings
from onnxfold_native._text.words import quoted
from onnxfold_native._verify.sizes import Plan, SizeChooser, is_formula
from onnxfold_native.errors import FoldError, failures_of
from onnxfold_native.options import DECLARED, INTERFACE
from onnxfold_native.report import Report

_ROUNDS = 3  # a remedy may uncover a further cause
_MOST_CAUSES, _MOST_DROPS = 32, 96
_SWITCHES = {"overridable": "freeze_initializers", "in_function": "inline_functions"}


class _Lever(NamedTuple):
    """One thing that the user could give."""

    cause: Cause
    axis: int = 0
    value: Any = None


class _Outcome(NamedTuple):
    left: tuple[int, int, int]  # forbidden nodes, Shape and its kin, and all explained nodes
    explanations: list[Explanation]
    nodes: int


def _outcome(core: _core.Job, settings: Settings) -> _Outcome:
    explanations, ops = explanations_of(core), core.ops_after
    forbidden = len(core.rejections(settings.profile()))
    explained = sum(len(one.nodes) for one in explanations)
    plumbing = sum(ops.get(op_type, 0) for op_type in ("Shape", "Size", "If"))
    return _Outcome((forbidden, plumbing, explained), explanations, sum(ops.values()) - ops.get("Constant", 0))


def _causes(explanations: Iterable[Explanation]) -> list[Cause]:
    return list(dict.fromkeys(cause for one in explanations for cause in one.causes))


class _Search:
    def __init__(self, job: Job, start: _Outcome) -> None:
        self._job, self._chooser = job, SizeChooser(job, {})
        self._shapes, _ = self._chooser.choose(Plan(1, (64,)))
        self.levers: list[_Lever] = []
        self.best = start
        self._trials_left = _MOST_DROPS

    def changes(self, levers: Iterable[_Lever], base: Settings) -> dict[str, Any]:
        changes: dict[str, Any] = {
            "dims": dict(base.dims),
            "input_shapes": {name: list(shape) for name, shape in base.input_shapes.items()},
            "input_values": dict(base.input_values),
        }
        for (cause, subject), axis, value in levers:
            if cause == "named_dimension":
                changes["dims"][subject] = value
            elif cause == "unnamed_dimension":
                lone = changes["input_shapes"].pop("", [-1] * len(self._shapes[subject]))
                changes["input_shapes"].setdefault(subject, lone)[axis] = value
            elif cause == "input_value":
                changes["input_values"][subject] = value
            elif cause == "too_large":
                changes["max_growth"] = value
            elif cause == "needs_opset":
                changes["opset"] = max(changes.get("opset", 0), value)
            else:
                changes[_SWITCHES[cause]] = True
        return changes

    def _take_if_no_worse(self, levers: list[_Lever], may_be_worse: bool = False) -> bool:
        trial = self._job.with_settings(**self.changes(levers, self._job.settings))
        try:
            with failures_of(None, None):
                outcome = _outcome(trial.fold(None), trial.settings)
        except FoldError:  # an example does not fit the model
            return False
        if is_taken := may_be_worse or outcome.left <= self.best.left:
            self.levers, self.best = levers, outcome
        return is_taken

    def _sizes(self) -> list[_Lever]:
        levers: dict[tuple[Cause, int], _Lever] = {}
        for name, axis in self._chooser.open_axes:
            declared = self._chooser.declared((name, axis))
            key = (
                (("named_dimension", declared), 0) if isinstance(declared, str) else (("unnamed_dimension", name), axis)
            )
            levers.setdefault(key, _Lever(*key, self._shapes[name][axis]))
        return list(levers.values())

    def _lever_for(self, cause: Cause) -> _Lever | None:
        kind, subject = cause
        if kind == "input_value" and subject in self._shapes:
            _, element, declared = self._chooser.inputs[subject]
            if element == "string" or not all(isinstance(size, int) for size in declared or ()):
                return None  # it is the model's data, which only our example made small
            usual = True if element == "bool" else 2
            number, shape = self._chooser.selectors.get(subject, [usual])[-1], self._shapes[subject]
            return _Lever(cause, value=(shape, [number] * math.prod(shape)))
        if kind == "too_large":
            return _Lever(cause, value=spellings.byte_count(subject))
        if kind == "needs_opset":
            return _Lever(cause, value=int(subject))
        return _Lever(cause) if kind in _SWITCHES else None

    def run(self) -> None:
        blamed = set(_causes(self.best.explanations))
        # A pin may first leave more, such as a filled tensor that the budget then has to hold.
        if sizes := self._sizes():
            self._take_if_no_worse(sizes, may_be_worse=True)
        tried = set()
        for _ in range(_ROUNDS):
            for cause in _causes(self.best.explanations)[:_MOST_CAUSES]:
                if cause not in tried and (lever := self._lever_for(cause)):
                    tried.add(cause)
                    self._take_if_no_worse([*self.levers, lever], may_be_worse=lever.cause[0] == "in_function")
        # Formulas go first, since their parts pin them, and then what nobody blamed.
        formulas = {one.cause for one in sizes if is_formula(one.cause[1])}
        self._drop(sorted(self.levers, key=lambda one: (one.cause not in formulas, one.cause in blamed)))

    def _drop(self, levers: list[_Lever]) -> None:
        """Those of `levers` that do nothing. Most of a long list usually go at once."""
        if not levers or self._trials_left <= 0:
            return
        self._trials_left -= 1
        dropped = set(map(id, levers))
        if not self._take_if_no_worse([one for one in self.levers if id(one) not in dropped]) and len(levers) > 1:
            self._drop(levers[: len(levers) // 2])
            self._drop(levers[len(levers) // 2 :])


def add_remedy(job: Job, core: _core.Job, report: Report) -> None:
    """Also takes the pins that do nothing out of the report's explanations."""
    start = _outcome(core, job.settings)
    search = _Search(job, start)
    search.run()
    if search.best.left >= start.left:
        return
    needed = {lever.cause for lever in search.levers}
    report.explanations = grouped(
        ([cause for cause in one.causes if cause in needed] or one.causes, one.ops, one.nodes)
        for one in report.explanations
    )
    source, target, base = report.source or "model.onnx", report.target, job.settings
    if not target or is_same_file(source, target):  # the examples must not go into the only copy
        if target and start.left[0] == 0:  # the fold that is about to be saved has the earlier interface
            base = base.changed(**{name: one.kind.default for name, one in DECLARED.items() if one.group is INTERFACE})
        target = "{}.pinned{}".format(*os.path.splitext(target or source))
    paths = [os.path.join(os.curdir, path) if path.startswith("-") else path for path in (source, target)]
    flags = list(base.changed(**search.changes(search.levers, base)).flags())
    earlier = list(base.flags())
    report.remedy = Remedy(
        " ".join(["onnxfold", *map(quoted, paths), *flags]),
        [flag for flag in flags if flag not in earlier],
        search.best.left[2],
        search.best.nodes,
    )
