"""Each node that is left has one explanation, and the closing command does what it says."""

import shlex

import onnx
import pytest
from support import INDICES, model, ops

import onnxfold_native as ofn
from onnxfold_native.cli import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("(float[?] x) => (int64[1] y) { y = Shape(x) }", {}, "unnamed_dimension"),
        ("(float[3] x) => (int64[2] y) { n = NonZero(x) y = Shape(n) }", {}, "computed_dimension"),
        ("(float[3] x) => (int64[?] y) { n = custom.Op(x) y = Shape(n) }", {}, "unknown_rank"),
        ("(float w) => (float y) <float w = {1}> { y = Neg(w) }", {}, "overridable"),
        ("() => (float[1] y) { y = RandomUniform<shape=[1]>() }", {}, "random"),
        ("() => (float y) <int8 q = {1}, float s = {1}> { y = DequantizeLinear(q,s) }", {}, "quantized"),
        ("() => (float y) <float w = {1}> { y = custom.Op(w) }", {}, "unknown_operator"),
        ('() => (bool y) <string w = {"a"}> { y = RegexFullMatch<pattern="a">(w) }', {}, "no_evaluator"),
        ("() => (float[?] y) <int64[1] n = {100000}> { y = ConstantOfShape(n) }", {}, "too_large"),
        ("() => (float[?] y) <int64[1] n = {100000000000}> { y = ConstantOfShape(n) }", {}, "past_limit"),
        ("() => (int64 y) <int64 z = {0}> { y = Div(z,z) }", {}, "would_fail"),
        ("() => (string y) <float w = {1}> { y = Cast<to=8>(w) }", {}, "not_proved"),
        ("() => (float y) <float w = {1}> { y = Neg(w) }", {"skip": ["constant_fold"]}, "pass_skipped"),
    ],
)
def test_each_cause_is_on_the_report(text, options, cause):
    onnx.save(model(text, opset=20), "case.onnx")
    report = ofn.fold_file("case.onnx", "out.onnx", **options)
    assert [(one.cause, one.nodes) for one in report.explanations] == [(cause, ["y"])]
    assert report.explain().startswith("1 ")


def explained(text, target="out.onnx", opset=18, **options):
    onnx.save(model(text, opset=opset, **INDICES), "case.onnx")
    try:
        return ofn.fold_file("case.onnx", target, explain=True, **options)
    except ofn.FoldError as error:
        return error.report


def test_a_node_with_two_causes_is_counted_once():
    report = explained("(float[A,B] x) => (int64[2] y, int64[1] z) { y = Shape(x) z = Shape<end=1>(x) }")
    assert sorted((one.nodes, [subject for _, subject in one.causes]) for one in report.explanations) == [
        (["y"], ["A", "B"]),
        (["z"], ["A"]),
    ]


LOOP = """y = Loop(turns,,x) <body = b (int64 i, bool c, float[] v) =>
    (bool d, float[] u) { d = Identity(c) u = Sin(v) }>"""
SCALED = """(float[A,3,B] x) => (int64 y) <float[3] k = {1,1,0.3}, int64 two = {2}>
    { r = Resize(x,,k) s = Shape(r) y = Gather(s,two) }"""
CALL = """(float[N] x) => (int64[1] y) { y = local.F(x) }
    <domain: "local", opset_import: ["": 18]> F (v) => (r) { r = Shape(v) }"""


@pytest.mark.parametrize(
    ("text", "options", "flags"),
    [
        ("(float[A,B] x) => (int64 y) { s = Shape(x) y = Gather(s,one) }", {}, "--dim B=64"),
        ("(float[?,?] x) => (int64 y) { s = Shape(x) y = Gather(s,one) }", {}, "--input-shape 'x=?,64'"),
        (SCALED, {}, "--dim B=64"),
        (
            '(float[1,a] p, float[1,b] q, float[1,"a + b"] x) => (y, z, w) { y = Size(x) z = Size(p) w = Size(q) }',
            {},
            "--dim a=64 --dim b=64",
        ),
        ("() => (float[?] y) <int64[1] n = {100000}> { y = ConstantOfShape(n) }", {}, "--max-growth 455KiB"),
        ("(float w) => (float y) <float w = {1}> { y = Neg(w) }", {}, "--freeze-initializers"),
        (f"(float[2] x, int64 turns) => (float[2] y) {{ {LOOP} }}", {"forbid_ops": ["Loop"]}, "--input-value turns=2"),
        (
            "(float[N,3] x, int64[2] at) => (float[N,2] y) { y = Gather<axis=1>(x,at) }",
            {"forbid_ops": ["Gather"]},
            "--input-value 'at=[2,2]'",
        ),
        (CALL, {}, "--dim N=64"),
    ],
)
def test_the_command_has_only_the_flags_that_help_and_removes_everything(text, options, flags):
    remedy = explained(text, **options).remedy
    assert (" ".join(remedy.flags), remedy.left_to_explain) == (flags, 0)
    assert main(shlex.split(remedy.command)[1:]) == 0
    assert ops(onnx.load("out.onnx")).total() == remedy.nodes_after
    assert ofn.fold_file("out.onnx", "again.onnx").explanations == []


def test_a_pin_that_does_nothing_is_not_named():
    report = explained(SCALED)
    assert [one.causes for one in report.explanations] == [[("named_dimension", "B")]]


def test_there_is_no_command_where_nothing_helps():
    report = explained("(float[N] x) => (int64[2] y) { n = NonZero(x) y = Shape(n) }")
    assert (report.remedy, len(report.explanations)) == (None, 1)


def test_the_command_never_pins_the_only_copy():
    report = explained("(float[A,B] x) => (int64[2] y) { y = Shape(x) }", "case.onnx", dims={"A": 3})
    assert report.remedy.command == "onnxfold case.onnx case.pinned.onnx --dim B=64"


def test_a_forbidden_node_that_cannot_be_lowered_says_why():
    report = explained('(float[N,N] x) => (float[N] y) { y = Einsum<equation="ii->i">(x) }', forbid_ops=["Einsum"])
    assert report.explain() == "1 Einsum node is forbidden, but it takes a diagonal (see 'y')"


@pytest.mark.parametrize(
    ("inputs", "first"),
    [
        ("int64[1,1] ids", "i = Identity(ids)"),
        ("int64[1] ids, float[1,99] state", "i = Unsqueeze(ids,i0)"),
        ("float[2] x", "f = Abs(x) i = Cast<to=7>(f)"),
    ],
)
def test_the_models_data_is_never_to_become_a_constant(inputs, first):
    text = f"({inputs}) => (float[] y) <float[3,2] e = {{1,2,3,4,5,6}}> {{ {first} h = Gather(e,i) y = Softmax(h) }}"
    report = explained(text, forbid_ops=["Gather"])
    assert ([one.cause for one in report.explanations], report.remedy) == (["data"], None)


@pytest.mark.parametrize("axes", ["batch,?", "batch,d{}"])
def test_one_name_is_found_among_many_inputs(axes):
    inputs = "".join(f", float[{axes.format(index)}] k{index}" for index in range(150))
    report = explained(f"(float[batch,4] x{inputs}) => (int64[2] y) {{ y = Shape(x) }}")
    assert report.remedy.flags == ["--dim batch=1"]


def test_a_limit_that_was_met_is_explained():
    onnx.save(model("(float[N,9] x) => (float[N,9] y) { a = Sin(x) b = Tan(a) y = Cos(b) }"), "case.onnx")
    report = ofn.fold_file("case.onnx", "out.onnx", max_growth=0)
    assert report.budget_ran_out
    assert "met its limit" in report.explain()
