"""The user's own rewrites and definitions."""

import numpy as np
import onnx
import onnx.parser
import pytest
from support import assert_same, check, choice, fold_with_report, model, normal, ops, run, stored

import onnxfold_native as ofn

HEAD = '<domain: "custom", opset_import: ["": 18, "custom": 1]>'
SILU = "(a) => (b) { s = Sigmoid(a) b = Mul(a,s) }"
X = {"x": normal(2, 4)}


def function(text, name="find"):
    return onnx.parser.parse_function(f"{HEAD} {name} {text}")


def rule(find, put):
    return [(function(find), function(put, "put"))]


TO_PLUGIN = rule(SILU, "(a) => (b) { b = custom.Silu(a) }")
DEFINED = [function(SILU, "Silu")]


def sample(body, opset=18, results="float[] y"):
    constants = {"w": normal(4, 4), "bias": normal(4), "root": 1.4142135, "other": 1.5, "zero": 0}
    return model(f"(float[N,4] x) => ({results}) {{ {body} }}", opset, **constants)


@pytest.mark.parametrize("opset", [11, 18, 21])
def test_a_plugin_goes_in_and_comes_out_again(opset):
    original = sample("s = Sigmoid(x) m = Mul(s,x) y = Neg(m)", opset)
    fused, report = fold_with_report(original, rules=TO_PLUGIN, definitions=DEFINED, verify=True)
    assert [(node.domain, node.op_type) for node in fused.graph.node] == [("custom", "Silu"), ("", "Neg")]
    assert (report.rules["rules[0]"], len(fused.functions), fused.opset_import[1].domain) == ({"Mul": 1}, 0, "custom")
    spelled = ofn.fold(fused, definitions=DEFINED, forbid_ops=["custom.Silu"])
    assert_same(run(spelled, X), run(original, X), 0, 0)
    assert len(spelled.opset_import) == 1


@pytest.mark.parametrize(
    "body",
    [
        "s = Sigmoid(x) n = Neg(x) y = Mul(s,n)",
        "s = Sigmoid(x) m = Mul(s,x) y = Add(m,s)",
        "s = custom.Sigmoid(x) y = Mul(s,x)",
    ],
)
def test_what_only_looks_like_the_pattern_stays(body):
    assert ops(ofn.fold(sample(body), rules=TO_PLUGIN)) == ops(sample(body))


def test_a_rule_reaches_into_branches():
    branches = choice("s = Sigmoid(x) a = Mul(x,s)", "b = Neg(x)")
    original = model(f"(float[N,4] x, bool c) => (float[] y) {{ {branches} }}")
    assert ops(ofn.fold(original, rules=TO_PLUGIN, definitions=DEFINED, verify=True))["Silu"] == 1


def test_shapes_are_known_past_the_new_operator():
    original = sample("s = Sigmoid(x) m = Mul(s,x) t = Shape<start=1>(m) f = Cast<to=1>(t) y = Mul(m,f)")
    folded = ofn.fold(original, rules=TO_PLUGIN)
    assert (list(ops(folded)), stored(folded, "f")) == (["Silu", "Mul"], [4])


def test_constants_and_attributes_must_be_equal_or_are_passed_on():
    rules = rule(
        """<slope> (a) => (b) { c = Constant<value_float=1.41421>() d = Div(a,c) s = Softmax<axis=-1>(d)
        b = LeakyRelu<alpha:float=@slope>(s) }""",
        "<slope> (a) => (b) { b = custom.Soft<slope:float=@slope>(a) }",
    )

    def slopes(divisor, softmax, leaky):
        folded = ofn.fold(sample(f"d = Div(x,{divisor}) s = Softmax{softmax}(d) y = LeakyRelu{leaky}(s)"), rules=rules)
        return [round(node.attribute[0].f, 3) for node in folded.graph.node if node.op_type == "Soft"]

    assert (slopes("root", "", "<alpha=0.3>"), slopes("root", "<axis=-1>", "")) == ([0.3], [0.01])
    assert (slopes("other", "", ""), slopes("root", "<axis=0>", "")) == ([], [])


def test_several_results_and_outputs():
    rules = rule(
        "(a) => (b, sum) { sum = Add(a,a) p, q = Split<axis=1,num_outputs=2>(sum) b = Sub(q,p) }",
        "(a) => (b, sum) { sum = Sum(a,a) p, q = Split<axis=1,num_outputs=2>(sum) n = Neg(p) b = Sum(q,n) }",
    )
    text = "z = Add(x,x) p, q = Split<axis=1,num_outputs=2>(z) y = Sub({})"
    check(
        sample(text.format("q,p"), results="float[] y, float[] z"), "Sum Split Neg Sum", rules=rules, forbid_ops=["Sub"]
    )
    check(sample(text.format("p,q"), results="float[] y, float[] z"), "Add Split Sub", rules=rules)


def test_our_own_rules_neither_hide_a_pattern_nor_undo_a_rewrite():
    linear = "(a, w, c) => (b) { m = MatMul(a,w) b = Add(m,c) }"
    plugged = ofn.fold(
        sample("m = MatMul(x,w) y = Add(m,bias)"), rules=rule(linear, "(a, w, c) => (b) { b = custom.Fc(a,w,c) }")
    )
    original = sample("y = Gemm(x,w,bias)")
    apart = ofn.fold(original, rules=rule("(a, w, c) => (b) { b = Gemm(a,w,c) }", linear))
    assert (list(ops(plugged)), list(ops(apart))) == (["Fc"], ["MatMul", "Add"])
    assert_same(run(apart, X), run(original, X))


@pytest.mark.parametrize(
    ("put", "opset", "why"),
    [
        ("b = Cast<to=7>(a)", 18, "another type or shape"),
        ("b = Transpose(a)", 18, "another type or shape"),
        ("b = Mish(a)", 13, "the opset lacks"),
        ("b = Softmax(a)", 11, "the Softmax in 'put' is of opset 18"),
    ],
)
def test_a_rewrite_that_would_break_the_graph_is_left_and_reported(put, opset, why):
    original = model("(float[2,4] x) => (float[] y) { y = Relu(x) }", opset)
    folded, report = fold_with_report(original, rules=rule("(a) => (b) { b = Relu(a) }", f"(a) => (b) {{ {put} }}"))
    assert list(ops(folded)) == ["Relu"]
    assert report.skipped_rewrites[0].startswith("The rule 'find' was not applied at Relu 'y'")
    assert why in report.skipped_rewrites[0]


def test_the_check_finds_a_wrong_rule():
    with pytest.raises(ofn.FoldError) as caught:
        ofn.fold(
            sample("y = Relu(x)"), rules=rule("(a) => (b) { b = Relu(a) }", "(a) => (b) { b = Abs(a) }"), verify=True
        )
    assert caught.value.kind == "mismatch"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (rule("(a, c) => (b) { b = Add(a,c) }", "(a, c) => (b) { b = Add(c,a) }"), "it loops"),
        (rule("(a) => (b) { b = Relu(a) }", "(a) => (b) { r = Relu(a) b = Relu(r) }"), "it loops"),
        (rule("(a) => (b) { b = Relu(a) }", "(a, c) => (b) { b = Add(a,c) }"), "as many inputs"),
        (rule("(a, c) => (b) { b = Relu(a) }", "(a, c) => (b) { b = Add(a,c) }"), "does not depend on 'c'"),
        (rule("(a) => (b) { b = Relu(z) }", "(a) => (b) { b = Neg(a) }"), "nothing defines"),
        ([function(SILU)], "a pair of FunctionProtos"),
    ],
)
def test_mistakes_are_named(rules, message):
    with pytest.raises(ofn.OptionError, match=message):
        ofn.fold(sample("a = Add(x,bias) y = Relu(a)"), rules=rules)


def test_a_long_chain_is_no_loop():
    chain = " ".join(f"v{n + 1} = Relu(v{n})" for n in range(1000))
    original = model(f"(float[N,4] v0) => (float[] v1000) {{ {chain} }}")
    twice = rule("(a) => (b) { r = Relu(a) b = Relu(r) }", "(a) => (b) { b = Relu(a) }")
    check(original, "Relu", rules=twice, passes=[])


def test_a_definition_gives_shapes_and_folds_constants():
    original = sample(
        "k = custom.Silu(bias) s = custom.Silu(x) t = Shape<start=1>(s) f = Cast<to=1>(t) a = Mul(k,f) y = Mul(s,a)"
    )
    folded = ofn.fold(original, definitions=DEFINED, verify=True)
    bias = normal(4)
    assert list(ops(folded)) == ["Silu", "Mul"]
    assert_same(stored(folded, "a"), 4 * bias / (1 + np.exp(-bias)))
    assert ofn.inspect(original, DEFINED).tensors["s"] == ("s", "float32", ("N", 4))


def test_a_definition_may_use_another_and_serve_as_a_lowering():
    definitions = [*DEFINED, function("(a) => (b) { s = custom.Silu(a) b = custom.Silu(s) }", "Twice")]
    spelled = ofn.fold(sample("y = custom.Twice(x)"), definitions=definitions, forbid_ops=["custom.*"])
    assert_same(run(spelled, X), run(sample("s = Sigmoid(x) m = Mul(x,s) t = Sigmoid(m) y = Mul(m,t)"), X))
    nearly_erf = onnx.parser.parse_function('<domain: "", opset_import: ["": 18]> Erf (a) => (b) { b = Tanh(a) }')
    assert_same(run(ofn.fold(sample("y = Erf(x)"), definitions=nearly_erf, forbid_ops=["Erf"]), X), [np.tanh(X["x"])])
    with pytest.raises(ofn.FoldError, match="recursive"):
        ofn.fold(sample("y = Relu(x)"), definitions=function("(a) => (b) { b = custom.Own(a) }", "Own"))


def test_a_converters_profile_leaves_the_users_plugin():
    folded = ofn.fold(sample("s = Sigmoid(x) y = Mul(s,x)"), rules=TO_PLUGIN, definitions=DEFINED, consumer="tensorrt")
    assert list(ops(folded)) == ["Silu"]


def test_they_are_read_from_files_as_people_save_them(tmp_path):
    path = tmp_path / "silu.txt"
    text = f"# Our plugin\r\n{HEAD}\r\nfind {SILU}\r\n{HEAD}\r\nput (a) => (b) {{ b = custom.Silu(a) }}\r\n"
    path.write_bytes(text.encode("utf-8-sig"))
    assert list(ops(ofn.fold(sample("s = Sigmoid(x) y = Mul(s,x)"), rules=path))) == ["Silu"]
    for contents, message in [
        (f"{HEAD} find {SILU}", "lacks the function"),
        ("\n\nfind (", "line: 3"),
        ("", "no function"),
    ]:
        path.write_text(contents)
        with pytest.raises(ofn.OptionError, match=message):
            ofn.fold(sample("y = Relu(x)"), rules=[path])
