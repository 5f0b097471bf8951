"""The runs on which a result is judged: inputs that the original accepts, with its answers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from onnxfold_native.differences import difference
from onnxfold_native.errors import FoldError
from onnxfold_native.feeds import Feed, dtype_of, generated_feeds, given_feed
from onnxfold_native.job import Job
from onnxfold_native.sessions import arguments_of, failing_as, open_session, run
from onnxfold_native.sizes import Plan, Shapes, SizeChooser
from onnxfold_native.text import in_one_line, size

MOST_BYTES = 2**30  # of the tensors in a run whose sizes we choose
MOST_BYTES_IF_FIXED = 2**33
_RUNS = 3
# The later ones are for models that take only certain sizes, in a way that the analysis cannot see.
_PLANS = (
    Plan(2, (3, 5, 7, 9, 11), shuns_empty_tensors=True),
    Plan(1, (13, 10, 6, 4), shuns_empty_tensors=True),
    Plan(3, (32, 64, 96), shuns_empty_tensors=True),
    Plan(1, (64, 96, 128)),
    Plan(2, (128, 64, 32)),
    *(Plan(1, (side, rest)) for side in (5, 64, 224, 256, 512, 576, 16000) for rest in (side, 1)),
    Plan(1, (1,)),
)
_ADVICE = "give sizes with --verify-shape, or real inputs with --verify-inputs"


class Case(NamedTuple):
    feed: Feed
    answers: dict[str, Any]


def cases_for(original: str | bytes, job: Job) -> list[Case]:
    settings = job.settings
    with failing_as("unverifiable", "cannot verify: ONNX Runtime does not load the original"):
        session = open_session(original, settings.custom_op_libraries)
    pinned = {}
    for argument in arguments_of(session):
        if argument.name in settings.input_values:
            shape, elements = settings.input_values[argument.name]
            pinned[argument.name] = np.array(elements, dtype_of(argument)).reshape(shape or [1] * len(argument.shape))
    inputs = [argument for argument in session.get_inputs() if argument.name not in pinned]
    if settings.verify_inputs is None:
        return _Search(session, inputs, pinned, job).cases()
    feed = given_feed(settings.verify_inputs, inputs) | pinned
    with failing_as("unverifiable", "cannot verify: the original cannot run on the given inputs"):
        return [_repeatable(session, Case(feed, run(session, feed)))]


def _repeatable(session: Any, case: Case) -> Case:
    for name, again in run(session, case.feed).items():
        if not difference(name, again, case.answers[name]).agrees:
            message = f"cannot verify: the original is random, and '{name}' changes from run to run"
            raise FoldError("unverifiable", message)
    return case


class _Search:
    def __init__(self, session: Any, inputs: list[Any], pinned: Feed, job: Job) -> None:
        self._session, self._inputs, self._pinned = session, inputs, pinned
        self._chooser = SizeChooser(job, job.settings.verify_shapes)
        self._cases: list[Case] = []
        self._tried: list[Shapes] = []
        self._taken: list[Shapes] = []
        self._failures: list[str] = []

    def cases(self) -> list[Case]:
        for plan in _PLANS if self._chooser.open_axes else _PLANS[:1]:
            if len(self._cases) < _RUNS:
                self._follow(plan)
        if not self._cases:
            message = f"cannot verify: the original cannot run on generated inputs; {_ADVICE}: {self._failures[0]}"
            raise FoldError("unverifiable", message)
        for seed in range(len(self._cases), _RUNS):  # other values at the same sizes
            self._try(self._taken[0], seed)
        for plan in self._chooser.plans_apart():
            self._follow(plan)
        return self._cases

    def _follow(self, plan: Plan) -> None:
        shapes, forecast = self._chooser.choose(plan)
        if shapes in self._tried:
            return
        self._tried.append(shapes)
        most = MOST_BYTES if self._chooser.open_axes else MOST_BYTES_IF_FIXED
        if forecast.failure:
            self._failures.append(forecast.failure)
        elif forecast.peak_bytes > most:
            self._failures.append(f"a run would take {size(forecast.peak_bytes)}, and the limit is {size(most)}")
        else:
            self._try(shapes, len(self._cases))

    def _try(self, shapes: Shapes, seed: int) -> None:
        for values in generated_feeds(self._inputs, shapes, self._chooser.selectors, seed):
            feed = values | self._pinned
            try:
                case = Case(feed, run(self._session, feed))
            except Exception as error:  # ONNX Runtime's errors share no base class
                self._failures.append(in_one_line(error))
                continue
            with failing_as("unverifiable", "cannot verify: the original is random, and fails on some runs"):
                self._cases.append(_repeatable(self._session, case))
            self._taken.append(shapes)
            return
