"""The runs on which a result is judged: inputs that the original accepts, with its answers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from onnxfold_native import _core
from onnxfold_native._job.job import Job
from onnxfold_native._text.words import size
from onnxfold_native._verify.differences import difference
from onnxfold_native._verify.feeds import Feed, dtype_of, generated_feeds
from onnxfold_native._verify.given_feeds import given_feed
from onnxfold_native._verify.ports import Original, renamed
from onnxfold_native._verify.runtime_process import RuntimeFailure, TimeIsUp
from onnxfold_native._verify.sessions import MOST_SECONDS, Port, Session, failing_as
from onnxfold_native._verify.sizes import Plan, Shapes, SizeChooser
from onnxfold_native.errors import FoldError

MOST_BYTES = 2**30  # of the tensors in a run whose sizes we choose
MOST_BYTES_IF_FIXED = 2**33
_RUNS = 3
_LOOP_SECONDS, _BYTES_A_SECOND = 15, 10**6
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
    seconds: float  # that the original took
    own_feed: Feed | None = None  # for the original itself, where one run of it gave the answers


def cases_for(model: str | bytes, job: Job, batch: _core.BatchChange | None = None) -> list[Case]:
    """With the names, the types and the batch of the result."""
    with failing_as("unverifiable", "cannot verify: ONNX Runtime does not load the original"):
        session = Session(model, job.settings.custom_op_libraries, job.stop)
    with session:
        original, names = Original(session, job.settings, batch), job.settings.rename
        return [
            Case(renamed(feed, names), renamed(answers, names), seconds, None if batch else original.in_old_types(feed))
            for feed, answers, seconds, _ in _cases_in(original, job)
        ]


def _cases_in(session: Original, job: Job) -> list[Case]:
    settings = job.settings
    pinned = {}
    for port in [*session.inputs, *session.defaults]:
        if port.name in settings.input_values:
            shape, elements = settings.input_values[port.name]
            pinned[port.name] = np.array(elements, dtype_of(port)).reshape(shape or [1] * len(port.shape))
    inputs = [port for port in session.inputs if port.name not in pinned]
    if settings.verify_inputs is None:
        return _Search(session, inputs, pinned, job).cases()
    feed = given_feed(settings.verify_inputs, session.inputs, inputs, settings.rename) | pinned
    with failing_as("unverifiable", "cannot verify: the original cannot run on the given inputs"):
        return [_repeatable(session, Case(feed, session.run(feed), session.last_seconds))]


def _repeatable(session: Original, case: Case) -> Case:
    for name, again in session.run(case.feed).items():
        if not difference(name, again, case.answers[name]).agrees:
            message = f"cannot verify: the original is random, and '{name}' changes from run to run"
            raise FoldError("unverifiable", message)
    return case


def _patience(job: Job) -> float:
    """In seconds. A Loop may wait for what generated inputs never bring about."""
    forecast = job.forecast({})
    return _LOOP_SECONDS + forecast.model_bytes / _BYTES_A_SECOND if forecast.has_loops else MOST_SECONDS


class _Search:
    def __init__(self, session: Original, inputs: list[Port], pinned: Feed, job: Job) -> None:
        self._session, self._inputs, self._pinned = session, inputs, pinned
        self._chooser = SizeChooser(job, session.verify_shapes)
        self._patience = _patience(job)
        self._is_given_up = False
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
        if shapes in self._tried or self._is_given_up:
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
        sizes = self._session.with_new_batch(shapes, seed)
        for values in generated_feeds(self._inputs, sizes, self._chooser.selectors, seed):
            if self._is_given_up:
                return
            feed = values | self._pinned
            try:
                case = Case(feed, self._session.run(feed, self._patience), self._session.last_seconds)
            except RuntimeFailure as error:
                self._is_given_up = isinstance(error, TimeIsUp)
                self._failures.insert(0 if self._is_given_up else len(self._failures), str(error))
                continue
            with failing_as("unverifiable", "cannot verify: the original is random, and fails on some runs"):
                self._cases.append(_repeatable(self._session, case))
            self._taken.append(shapes)
            return
