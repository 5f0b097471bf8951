"""fold_shapes, and what is believed of declared shapes."""

import numpy as np
import onnx
import pytest
from support import INDICES, annotation, check, check_unchanged, dims, model, normal, ops, run, stored

import onnxfold_native as ofn


def target_of(folded):
    return stored(folded, next(node for node in folded.graph.node if node.op_type == "Reshape").input[1]).tolist()


def reshaping(entries, rank, opset=18):
    text = f"""(float[B,S,8] x) => (float[{",".join("?" * rank)}] y)
        {{ r = Relu(x) s = Shape(r) b = Gather(s,i0) n = Gather(s,i1) bn = Mul(b,n) t = Concat<axis=0>({entries})
        y = Reshape(r,t) }}"""
    return model(text, opset=opset, **INDICES, four=[4], eight=[8], rest=[-1])


@pytest.mark.parametrize(
    ("entries", "target"),
    [
        ("b,n,i2,four", [0, 0, 2, 4]),
        ("b,n,rest,four", [0, 0, 2, 4]),
        ("bn,eight", [-1, 8]),
        ("b,rest,four", [0, -1, 4]),
    ],
)
def test_a_reshape_target_becomes_a_constant(entries, target):
    assert target_of(check(reshaping(entries, len(target)), "Relu Reshape")) == target


def test_minus_one_is_not_used_beside_a_size_that_may_be_zero():
    text = """(float[B,S,8] x) => (float[?,?,?] y)
        { s = Shape(x) b = Gather(s,i0) n = Gather(s,i1) m = Mul(n,i2) t = Concat<axis=0>(b,m,four)
        y = Reshape(x,t) }"""
    folded = check(model(text, **INDICES, four=[4]), feeds=[{"x": normal(0, 3, 8)}, {"x": normal(2, 3, 8)}])
    assert "Concat" in ops(folded)


def test_a_computed_zero_may_copy_a_size():
    text = """(float[2,3] x, float[N] z) => (int64[2] y) { n = Shape(z) t = Concat<axis=0>(n,rest)
        r = Reshape(x,t) y = Shape(r) }"""
    check(model(text, rest=[-1]), feeds=[{"x": normal(2, 3), "z": normal(size)} for size in (0, 1, 3)])


def test_a_size_is_read_once_where_it_first_appears():
    text = """(float[B,S] x) => (int64[?] y) { a = Relu(x) b = Transpose(a) s = Shape(a) t = Shape(b)
        m = Gather(s,one) n = Gather(t,zero) p = Range(zero,m,one) q = Range(zero,n,one) y = Add(p,q) }"""
    assert check(model(text, **INDICES), "Shape Gather Range Add").graph.node[0].input == ["x"]


def test_pytorchs_expand_idiom_collapses():
    text = """(float[B,S] x, float[1,S] m) => (float[?,?] y) { s = Shape(x) b = Gather(s,i0) c = Concat<axis=0>(b,keep)
        o = ConstantOfShape<value = int64[1] {1}>(i2) k = Mul(o,keep) e = Equal(c,k) t = Where(e,o,c)
        y = Expand(m,t) }"""
    check(model(text, **INDICES, keep=[-1]), "Shape Concat Expand")


def test_pytorchs_pad_amounts_collapse():
    text = """(float[B,S] x) => (float[?,?] y) { s = Shape(x) n = Gather(s,i1) g = Concat<axis=0>(n,i1)
        l = Shape(g) d = Sub(four,l)
        z = ConstantOfShape<value = int64[1] {0}>(d) c = Concat<axis=0>(g,z) r = Reshape(c,pairs)
        v = Slice(r,back,front,i0,back)
        t = Transpose(v) f = Reshape(t,back) p = Cast<to=7>(f) y = Pad(x,p) }"""
    check(model(text, **INDICES, four=[4], pairs=[-1, 2], back=[-1], front=[-(2**63)]), "Shape Concat Pad")


def test_an_expand_target_and_slice_bounds_become_constants():
    text = "(float[N,1] x) => (float[?,?] y) { n = Shape<end=1>(x) t = Concat<axis=0>(n,i2) y = Expand(x,t) }"
    check(model(text, **INDICES), "Expand")
    check(model("(float[N] x) => (float[?] y) { n = Shape(x) y = Slice(x,i1,n) }", **INDICES), "Slice")


def test_a_bound_that_may_go_negative_stays_computed():
    text = "(float[N] x) => (float[?] y) { n = Shape(x) e = Sub(n,three) y = Slice(x,i0,e) }"
    check_unchanged(model(text, **INDICES, three=[3]), [{"x": normal(size)} for size in range(5)])


@pytest.mark.parametrize("declared", ["?", '"?"', "-1", '""', "N"])
def test_each_axis_is_its_own(declared):
    text = f"(float[{declared}] a, float[{declared}] b) => (bool[1] y) {{ s = Shape(a) t = Shape(b) y = Equal(s,t) }}"
    check_unchanged(model(text), [{"a": normal(1), "b": normal(size)} for size in (1, 2)])


def test_sizes_are_not_followed_through_a_type_that_may_wrap():
    text = "(float[N] x) => (int64[1] y) { s = Shape(x) b = Cast<to=3>(s) y = Cast<to=7>(b) }"
    check_unchanged(model(text), [{"x": normal(300)}])


def test_a_pool_may_overhang_its_input():
    text = """(float[1,1,N] x) => (bool[1] y) { p = MaxPool<kernel_shape=[2],strides=[2]>(x) s = Shape<start=2>(p)
        n = Shape<start=2>(x) h = Div(n,i2) y = Equal(s,h) }"""
    check(model(text, **INDICES), feeds=[{"x": normal(1, 1, size)} for size in (1, 2, 5)])


def test_arithmetic_on_data_may_overflow():
    text = "(int64 n) => (bool y) { m = Add(n,one) y = Greater(m,n) }"
    check_unchanged(model(text, **INDICES), [{"n": 2**63 - 1}, {"n": 0}])


def test_a_stale_annotation_is_replaced():
    folded = check(
        "(float[N,4] x) => (float[1,?] y, int64[2] s) <float[1,4] r> { r = Relu(x) s = Shape(r) y = Neg(r) }"
    )
    assert dims(annotation(folded, "r")) == dims(annotation(folded, "y")) == ["N", 4]


def test_a_stale_size_is_corrected_without_infer_types_too():
    text = "(float[N,4] x) => (float[1,4] y) <float[1,4] r> { i = Identity(x) r = Relu(i) y = Neg(r) }"
    folded = check(text, passes=["simplify"])
    assert dims(annotation(folded, "r")) == dims(annotation(folded, "y")) == ["N", 4]


# With a Loop that may never run, old declarations are otherwise kept.
ROWS = """rows = Loop(trips,"") <body = g (int64 n, bool go) => (bool on, float[?] row)
    { on = Identity(go) row = Neg(x) }>"""


@pytest.mark.parametrize("rows", ["rows = Unsqueeze(x,front)", ROWS])
@pytest.mark.parametrize("options", [{}, {"passes": ["simplify"]}, {"passes": ["fold_if"]}])
def test_a_name_that_inference_gave_to_all_items_of_a_sequence_goes(rows, options):
    text = """(float[N] x, int64[2] parts, int64 trips) => (float[?] y, float[?,?] rows)
        <int64 zero = {0}, int64 one = {1}, int64[1] front = {0}> { i = Identity(x) unread = Sin(x)
        s = SplitToSequence(i,parts) a = SequenceAt(s,zero) b = SequenceAt(s,one) y = Concat<axis=0>(b,a) ROWS }"""
    original = onnx.shape_inference.infer_shapes(model(text.replace("ROWS", rows)))
    assert dims(annotation(original, "a")) == dims(annotation(original, "b")) == ["unk__0"]
    folded = check(original, None, [{"x": normal(5), "parts": [2, 3], "trips": 2}], **options)
    assert dims(annotation(folded, "a")) == dims(annotation(folded, "b")) == [None]
    assert "unk__" not in str(folded.graph.value_info)


def test_dropping_dead_code_alone_corrects_the_declarations():
    text = "(float[N] x) => (float[?] y) <float[N] c> { unread = Sin(x) c = Concat<axis=0>(x,x) y = Neg(c) }"
    assert dims(annotation(check(text, passes=["fold_if"]), "c")) == [None]


def test_a_slice_of_opset_10_is_named_even_if_its_annotation_has_no_shape():
    text = "(float[N] x) => (float[?] y) <float[] s> { i = Identity(x) s = Slice(i,one,two) y = Neg(s) }"
    assert dims(annotation(check(model(text, 10, one=[1], two=[2]), passes=["simplify"]), "s")) == ["s_size_0"]


@pytest.mark.parametrize("call", ["local.F(b)", "HardSwish(b)"])
def test_a_shared_name_that_enters_a_function_is_taken_from_the_other_side(call):
    text = """(float[N] a, float[N] b) => (float[?] y, float[?] z)
        { y = CALL i = Identity(a) m = Mul(i,i) z = Neg(m) }
        <domain: "local", opset_import: ["": 18]> F (v) => (o) { n = Neg(v) o = Abs(n) }"""
    folded = check(text.replace("CALL", call), None, [{"a": normal(2), "b": normal(2)}])
    assert dims(annotation(folded, "m"))[0].startswith("unk__")
    a, b = normal(2), np.arange(4, 9, dtype=np.float32)
    assert [one.tolist() for one in run(folded, {"a": a, "b": b})] == [b.tolist(), (-a * a).tolist()]


def test_a_false_name_stays_on_its_output_and_goes_no_further():
    text = """(float[N] x) => (float[N] c, float[?] y, float[?] z)
        { i = Identity(x) a = Sin(i) z = Cos(a) c = Concat<axis=0>(x,x) n = Neg(c) y = Abs(n) }"""
    folded = check(text)
    assert [dims(annotation(folded, name)) for name in "cn"] == [["N"], ["unk__0"]]


def test_derived_dimensions_are_written_without_a_name():
    folded = check("(float[N,4] x) => (float[twice,4] y) { c = Concat<axis=0>(x,x) y = Neg(c) }")
    assert (dims(annotation(folded, "c")), dims(annotation(folded, "y"))) == ([None, 4], ["twice", 4])


def test_of_an_unknown_operator_only_the_element_type_is_believed():
    text = (
        "(float[2,3] x) => (int64[2] s, int64 rank) <float[2,3] c> { c = custom.Blur(x) s = Shape(c) rank = Size(s) }"
    )
    folded = ofn.fold(model(text))
    assert (ops(folded), dims(annotation(folded, "c"))) == ({"Blur": 1, "Shape": 1, "Size": 1}, [2, 3])


def test_a_stale_rank_on_a_machine_learning_operator_is_corrected():
    text = """(float[N,2] x) => (float[N] y) <float[N] p>
        { p = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0], intercepts=[0.0], targets=1>(x) y = Reshape(p,k) }"""
    assert dims(annotation(check_unchanged(model(text, k=[-1])), "p")) == ["N", 1]


def test_layer_normalization_before_opset_17_has_the_type_of_its_scale():
    text = "(float16[1,2] x) => (float[1,2] y) { n = LayerNormalization(x,s) y = Cast<to=1>(n) }"
    check(model(text, 16, s=[1.0, 2.0]), "LayerNormalization")


DYNAMIC = model(
    """(float[B,S,8] "x:0", float[B,S] mask, int64 rate) => (float[?,?] y, float[?,?] z)
    { s = Shape("x:0") b = Gather(s,i0) t = Concat<axis=0>(b,rest) y = Reshape("x:0",t) r = Cast<to=1>(rate)
    z = Mul(mask,r) }""",
    **INDICES,
    rest=[-1],
)


@pytest.mark.parametrize(
    "pins",
    [
        {"input_shapes": {"x:0": [2, 3, 8]}},
        {"dims": {"B": 2, "S": 3}},
        {"dims": {"B": 2}, "input_shapes": {"mask": [None, 3]}},
    ],
)
def test_a_pinned_model_has_literal_targets_and_concrete_shapes(pins):
    folded = check(DYNAMIC, feeds=[{"x:0": normal(2, 3, 8), "mask": normal(2, 3), "rate": 2}])
    pinned = ofn.fold(DYNAMIC, **pins)
    assert (target_of(folded), target_of(pinned)) == ([0, -1], [2, 24])
    assert [dims(info) for info in [*pinned.graph.input, *pinned.graph.output]] == [
        [2, 3, 8],
        [2, 3],
        [],
        [2, 24],
        [2, 3],
    ]


@pytest.mark.parametrize("value", [16000, 16000.0, np.int32(16000), np.array(16000)])
def test_an_input_value_becomes_a_constant(value):
    pinned = ofn.fold(DYNAMIC, input_values={"rate": value})
    assert [info.name for info in pinned.graph.input] == ["x:0", "mask"]
    assert stored(pinned, "r") == np.float32(16000)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"input_shapes": {"x": [1]}}, "no input 'x'; the model has 'x:0', 'mask', 'rate'"),
        ({"dims": {"batch": 1}}, "no dimension 'batch'; the model has 'B', 'S'"),
        ({"input_shapes": {"mask": [1]}}, "mask: its rank is 2, got 1"),
        ({"input_shapes": {"x:0": [1, 1, 0]}}, "x:0: axis 2 is 8, got 0"),
        ({"dims": {"B": 1}, "input_shapes": {"mask": [2, 2]}}, "mask: axis 0 is 1, got 2"),
        ({"dims": {"B": -1}}, "cannot be -1"),
        ({"input_values": {"rate": 0.5}}, "does not fit its type, int64"),
        ({"input_values": {"rate": "fast"}}, "does not fit its type"),
        ({"input_values": {"rate": [1, 2]}}, "its rank is 0, got 1"),
        ({"input_values": {"mask": [[1], [1, 2]]}}, "rows of one length"),
        ({"passes": ["folding"]}, "no pass 'folding'; choose from constant_fold"),
    ],
)
def test_a_wrong_option_is_refused(pins, message):
    with pytest.raises(ofn.OptionError, match=message):
        ofn.fold(DYNAMIC, **pins)
