import onnx
import pytest
from support import fold_with_report, model, normal

import onnxfold_native as ofn
from onnxfold_native.options import Settings
from onnxfold_native.verify import compare_models

ROUNDS = model("(float[N,30] x) => (float[N,30] y) { p = MatMul(x,w) y = Div(p,k) }", w=normal(30, 30), k=3.3)


def test_a_mismatch_writes_nothing(tmp_path):
    onnx.save(ROUNDS, tmp_path / "in.onnx")
    with pytest.raises(ofn.FoldError, match="differ from the original's: 'y' by") as caught:
        ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", verify=True, rtol=0, atol=0)
    assert (caught.value.kind, [path.name for path in tmp_path.iterdir()]) == ("mismatch", ["in.onnx"])
    assert 0 < caught.value.report.differences[0].max_absolute < 1e-5
    assert ofn.fold(ROUNDS, verify=True) == ofn.fold(ROUNDS)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("y = Neg(x)", "a = Abs(x) y = Neg(a)"),
        ("y = Neg(x)", "a = Neg(x) y = Slice(a,zero,one)"),
        ("y = Sqrt(x)", "a = Abs(x) y = Sqrt(a)"),
    ],
    ids=["wrong for one sign", "wrong for one size", "a number for NaN"],
)
def test_a_wrong_result_is_caught(right, wrong, tmp_path):
    before, after = (
        model(f"(float[N,9] x) => (float[?,9] y) {{ {body} }}", zero=[0], one=[1]) for body in (right, wrong)
    )
    for other, agrees in ((before, True), (after, False)):
        onnx.save(other, tmp_path / "other.onnx")
        assert [
            one.agrees for one in compare_models(before.SerializeToString(), str(tmp_path / "other.onnx"), Settings({}))
        ] == [agrees]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[9] x) => (float[9] y) { y = RandomNormalLike(x) }", "the original is random"),
        (
            "(float[N] x) => (float[7,11] y) <int64[2] s = {7,11}> { y = Reshape(x,s) }",
            "cannot run on generated inputs",
        ),
        ("(float x) => (float y) { y = custom.Op(x) }", "does not load the original"),
    ],
)
def test_what_cannot_be_verified_is_said_plainly(text, message):
    with pytest.raises(ofn.FoldError, match=message) as caught:
        ofn.fold(model(text), verify=True)
    assert caught.value.kind == "unverifiable"


def test_a_cut_model_and_sequences_can_be_verified():
    original = model(
        "(float[N] x) => (float[?] y) { a = Sin(x) b = Cos(a) s = SequenceConstruct(a,b) "
        "y = ConcatFromSequence<axis=0>(s) }"
    )
    _, report = fold_with_report(original, inputs=["a"], outputs=["s", "b"], verify=True)
    assert [(one.output, one.agrees) for one in report.differences] == [("s", True), ("b", True)]
