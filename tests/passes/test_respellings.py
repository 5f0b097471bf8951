"""Each form that a converter may refuse becomes one that it takes, with the same answers."""

import numpy as np
import pytest
from support import assert_same, check, check_unchanged, fold_with_report, model, normal, run
from support.systems import needs_current_onnx

import onnxfold_native as ofn

pytestmark = needs_current_onnx

CONSTANTS = {
    **{f"i{n}": [n] for n in range(8)},
    "two": 2,
    "half": 0.5,
    "quarter": 0.25,
    "zero8": np.int8(0),
    "row": normal(6),
    "positive": 1 + normal(4) ** 2,
    "channels": normal(4),
    "matrix": normal(6, 6),
    "kernel": normal(4, 2, 3),
    "gates": normal(1, 8, 6),
    "state": normal(1, 8, 2),
    "open": [0, -1, 2],
    "rows": [8, 6],
    "twice": [1.0, 1.0, 2.0],
    "pair": [2, 1],
    "crop": [0, -1, 2, 0, 1, -2],
    "border": [0, 2, 3, 0, 1, 2],
}
# The clause, a body that breaks it, and the operators that are left.
CASES = [
    ("Slice if input4 is absent", "y = Slice(x,i1,i2)", "Slice"),
    ("Split if input1 is absent", "a, b, y = Split<axis=2,num_outputs=3>(x)", "Split"),
    ("LayerNormalization if input2 is absent", "y = LayerNormalization(x,row)", "LayerNormalization"),
    (
        "QuantizeLinear DequantizeLinear if input2 is absent",
        "q = QuantizeLinear(x,half) y = DequantizeLinear(q,half)",
        "QuantizeLinear DequantizeLinear",
    ),
    ("LSTM if output2 is absent", "y = LSTM<hidden_size=2>(x,gates,state)", "LSTM"),
    ("Pad if input3 is not absent", "y = Pad(x,pair,half,i2)", "Pad"),
    ("Pad if input1.value under 0", "y = Pad(x,crop,half)", "Slice Pad"),
    *(
        (f"Pad if mode is {mode}", f'y = Pad<mode="{mode}">(x,border)', "Gather Gather Concat " * 2)
        for mode in ("edge", "reflect", "wrap")
    ),
    ("Resize if coordinate_transformation_mode is half_pixel", "y = Resize(x,,twice)", "Resize"),
    ("Resize if input0.rank is 3", 'y = Resize<mode="linear">(x,,twice)', "Unsqueeze Resize Squeeze"),
    (
        "Conv if input0.rank is 3",
        "y = Conv<group=2,pads=[2,1],strides=[2],dilations=[2]>(x,kernel)",
        "Unsqueeze Conv Squeeze",
    ),
    (
        "ConvTranspose if input0.rank is 3",
        "y = ConvTranspose<strides=[2],output_padding=[1]>(x,kernel)",
        "Unsqueeze ConvTranspose Squeeze",
    ),
    ("Pow if input1.type is int64", "y = Pow(x,two)", "Pow"),
    ("Max if input2 is not absent", "n = Neg(x) y = Max(x,n,row)", "Neg Max Max"),
    ("MatMul if input.rank is 1", "y = MatMul(x,row)", "MatMul Squeeze"),
    (
        "Cast if input0.type is float32 and input0.source is not Floor",
        "i = Cast<to=7>(x) n = Neg(i) y = Cast<to=1>(n)",
        "Abs Floor Sign Mul Floor Cast Neg Cast",
    ),
    ("Cast if output0.type is bool", "r = Relu(x) b = Cast<to=9>(r) y = Where(b,x,half)", "Relu Equal Where"),
    ("Reshape if input1.value under 1", "y = Reshape(x,open)", "Reshape"),
    (
        "AveragePool if ceil_mode is 1",
        "y = AveragePool<kernel_shape=[4],strides=[4],ceil_mode=1,count_include_pad=1>(x)",
        "AveragePool",
    ),
    ("Slice if input3.value is 1", "a = Slice(x,i0,i2,i1) b = Slice(x,i2,i4,i1) y = Sub(a,b)", "Split Sub"),
    ("Slice if input4.value over 1", "y = Slice(x,i1,i6,i2,i2)", "Reshape Slice Squeeze"),
    ("Slice Split if input0.rank is 3", "a, b = Split<axis=1,num_outputs=2>(x) y = Sub(a,b)", "Gather Gather Sub"),
    (
        "Split if input0.source is Add",
        "p = MatMul(x,matrix) s = Add(row,p) a, b = Split<axis=-1,num_outputs=2>(s) y = Mul(a,b)",
        "MatMul Add MatMul Add Mul",
    ),
    (
        "Split if input0.source is Gemm",
        "r = Reshape(x,rows) p = Gemm<transB=1>(r,matrix,row) a, b = Split<axis=1,num_outputs=2>(p) y = Mul(a,b)",
        "Reshape Gemm Gemm Mul",
    ),
    (
        "AveragePool if count_include_pad is 1",
        "y = AveragePool<kernel_shape=[4],strides=[3],ceil_mode=1,count_include_pad=1>(x)",
        "AveragePool",
    ),
    (
        "Softmax if input0.source is MatMul",
        "t = Transpose<perm=[0,2,1]>(x) p = MatMul(t,x) y = Softmax(p)",
        "Transpose Mul MatMul Mul Softmax",
    ),
    ("Mul if input1.input.source is Erf", "e = Erf(x) h = Mul(half,e) y = Mul(x,h)", "Erf Mul Mul"),
    (
        "Gemm",
        "r = Reshape(x,rows) y = Gemm<alpha=0.5,beta=2.0,transA=1>(r,r,row)",
        "Reshape Transpose MatMul Mul Add",
    ),
    ("Mean", "n = Tanh(x) y = Mean(x,n,row)", "Tanh Add Add Mul"),
    ("ReduceSum", "y = ReduceSum<keepdims=0>(x,i2)", "ReduceMean Mul"),
    ("HardSigmoid", "y = HardSigmoid<alpha=0.3>(x)", "Mul Add Clip"),
    ("BatchNormalization", "y = BatchNormalization(x,channels,positive,channels,positive)", "Sub Mul Add"),
]


def sample(body):
    return model(f"(float[2,4,6] x) => (float[] y) {{ {body} }}", opset=19, **CONSTANTS)


@pytest.mark.parametrize(("clause", "body", "left"), CASES, ids=[clause for clause, _, _ in CASES])
def test_the_clause_is_met(profile, clause, body, left):
    consumer, original = profile(f"refuses {clause}"), sample(body)
    assert ofn.check(original, consumer).refusals != []
    assert ofn.check(check(original, left, consumer=consumer), consumer).refusals == []


def test_a_slice_loses_its_step_at_every_length(profile):
    consumer = profile("refuses Slice if input4.value over 1\nrefuses Gather")
    for length, start, step in np.ndindex(8, 4, 3):
        bounds = {"start": [start], "end": [length - start % 2], "axes": [1], "step": [step + 2]}
        original = model(f"(float[2,{length}] x) => (float[] y) {{ y = Slice(x,start,end,axes,step) }}", **bounds)
        folded, report = fold_with_report(original, consumer=consumer)
        assert report.refusals == []
        assert_same(run(folded, {"x": normal(2, length)}), run(original, {"x": normal(2, length)}))


@pytest.mark.parametrize(
    ("clause", "body"),
    [
        ("ReduceSum", "s = ReduceSum(x,i2) y = Floor(s)"),
        ("Pad if mode is reflect", 'y = Pad<mode="reflect">(x,crop)'),
        ("Resize if coordinate_transformation_mode is half_pixel", 'y = Resize<nearest_mode="floor">(x,,twice)'),
    ],
)
def test_what_has_no_exact_spelling_stays(profile, clause, body):
    consumer = profile(f"refuses {clause}")
    assert len(ofn.check(check_unchanged(sample(body), consumer=consumer), consumer).refusals) == 1


def test_defaults_are_written_and_left_out(profile):
    original = sample(
        """c = Conv<group=2,dilations=[1]>(x,kernel) g = Gather<axis=0>(c,i1) h = Gather<axis=1>(g,pair)
        t = Transpose(h) y = LeakyRelu(t)"""
    )
    consumer = profile(
        "needs strides pads auto_pad on Conv\nomits dilations group on Conv\nomits axis on Gather\n"
        "needs perm on Transpose\nneeds alpha on LeakyRelu"
    )
    folded = check(original, "Conv Gather Gather Transpose LeakyRelu", consumer=consumer)
    assert [sorted(one.name for one in node.attribute) for node in folded.graph.node] == [
        ["auto_pad", "group", "kernel_shape", "pads", "strides"],
        [],
        ["axis"],
        ["perm"],
        ["alpha"],
    ]


def test_a_scale_between_the_scores_and_their_softmax_changes_no_digit(profile):
    original = sample("q = Mul(x,row) t = Transpose<perm=[0,2,1]>(q) p = MatMul(t,x) y = Softmax(p)")
    check(original, rtol=0, atol=0, consumer=profile("refuses Softmax if input0.source is MatMul"))


def test_a_dilated_pool_with_automatic_padding_goes_on_rounding_up(profile):
    pool = 'AveragePool<auto_pad="SAME_LOWER",ceil_mode=1,dilations=[2],kernel_shape=[2],strides=[3]>'
    original = model(f"(float[1,2,L] x) => (float[] y) {{ y = {pool}(x) }}", 19)
    feeds = [{"x": normal(1, 2, length)} for length in range(4, 10)]
    check(original, "AveragePool", feeds, consumer=profile("refuses AveragePool if ceil_mode is 1"))
