"""The plain Python implementation, held to the original's answers and against the core."""

import contextlib

import numpy as np
import pytest
from properties.random_models import generate
from support import (
    INT64_MAX,
    INT64_MIN,
    annotation,
    assert_same,
    constant_outputs,
    dims,
    interface,
    model,
    normal,
    ops,
    run,
    session,
)
from support.long_run import how_many
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn

STATIC_IF = """(float[N,1,4] x) => (float[?,?] y) <int64 one = {1}, int64[1] axes = {1}, float a = {2}, float b = {3}>
    { s = Shape(x) d = Gather(s,one) c = Equal(d,one) k = Mul(a,b)
      y = If(c) <then_branch = t () => (float[] p) { q = Squeeze(x,axes) p = Mul(q,k) },
                 else_branch = e () => (float[] r) { r = Identity(x) }> }"""


def test_it_folds_constants_static_dimensions_and_ifs_as_the_core_does():
    original, feed = model(STATIC_IF), {"x": normal(3, 1, 4)}
    plain, native = ofn.reference.fold(original), ofn.fold(original, passes=ofn.reference.PASSES)
    assert ops(plain) == ops(native) == {"Squeeze": 1, "Mul": 1}
    assert_same(run(plain, feed), run(original, feed))
    assert dims(plain.graph.output[0])[1] == 4
    assert original == model(STATIC_IF)


def test_it_types_branches_and_loops_as_the_core_does():
    original = model("""(float[2,3] x, bool c) => (float[?,?] y, float[?,?,?] z) <int64 n = {2}>
        { r = If(c) <then_branch = t () => (float[] a) { a = Neg(x) }, else_branch = e () => (float[] b)
        { b = Concat<axis=1>(x,x) }>
          grown, all = Loop(n,,x) <body = l (int64 i, bool g, float[] v) => (bool k, float[] w, float[] o)
              { k = Identity(g) w = Concat<axis=0>(v,x) o = Abs(x) }>
          y = MatMul(r,grown) z = Neg(all) }""")
    for folded in (ofn.reference.fold(original), ofn.fold(original)):
        assert [dims(annotation(folded, name))[-2:] for name in ("r", "grown", "all")] == [[2, None], [None, 3], [2, 3]]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("() => (float[2] y) { y = RandomUniform<shape=[2]>() }", "RandomUniform"),
        ("(float k) => (float y) <float k = {2}> { y = Neg(k) }", "Neg"),
        ("() => (float y) <int8 q = {2}, float s = {0.5}> { y = DequantizeLinear(q,s) }", "DequantizeLinear"),
        ("() => (float y) <float k = {2}> { y = custom.Neg(k) }", "Neg"),
        ("() => (float[?,?] y) <int64[2] d = {999,999}> { y = ConstantOfShape(d) }", "ConstantOfShape"),
        ("() => (float y) <int64[2] d = {999,999}> { c = ConstantOfShape(d) y = ReduceSum<keepdims=0>(c) }", ""),
        ("(int64 i) => (float[?] y, float[?,?] t) { y = Gather(w,i) t = Transpose(w) }", "Gather Transpose"),
        ("() => (float[?,?] t) { t = Transpose(w) }", ""),
    ],
)
def test_it_has_the_same_rules_on_what_is_constant_and_on_growth(text, left):
    original = model(text, w=normal(300, 200))
    assert sorted(ops(ofn.reference.fold(original))) == sorted(ops(ofn.fold(original))) == left.split()


def test_the_backend_option_runs_it(tmp_path):
    source = tmp_path / "in.onnx"
    source.write_bytes(model(STATIC_IF).SerializeToString())
    report = ofn.fold_file(source, tmp_path / "out.onnx", backend="reference", dims={"N": 2})
    assert (report.nodes_before, report.nodes_after, report.rules) == (8, 2, {})
    assert_same(run(tmp_path / "out.onnx", {"x": np.ones((2, 1, 4), np.float32)}), [np.full((2, 4), 6, np.float32)])


@needs_current_onnx
def test_the_two_agree_on_random_models():
    compared = both_constant = 0
    models = how_many(100, 500)
    for seed in range(models):
        original, feeds = generate(seed)
        answers = []
        with contextlib.suppress(Exception):  # the original does not load, or fails on a feed
            before = session(original)
            answers += [(feed, before.run(None, feed)) for feed in feeds]
        if not answers:
            continue
        try:
            plain, native = ofn.reference.fold(original), ofn.fold(original)
            assert interface(plain) == interface(original)
            after = session(plain)
            for feed, wanted in answers:
                assert_same(after.run(None, feed), wanted, 1e-3, 1e-3)
            if not ops(plain) and not plain.graph.node and (values := constant_outputs(native)) is not None:
                assert_same(values, constant_outputs(plain), 1e-3, 1e-3)
                both_constant += 1
        except Exception as error:
            add_note(error, f"seed {seed}")
            raise
        compared += 1
    assert compared > 0.7 * models
    assert both_constant > 0


@pytest.mark.parametrize(
    ("nodes", "wanted"),
    [
        ("s = Shape(x) y = Slice(s,before,least,first,back)", [2]),
        ("v = Slice(x,back,most,back,back) y = Shape(v)", [2, 1, 4]),
        ("v = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x) s = Shape(v) y = Gather(s,back)", [2]),
    ],
)
def test_it_does_not_take_sizes_on_which_onnx_and_its_runtime_differ(nodes, wanted):
    bounds = {"before": [-7], "least": [INT64_MIN], "most": [INT64_MAX], "first": [0], "back": [-1]}
    original = model(f"(float[{'N' if 'before' in nodes else 2},1,4] x) => (int64[?] y) {{ {nodes} }}", **bounds)
    assert run(ofn.reference.fold(original), {"x": normal(2, 1, 4)})[0].tolist() == wanted


def test_it_counts_a_negative_axis_before_opset_11():
    original = model("(float[2] x) => (int64[?] y) { u = Unsqueeze<axes=[-1]>(x) y = Shape(u) }", 10)
    assert run(ofn.reference.fold(original), {"x": normal(2)})[0].tolist() == [2, 1]
