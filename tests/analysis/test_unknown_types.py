"""A custom operator may give any input of any node, and the model need not declare its type."""

import copy

import numpy as np
import onnx
import pytest
from properties.random_models import Tally, generate
from properties.random_models.judge import answers_of, compare, noted
from support import all_nodes, assert_same, fold_with_report, model, normal, ops, run, session
from support.systems import needs_current_onnx


def with_untyped_input(original, place, index):
    """Sends one input of the main graph's node at `place` through a custom operator that changes nothing."""
    changed = onnx.ModelProto.FromString(original.SerializeToString())
    inputs = changed.graph.node[place].input
    passing = onnx.helper.make_node("Pass", [inputs[index]], ["untyped"], domain="custom")
    inputs[index] = "untyped"
    changed.graph.node.insert(place, passing)
    changed.opset_import.add(domain="custom", version=1)
    return changed


def runnable(folded):
    proto = copy.deepcopy(folded)
    for node in all_nodes(proto):
        if node.domain == "custom":
            node.op_type, node.domain = "Identity", ""
    return proto


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_transposes_cancel_around_a_slice_whose_starts_have_no_known_type(dtype):
    text = """(float[2,3,4] x) => (float[] y) {
        t = Transpose<perm=[1,2,0]>(x) part = Slice(t,starts,ends,axes) y = Transpose<perm=[2,0,1]>(part) }"""
    lists = {"starts": [1, 1], "ends": [3, 2], "axes": [0, 2]}
    original = model(text, **{name: np.array(numbers, dtype) for name, numbers in lists.items()})
    folded, _ = fold_with_report(with_untyped_input(original, 1, 1))
    assert ops(folded) == {"Pass": 1, "Slice": 1}
    x = normal(2, 3, 4)
    assert_same(run(runnable(folded), {"x": x}), [x[1:2, 1:3]])


def test_transposes_cancel_around_a_pad_whose_amounts_have_no_known_type():
    text = """(float[2,3] x) => (float[] y) { t = Transpose(x) wide = Pad(t,pads,"",axes) y = Transpose(wide) }"""
    folded, _ = fold_with_report(with_untyped_input(model(text, pads=[1, 2], axes=[0]), 1, 1))
    assert ops(folded) == {"Pass": 1, "Pad": 1}
    x = normal(2, 3)
    assert_same(run(runnable(folded), {"x": x}), [np.pad(x, [(0, 0), (1, 2)])])


def try_untyped_inputs(seed, tally):
    original, feeds = generate(seed)
    for place, node in enumerate(original.graph.node):
        for index in (index for index, name in enumerate(node.input) if name):
            with noted(seed, f"input {index} of node {place}"):
                untyped = with_untyped_input(original, place, index)
                folded, _ = fold_with_report(untyped, fuse_operators=place % 2 == 0)
                try:
                    cases = answers_of(runnable(untyped), feeds[:2])
                except Exception:  # ONNX Runtime lacks a kernel, or the opset's Identity takes no sequence
                    continue
                compare(session(runnable(folded)), cases, tally)


@needs_current_onnx
def test_random_models_keep_their_answers_whichever_input_has_no_known_type():
    tally = Tally()
    for seed in range(8):
        try_untyped_inputs(seed, tally)
    assert tally.runs > 500
