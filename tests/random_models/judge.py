"""The four points of the promise, on one generated model."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from draw import Draw
from support import all_nodes, assert_same, fold_as_promised, fold_with_report, session

import onnxfold_native as ofn
from random_models.generate import generate


@dataclass
class Tally:
    models: int = 0
    not_loaded: int = 0
    runs: int = 0
    rules: Counter = field(default_factory=Counter)
    operators: Counter = field(default_factory=Counter)  # in the models that ran


def judge(seed, tally):
    model, feeds = generate(seed)
    try:
        original = session(model)
    except Exception:  # ONNX Runtime lacks a kernel, or can see that a branch is illegal
        tally.not_loaded += 1
        return
    tally.models += 1
    answers = []
    for feed in feeds:
        try:
            answers.append((feed, original.run(None, feed)))
        except Exception:  # the promise is about the inputs on which the original answers
            continue

    if answers:
        tally.operators.update({(node.domain, node.op_type) for node in all_nodes(model)})

    draw = Draw([seed, 1])
    trials = [({}, answers), ({"passes": [name for name in ofn.PASSES if draw.chance(0.5)]}, answers)]
    if answers and draw.chance(0.3):
        feed, _ = answer = draw.one_of(*answers)
        pins = {"input_shapes": {name: value.shape for name, value in feed.items()}}
        # The pins themselves may show a loader an illegal branch or a disputed shape.
        if all(
            one.cause not in ("would_fail", "not_proved") for one in fold_with_report(model, **pins)[1].explanations
        ):
            trials.append((pins, [answer]))
    for options, cases in trials:
        try:
            folded, report = fold_as_promised(model, **options)
            tally.rules.update((rule, op_type) for rule, counts in report.rules.items() for op_type in counts)
            result = session(folded)
            for feed, wanted in cases:
                tally.runs += 1
                scale = max(
                    [1, *(np.abs(one[np.isfinite(one)]).max(initial=0) for one in wanted if one.dtype.kind == "f")]
                )
                assert_same(result.run(None, feed), wanted, 1e-3, 1e-4 * scale)
        except Exception as error:
            error.add_note(f"seed {seed}, {options}")
            raise
