"""`opset` and `ir_version` go down, and keep the answers."""

import re

import numpy as np
import onnx
import pytest
from passes.test_lowered_forms import assert_agrees, runnable
from support import check, choice, fold_as_promised, model, normal, ops, run, session
from support.draw import Draw
from support.long_run import how_many
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn

pytestmark = needs_current_onnx

IMAGE = "(float[N,2,H,4] x) => (float[?,?,?,?] y)"
FEEDS = [{"x": 3 * normal(*shape)} for shape in ((2, 2, 3, 4), (1, 2, 5, 4))]
CONSTANTS = {
    "none": np.int64([]), "two": [2], "last": [3, 2], "pads": [1, 0, 2, 1], "wide": [0, 0, 4, 1, 0, 0, 1, 2],
    "by": [2.0, 1.5],
    "size": [5, 7], "k": normal(4), "three": 3, "less": -1, "grid": normal(1, 2, 2, 2), "half": 0.5, "no": False,
}  # fmt: skip
NEW_FORMS = [
    *(f"y = {op_type}<axis={axis}>(x)" for op_type in ("Softmax", "LogSoftmax") for axis in (0, 2, -1)),
    *(f"y = {op_type}<noop_with_empty_axes=1>(x,none)" for op_type in ("ReduceSum", "ReduceL1")),
    "p = ReduceMean(x,last) q = Squeeze(p,two) r = Unsqueeze(q,two) y = ReduceSum(r,none)",
    "p, y = Split<axis=2,num_outputs=2>(x)",
    "s = Shape<start=2,end=3>(x) r = Sub(s,two) sizes = Concat<axis=0>(r,two) y, q = Split<axis=2>(x,sizes)",
    "y = Pad(x,pads,,last)",
    'y = Pad<mode="wrap">(x,wide)',
    'y = Resize<axes=[3,2],mode="linear">(x,,by)',
    "y = Resize<axes=[2,3]>(x,,,size)",
    "i = Cast<to=6>(x) l = CastLike(less,i) c = Clip(i,l) r = Relu(c) m = Min(r,i) y = Cast<to=1>(m)",
    "y = Pow(x,three)",
    "c = GreaterOrEqual(x,half) m = ReduceMax(c,two) y = CastLike(m,x)",
    "p = Gelu(x) q = HardSwish(p) r = Mish(q) y = LayerNormalization(r,k,k)",
    "p = RMSNormalization(x,k) y = Attention<is_causal=1>(p,x,x)",
    "p = Trilu(x,less) y = Dropout(p,half,no)",
    'p = Einsum<equation="nchw,w->nchw">(x,k) y = Celu(p)',
    "y = AveragePool<kernel_shape=[2,2],dilations=[1,1]>(x)",
    "c = Constant<value_float=2.0>() y = Mul(x,c)",
]


@pytest.mark.parametrize("body", NEW_FORMS)
def test_a_new_form_keeps_its_answers_at_every_lower_opset(body):
    original = model(f"{IMAGE} {{ {body} }}", 24, 12, **CONSTANTS)
    for lower in range(11, 24):
        folded = check(original, None, FEEDS, rtol=1e-4, opset=lower, passes=[] if lower % 3 == 0 else None)
        onnx.checker.check_model(folded, full_check=True)
        assert folded.ir_version == onnx.helper.find_min_ir_version_for(folded.opset_import)


def test_a_size_of_0_stays_a_size():
    text = """(float[B,S,4] x) => (float[B,S,4] y) {
        s = Shape(x) rows = Reshape(x,flat) n = Softmax(rows) y = Reshape<allowzero=1>(n,s) }"""
    feeds = [{"x": normal(*shape)} for shape in ((2, 3, 4), (2, 0, 4), (0, 3, 4), (0, 0, 4))]
    check(model(text, flat=[-1, 4]), None, feeds, opset=13)
    check(model(text.replace("B", "2"), flat=[-1, 4]), "Reshape Softmax Reshape", feeds[:2], opset=13)


def test_subgraphs_follow_and_functions_are_inlined():
    text = f"""(float[N,4] x,
        bool c) => (float[N,?] y) {{ {choice("a = local.F<keep=0>(x)", "b = Gelu(x)", kind="float[?,?]")} }}
        <domain: "local", opset_import: ["": 20]> F <keep> (p) => (q) {{
            axes = Constant<value_ints=[1]>() g = Gelu(p) q = ReduceMax<noop_with_empty_axes: int = @keep>(g,axes) }}"""
    folded = check(model(text, 20), opset=13)
    assert (folded.ir_version, list(folded.functions), [one.domain for one in folded.opset_import]) == (7, [], [""])


def test_a_node_keeps_its_name():
    original = model(f"{IMAGE} {{ [total] y = ReduceMean(x,two) }}", two=[2])
    assert [node.name for node in check(original, "ReduceMean", opset=17).graph.node] == ["total"]


@pytest.mark.parametrize(
    ("inputs", "body", "why", "lowest"),
    [
        (", int64[1] axes", "[it] y = ReduceMean(x,axes)", "its axes are computed", 18),
        (", int64[1] axes", "s = ReduceSum(x,axes) [it] y = ReduceMean(s,axes)", "its axes are computed", 18),
        (", int4[2] q", "[it] w = DequantizeLinear(q,half) y = ReduceSum(w)", "types", 21),
        ("", '[it] y = Resize<mode="linear",antialias=1,axes=[2,3]>(x,,by)', "antialias", 18),
        ("", "i = Cast<to=6>(x) [it] j = BitwiseNot(i) y = Cast<to=1>(j)", "lacks it", 18),
        ("", "[it] i = ArgMax<select_last_index=1>(x) y = Cast<to=1>(i)", "select_last_index", 12),
    ],
)
def test_what_cannot_follow_is_refused_with_the_lowest_opset_that_would_do(inputs, body, why, lowest):
    original = model(f"(float[N,2,H,4] x{inputs}) => (float[] y) {{ {body} }}", 23, 11, **CONSTANTS)
    with pytest.raises(
        ofn.FoldError, match=f"'it' cannot go from opset 23 to 11: .*{why}.* would do is {lowest}$"
    ) as caught:
        ofn.fold(original, opset=11)
    assert caught.value.kind == "opset"
    session(ofn.fold(original, opset=lowest))


def test_the_ir_version_goes_alone():
    original = model(f"{IMAGE} {{ y = Relu(x) }}", 17, 10)
    for version in (6, 8, 11):
        folded = check(original, "Relu", ir_version=version)
        assert (folded.ir_version, folded.opset_import[0].version) == (version, 17)
    assert ofn.fold(original, opset=13, ir_version=9).ir_version == 9


def test_an_ir_version_takes_no_newer_type_or_function():
    with pytest.raises(ofn.FoldError, match=r"DequantizeLinear 'it' has a type .* would do is 10"):
        ofn.fold(model("(int4[2] q) => (float[2] y) { [it] y = DequantizeLinear(q,s) }", 21, 10, s=0.5), ir_version=9)
    text = """(float[2] x) => (float[2] y) { y = local.F(x) } <domain: "local", opset_import: ["": 18]>
        F (p) => (q) { q = Sin(p) }"""
    assert [
        len(check(model(text), "Sin" if version == 7 else None, ir_version=version).functions) for version in (7, 8)
    ] == [0, 1]


def test_external_weights_are_not_read(tmp_path):
    original = model("(float[N,64] x) => (float[N,64] y) { p = MatMul(x,w) y = Gelu(p) }", 20, w=normal(64, 64))
    wanted = run(original, feed := {"x": normal(2, 64)})
    onnx.save(original, tmp_path / "m.onnx", save_as_external_data=True)
    lowered = ofn.fold(onnx.load(tmp_path / "m.onnx", load_external_data=False), opset=13)
    (tmp_path / "lowered.onnx").write_bytes(lowered.SerializeToString())
    np.testing.assert_allclose(run(tmp_path / "lowered.onnx", feed), wanted, atol=1e-5)


def test_the_specifications_cases_keep_their_answers(specification_cases):
    compared, step = 0, how_many(3, 1)
    for seed, (case, original, feed) in list(enumerate(runnable(specification_cases)))[::step]:
        opset = next((one.version for one in original.opset_import if not one.domain), 0)
        if "einsum" in case.name and "bfloat16" in case.name:
            continue  # the opset that its products would need has an Einsum too, but for other types
        for lower in {11, Draw(seed).int(11, max(11, min(opset - 1, 26)))} if opset > 11 else ():
            try:
                try:
                    folded, _ = fold_as_promised(original, opset=lower)
                except ofn.FoldError as refusal:
                    lower = int(re.search(r"would do is (\d+)$", refusal.cause)[1])
                    folded, _ = fold_as_promised(original, opset=lower)
                try:
                    session(original).run(None, feed)
                    is_comparable = session(folded) if lower < 22 else False
                except Exception as error:  # ONNX Runtime lacks the operator for that type, at one of the opsets
                    assert not re.search("INVALID_GRAPH", str(error)) or ops(folded) == ops(original)
                    continue
                if is_comparable and all(one is not None for one in case.data_sets[0][1]):
                    assert_agrees(case, folded, feed)
                    compared += 1
            except Exception as error:
                add_note(error, f"{case.name} at opset {lower}")
                raise
    assert compared > 1200 / step


def test_a_pool_whose_padding_may_be_negative_keeps_the_kernel_that_takes_it():
    text = (
        '(float[1,2,{}] x) => (float[] y) {{ y = AveragePool<auto_pad="SAME_UPPER",kernel_shape=[1],strides=[3]>(x) }}'
    )
    check(model(text.format(4), 19), "AveragePool", opset=17)
    with pytest.raises(ofn.FoldError, match="padding may be negative"):
        ofn.fold(model(text.format("L"), 19), opset=17)
