"""The format of a converter's profile."""

import re

import pytest
from support import model, normal

import onnxfold_native as ofn
from onnxfold_native._job.profiles import BUILT_IN, load

SAMPLE = model(
    """(float[N,4,6] x, int64[2] at) => (float[N,2,3] y) {
    [product] p = MatMul(x, weight)
    [soft] s = Softmax<axis=2>(p)
    [leaky] l = LeakyRelu(s)
    [slice] c = Slice(l, start, end, axes, step)
    [pick] y = Gather<axis=1>(c, at) }""",
    weight=normal(6, 6),
    start=[0],
    end=[6],
    axes=[2],
    step=[2],
)


def refused(consumer, sample=SAMPLE):
    return " ".join(refusal.name for refusal in ofn.check(sample, consumer).refusals)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ""),
        ("takes MatMul, Softmax\n  LeakyRelu  # and no more", "slice pick"),
        ("takes *\nrefuses Softmax Gather", "soft pick"),
        ("refuses Softmax\ntakes * Softmax", ""),
        ("avoids Softmax\navoids * if rank over 1", ""),
        ("refuses Softmax if axis is 1 2", "soft"),
        ("refuses Softmax if axis is not 2", ""),
        ("refuses Softmax Gather if axis.from_end is -1", "soft"),
        ("refuses LeakyRelu if alpha is 0.01", "leaky"),
        ("refuses LeakyRelu if alpha over 0.1", ""),
        ("refuses Slice if starts is absent", "slice"),
        ("refuses Slice if starts is not 0", ""),
        ("refuses * if input1 is constant", "product slice"),
        ("refuses * if input1 is computed", "pick"),
        ("refuses * if input1 is absent and output1 is absent", "soft leaky"),
        ("refuses * if input4.value over 1", "slice"),
        ("refuses * if type is int64", "slice pick"),
        ("refuses * if input1.rank is 2", "product"),
        ("refuses * if output0.size-1 under 4 and output0.size0 is dynamic", "slice pick"),
        ("refuses * if input0.source is input", "product"),
        ("refuses * if input0.input.source is MatMul", "leaky"),
        ("refuses Softmax if rank over 2", "soft"),
        ("max_rank 2", "x y product soft leaky slice pick"),
        ("opsets 11 to 17", "opset 18"),
        ("ir_version 8", "IR version 9"),
        ("shapes static", "x"),
        ("needs alpha on LeakyRelu", "leaky"),
        ("omits axis on Softmax Gather", ""),
        ("extends rknn\nshapes dynamic\nrefuses LeakyRelu", "leaky"),
    ],
)
def test_what_each_clause_refuses(profile, text, names):
    assert refused(profile(text)) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("takes Add\n  Sofmax", "3: ONNX has no operator 'Sofmax'"),
        ("\ntake Add", "3: 'take' is none of"),
        ("takes", "2: an operator is missing"),
        ("takes Add if rank over 2", "2: 'takes' has no conditions"),
        ("opsets 11-17", "2: the lowest opset cannot be '11-17'"),
        ("opsets 7 to 9", "2: the highest opset cannot be '9'"),
        ("max_rank 4 5", "2: '5' is one word too many"),
        ("shapes fixed", "2: shapes are 'static' or 'dynamic'"),
        ("refuses Add if axis is 1", "2: Add has no attribute 'axis'"),
        ("refuses Add if type is float", "2: that can never be 'float'"),
        ("refuses Add if input0.shape is 1", "2: 'shape' is none of"),
        ("refuses Add if rank > 4", "2: '>' is none of is, over and under"),
        ("refuses Add if rank over four", "2: 'over' needs a number"),
        ("refuses Add if rank over", "2: a value is missing"),
        ("refuses Pad if mode is edge or wrap", "2: that can never be 'or'"),
        ("refuses com.microsoft.* if rank over 4", "2: 'com.microsoft.*' is taken or refused as a whole"),
        ("needs axis LayerNormalization", "2: 'ATTRIBUTE on OPERATOR' is missing"),
        ("max_rank 4\nextends rknn", "3: 'extends' must directly follow 'profile'"),
        ("extends hailo", "hailo: No such file"),
        ("extends own.profile", "in a circle"),
    ],
)
def test_a_mistake_is_named_with_its_place(profile, text, message):
    with pytest.raises(ofn.OptionError, match=re.escape(message)) as caught:
        ofn.check(SAMPLE, profile(text))
    assert "own.profile:" in str(caught.value)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"takes Add", "starts with 'profile 1'"),
        (b"profile 2", "has version 2, and this release reads up to 1"),
        ("profile 1".encode("utf-16"), "not saved as UTF-8"),
        (b"profile 1" + b"\n" * 2**20, "too many for a profile"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_profile(tmp_path, contents, message):
    (tmp_path / "file").write_bytes(contents)
    with pytest.raises(ofn.OptionError, match=message):
        ofn.check(SAMPLE, tmp_path / "file")


def test_a_profile_as_windows_saves_it(tmp_path):
    (tmp_path / "p.txt").write_bytes(
        "\ufeff# ours\r\nprofile 1\r\nconverter Prüfstand 2\r\nrefuses\tSoftmax\r\n".encode()
    )
    report = ofn.check(SAMPLE, str(tmp_path / "p.txt"))
    assert (report.consumer, [one.name for one in report.refusals]) == ("Prüfstand 2", ["soft"])


def test_a_profile_extends_its_neighbour_and_an_edit_shows(profile):
    profile("source the manual, page 3\nrefuses Softmax Gather", "base.profile")
    own = profile("extends base.profile\ntakes * Gather")
    assert [(one.name, one.known_from) for one in ofn.check(SAMPLE, own).refusals] == [("soft", "the manual, page 3")]
    profile("refuses MatMul", "base.profile")
    assert refused(own) == "product"


def test_operators_of_other_domains_and_functions(profile):
    sample = model("""(float[2] x) => (float[2] y) {
        [gelu] g = com.microsoft.Gelu(x) [own] o = custom.Op(g) [plugin] p = Plugin(o) [call] y = local.F(p) }
        <domain: "local", opset_import: ["": 18]> F (a) => (b) { b = Neg(a) }""")
    assert refused(profile(""), sample) == "gelu own call"
    assert refused(profile("takes Neg com.microsoft.* functions"), sample) == "own plugin"
    assert refused(profile("takes Neg custom.Op ai.onnx.Plugin"), sample) == "gelu call"


@pytest.mark.parametrize("name", BUILT_IN)
def test_ours_state_their_version_and_opsets(name):
    assert re.search(r"\d", load(name).title)
    assert load(name).opsets[0] <= 17 <= load(name).opsets[1]
