"""Aiming at a converter: what the profile decides, what the user does, and what is reported."""

import subprocess
import sys

import onnx
import pytest
from converters.forms import FORMS
from converters.small_models import build
from support import assert_same, check, fold_with_report, highest_rank, model, normal, ops, run
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native._job.profiles import BUILT_IN

pytestmark = needs_current_onnx

GELU = model("(float[N,4] x) => (float[N,4] y) { y = Gelu(x) }", opset=20)
NORM = model(
    """(float[1,3,4] x) => (float[1,3,4] y) { s = Mul(x,x) m = ReduceMean<axes=[-1]>(s) e = Add(m,tiny) r = Sqrt(e)
    n = Div(x,r) y = Mul(n,gain) }""",
    opset=17,
    tiny=1e-6,
    gain=normal(4),
)
SIX_AXES = model(
    """(float[1,96] x) => (float[1,96] y) { r = Reshape(x,six) t = Transpose<perm=[0,2,1,4,3,5]>(r)
    y = Reshape(t,flat) }""",
    six=[2, 2, 3, 2, 2, 2],
    flat=[1, 96],
)


def opset_of(proto):
    return proto.opset_import[0].version


@pytest.mark.parametrize("consumer", BUILT_IN)
def test_every_form_keeps_its_answers(consumer, small_models):
    for form, (original, feed, wanted) in small_models.items():
        aimed = ofn.fold(original, consumer=consumer)
        if aimed.graph.node != original.graph.node:
            # A quantized tie may round the other way.
            assert_same(run(aimed, feed), list(wanted.values()), 1e-4, 4e-3 if "QLinear" in repr(form) else 1e-4)


@pytest.fixture(scope="module")
def small_models():
    return {form: build(form) for form in FORMS}


def test_it_picks_the_opset(profile):
    assert opset_of(check(GELU, "Mul Div Erf Add Mul", consumer="rknn")) == 19
    assert opset_of(check(GELU, "Gelu", consumer="TensorRT")) == 20
    assert opset_of(check(GELU, consumer=profile("opsets 21 to 23"))) == 21
    assert opset_of(check(GELU, consumer=profile("opsets 7 to 23\npreferred_opsets 13 to 17"))) == 17
    assert check(GELU, consumer=profile("opsets 7 to 13\nir_version 6")).ir_version == 6


def test_it_fuses_only_what_the_converter_names(profile):
    assert opset_of(check(NORM, "RMSNormalization", consumer="qnn")) == 23
    assert "Sqrt" in ops(check(NORM, consumer=profile("opsets 23 to 23\nfuses Gelu")))


def test_the_users_options_win(profile):
    assert opset_of(check(GELU, consumer="rknn", opset=13)) == 13
    assert [one.name for one in fold_with_report(GELU, consumer="rknn", opset=20, dims={"N": 1})[1].refusals] == [
        "opset 20"
    ]
    assert "Sqrt" in ops(check(NORM, consumer="qnn", skip=["fuse_operators"]))
    check(NORM, "RMSNormalization", consumer="onnxruntime", opset=23, fuse_operators=True)
    assert highest_rank(check(SIX_AXES, consumer=profile("max_rank 4"))) == 4
    assert highest_rank(check(SIX_AXES, consumer=profile("max_rank 4"), max_rank=6)) == 6
    assert "Erf" in ops(check(GELU, consumer=profile("refuses Erf"), forbid_ops=["Gelu"]))
    check(GELU, "Gelu", consumer=profile("refuses Gelu"), forbid_ops=["Erf"])


def test_a_refused_node_may_become_an_avoided_one_but_not_the_other_way_round(profile):
    assert "Erf" in ops(check(GELU, consumer=profile("refuses Gelu\navoids Erf")))
    check(GELU, "Gelu", consumer=profile("avoids Gelu\nrefuses Erf"))


def test_what_remains_is_written_and_named_with_a_cut(profile):
    original = model("(float[4] x) => (float[4] y) { a = Neg(x) [tail] b = Erf(a) y = Abs(b) }")
    folded, report = fold_with_report(original, consumer=profile("source a trial\nrefuses Erf"), verify=True)
    advice = "cut before it with --outputs a, or after it with --inputs b"
    assert report.refusals == [
        ofn.Refusal("Erf", "tail", "refuses Erf", "a trial", "no exact replacement is known", advice)
    ]
    assert report.to_dict()["refusals"][0]["name"] == "tail"
    assert ops(folded) == ops(original)


def test_the_missing_pins_are_given():
    original = model("(float[N,3] x, float[?,M] z, float[2] k) => (float[N,3] y) { y = Neg(x) }")
    refusals = fold_with_report(original, consumer="qnn")[1].refusals
    assert [one.name for one in refusals] == ["x", "z"]
    assert refusals[0].advice == "pin the sizes with --dim N=N --input-shape z=N,N"
    assert fold_with_report(original, consumer="qnn", dims={"N": 1}, input_shapes={"z": [1, 2]})[1].refusals == []


def test_sizes_that_hang_on_the_data_are_not_static(profile):
    original = model("(float[3] x) => (int64[1,?] y) { [search] n = NonZero(x) y = Neg(n) }")
    assert [one.name for one in ofn.check(original, profile("shapes static")).refusals] == ["search"]


def test_a_model_that_cannot_have_the_opset_is_aimed_in_all_else(profile):
    original = model("(float[2,3] x, int64[1] axes) => (float[?,?] y) { r = Reciprocal(x) y = ReduceMax(r, axes) }")
    consumer = profile("opsets 11 to 17\nrefuses Reciprocal")
    check(original, "Div ReduceMax", [{"x": normal(2, 3), "axes": [1]}], consumer=consumer)
    (refusal,) = fold_with_report(original, consumer=consumer)[1].refusals
    assert (refusal.name, "its axes are computed" in refusal.why_left) == ("opset 18", True)


def test_a_batch_reports_also_on_what_it_skips(tmp_path):
    onnx.save(GELU, tmp_path / "m.onnx")
    pairs = [(tmp_path / "m.onnx", tmp_path / "out.onnx")]
    for status in ("folded", "skipped"):
        (report,) = ofn.fold_many(pairs, consumer="rknn", skip_existing=True)
        assert (report.status, [one.name for one in report.refusals]) == (status, ["x"])


def test_aiming_imports_nothing_more(tmp_path):
    onnx.save(model("(float[4] x) => (float[4] y) { g = Gelu(x) y = Tan(g) }", opset=20), tmp_path / "m.onnx")
    program = f"""import sys, onnxfold_native as ofn
ofn.fold_file("m.onnx", "out.onnx")
before = set(sys.modules)
for consumer in {BUILT_IN}: ofn.fold_file("m.onnx", "out.onnx", consumer=consumer)
print(sorted(set(sys.modules) - before))"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip() == "[]"
