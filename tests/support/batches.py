"""Holding a result with another batch to the rows of its original."""

import numpy as np

from support import assert_same, dims, session


def batch_axes(folded):
    """By name, for the inputs and outputs of a result with a dynamic batch."""
    ports = [*folded.graph.input, *folded.graph.output]
    return {one.name: axis for one in ports for axis, size in enumerate(dims(one) or []) if size == "batch"}


def joined(runs, axes, old_rows, rows):
    """`runs` are dicts of arrays, for the old batch. What has no axis is taken from the first."""

    def join(name):
        each = [row for run in runs for row in np.split(np.atleast_1d(run[name]), old_rows, axes[name])]
        return np.concatenate(each[:rows], axes[name])

    return {name: join(name) if name in axes else runs[0][name] for name in runs[0]}


def output_axis(got, wanted, old_rows, rows):
    """The axis that has changed with the batch, or None."""
    if not isinstance(wanted, np.ndarray) or got.shape == wanted.shape:
        return None
    shape = wanted.shape or (1,)
    return next(axis for axis, size in enumerate(shape) if got.shape[axis] * old_rows == size * rows and size)


def assert_answers_as_its_rows(folded, feeds, answers, input_axes, old_rows, rows, rtol=1e-4, atol=1e-5):
    """`answers` are the original's to `feeds`, which hold at least that many rows."""
    assert rows != old_rows
    names = [output.name for output in folded.graph.output]
    got = session(folded).run(None, joined(feeds, input_axes, old_rows, rows))
    for place, name in enumerate(names):
        runs = [{name: one[place]} for one in answers]
        axis = output_axis(got[place], answers[0][place], old_rows, rows)
        if axis is None:
            for run in runs[: -(-rows // old_rows)]:
                assert_same(got[place], run[name], rtol, atol)
        else:
            assert_same(got[place], joined(runs, {name: axis}, old_rows, rows)[name], rtol, atol)
        declared = [] if axis is None else dims(folded.graph.output[place]) or []
        for size, own in zip(declared, np.shape(got[place]) if declared else (), strict=True):
            if isinstance(size, int) or "batch" in (size or ""):
                assert eval(str(size), {"batch": rows}) == own, f"{name} is declared as {declared}"
