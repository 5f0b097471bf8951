"""Attention and RotaryEmbedding: what is fused, with the corners where the operator and its spelling part."""

import numpy as np
import pytest
from support import check, check_unchanged, model, normal, ops
from support.systems import needs_current_onnx

pytestmark = needs_current_onnx

LOWEST = np.finfo(np.float32).min
NUMBERS = {
    "scale": 0.5, "zero": 0.0, "heads": [0, 0, 2, 4], "back": [0, 0, 8], "at0": [0], "at1": [1], "at2": [2], "at3": [3],
    "end": [99], "twice": [1, 1, 2, 1, 1], "merged": [0, 4, -1, 4],
}  # fmt: skip
SCORES = "t = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q,t) s = Mul(p,scale)"
WEIGHED = "w = Softmax<axis=-1>(u) y = MatMul(w,v)"
GUARDED = "n = Softmax<axis=-1>(u) c = IsNaN(n) w = Where(c,zero,n) y = MatMul(w,v)"
QKV = "float[2,2,3,4] q, float[2,2,3,4] k, float[2,2,3,4] v"
FEED = {name: normal(2, 2, 3, 4, seed=seed) for seed, name in enumerate("qkv")}
# Its second row is masked whole.
SEEN = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 1]], bool)


def spelled(inputs, body, outputs="float[?,?,?,?] y", opset=23, **changes):
    return model(f"({inputs}) => ({outputs}) {{ {body} }}", opset, 10, **NUMBERS | changes)


def fused(original, feeds=None, left=None, **options):
    folded = check(original, left, feeds, fuse_operators=True, **options)
    assert (ops(folded)["Attention"], ops(folded)["Softmax"]) == (1, 0)
    return next(node for node in folded.graph.node if node.op_type == "Attention")


def attributes(node):
    return {one.name: one.i or one.f for one in node.attribute}


@pytest.mark.parametrize("opset", [23, 24, 25])
@pytest.mark.parametrize("tail", [WEIGHED, GUARDED])
@pytest.mark.parametrize("low", [-np.inf, LOWEST, -1e9])
@pytest.mark.parametrize(
    "masking", ["u = Add(mask,s)", "b = Where(seen,zero,low) u = Add(s,b)", "u = Where(seen,s,low)"]
)
def test_a_row_that_is_masked_whole_keeps_its_answer(masking, low, tail, opset):
    original = spelled(f"{QKV}, float[3,3] mask, bool[3,3] seen", f"{SCORES} {masking} {tail}", opset=opset, low=low)
    feeds = [FEED | {"seen": SEEN, "mask": np.where(SEEN, 0, low).astype(np.float32)}]
    if low == -1e9 and masking.startswith("u = Where"):  # adding that is not the same as filling it in
        check_unchanged(original, feeds, fuse_operators=True)
    else:
        fused(original, feeds)


@pytest.mark.parametrize("shape", [(2, 1, 1, 3), (2, 1, 3, 1), (2, 3, 3), (3,), (1, 3)])
def test_a_mask_is_broadcast_as_it_was(shape):
    body = f"{SCORES} b = Where(seen,zero,low) u = Add(s,b) {WEIGHED}"
    fused(spelled(f"{QKV}, bool{list(shape)} seen", body, low=-8.0), [FEED | {"seen": normal(*shape) > 0}])


def test_sizes_that_may_differ_are_broadcast_as_they_were():
    inputs = "float[?,2,?,4] q, float[?,?,?,4] k, float[?,?,?,4] v, float[?,1,?,?] mask"
    sizes = [[(3, 2, 2), (1, 1, 5), (3, 2, 5), (1, 1, 1, 5)], [(1, 2, 1), (1, 2, 1), (1, 1, 5), (3, 1, 2, 5)]]
    feeds = [
        {"q": normal(*q, 4), "k": normal(*k, 4, seed=1), "v": normal(*v, 4, seed=2), "mask": normal(*mask)}
        for q, k, v, mask in sizes
    ]
    check(spelled(inputs, f"{SCORES} u = Add(s,mask) {WEIGHED}"), None, feeds, fuse_operators=True)
    feed = {"q": normal(3, 2, 2, 4), "k": normal(1, 2, 5, 4), "v": normal(3, 2, 5, 4)}
    fused(
        spelled("float[3,2,2,4] q, float[?,2,5,4] k, float[3,2,5,4] v", f"{SCORES} u = Identity(s) {WEIGHED}"), [feed]
    )


@pytest.mark.parametrize("after", ["o = Identity(z)", "o = Cast<to=1>(z)"])
def test_heads_stay_packed(after):
    body = f"""a = Sin(x) b = Cos(x) x4 = Reshape(x,heads) a4 = Reshape(a,heads) b4 = Reshape(b,heads)
        q = Transpose<perm=[0,2,1,3]>(x4) t = Transpose<perm=[0,2,3,1]>(a4) v = Transpose<perm=[0,2,1,3]>(b4)
        qs = Mul(q,scale) ts = Mul(scale,t) u = MatMul(qs,ts) w = Softmax<axis=3>(u) z = MatMul(w,v) {after}
        r = Transpose<perm=[0,2,1,3]>(o) y = Reshape(r,back)"""
    node = fused(spelled("float[B,S,8] x", body, "float[?,?,?] y"), left="Sin Cos Attention")
    assert attributes(node) == {"q_num_heads": 2, "kv_num_heads": 2, "scale": 0.25}


def test_cross_attention_whose_batches_may_differ():
    body = """q4 = Reshape(x,heads) m4 = Reshape(memory,heads) q = Transpose<perm=[0,2,1,3]>(q4)
        t = Transpose<perm=[0,2,3,1]>(m4) v = Transpose<perm=[0,2,1,3]>(m4) u = MatMul(q,t)
        w = Softmax(u) o = MatMul(w,v) r = Transpose<perm=[0,2,1,3]>(o) y = Reshape(r,back)"""
    feeds = [{"x": normal(own, 3, 8), "memory": normal(other, 5, 8)} for own, other in ((2, 2), (2, 1), (1, 2))]
    fused(spelled("float[?,?,8] x, float[?,?,8] memory", body, "float[?,?,?] y"), feeds)


def test_three_axes_are_one_head():
    body = f"t = Transpose<perm=[0,2,1]>(k) s = MatMul(q,t) u = Add(s,mask) {GUARDED}"
    fused(spelled("float[4,3,2] q, float[4,5,2] k, float[4,5,6] v, float[4,3,5] mask", body, "float[?,?,?] y"))


@pytest.mark.parametrize(
    ("mask", "is_causal"),
    [
        ("b = Identity(triangle)", 1),
        ("b = Transpose(triangle)", None),
        ("z = Shape(ones) o = Expand(one,z) l = Trilu<upper=0>(o) e = Equal(l,zero) b = Where(e,low,zero)", 1),
        ("z = Shape(ones) o = Expand(one,z) l = Trilu<upper=0>(o,up) e = Equal(l,zero) b = Where(e,low,zero)", None),
    ],
)
def test_a_causal_mask_becomes_the_attribute(mask, is_causal):
    size = "3" if "triangle" in mask else "S"
    mask = mask.replace("z = Shape(ones)", "n = Shape<start=2,end=3>(q) z = Concat<axis=0>(n,n)")
    triangle = np.triu(np.full((3, 3), -np.inf, np.float32), 1)
    body = f"k = Sin(q) v = Cos(q) {SCORES} {mask} u = Add(s,b) {WEIGHED}"
    node = fused(spelled(f"float[2,2,{size},4] q", body, triangle=triangle, one=1.0, low=-np.inf, up=1))
    assert attributes(node).get("is_causal") == is_causal


CACHED = f"""x = Sin(new) kc = Concat<axis=2>(pk,new) vc = Concat<axis=-2>(pv,x) q = Concat<axis=1>(new,x)
    k5 = Unsqueeze(kc,at2) ke = Expand(k5,twice) k = Reshape(ke,merged)
    v5 = Unsqueeze(vc,at2) ve = Expand(v5,twice) v = Reshape(ve,merged) {SCORES} u = Identity(s) {WEIGHED}"""
WITH_CACHE = "float[?,?,?,?] y, float[?,?,?,?] kc, float[?,?,?,?] vc"


def cached(past_shape):
    return {"new": normal(2, 2, 3, 4), "pk": normal(*past_shape, seed=1), "pv": normal(*past_shape, seed=2)}


def test_grouped_heads_and_a_cache_go_into_the_operator():
    original = spelled("float[2,2,3,4] new, float[2,2,P,4] pk, float[2,2,P,4] pv", CACHED, WITH_CACHE)
    node = fused(original, [cached((2, 2, past, 4)) for past in (0, 1, 5)], "Sin Concat Attention")
    assert (node.input[4:], node.output) == (["pk", "pv"], ["y", "kc", "vc"])


def test_an_empty_cache_of_another_batch_size_still_runs():
    original = spelled("float[2,2,3,4] new, float[B,2,P,4] pk, float[B,2,P,4] pv", CACHED, WITH_CACHE)
    fused(original, [cached((1, 2, 0, 4)), cached((2, 2, 2, 4))])


def test_heads_that_are_tiled_are_not_taken_for_groups():
    text = CACHED.replace("at2", "at1")
    original = spelled(
        "float[2,2,3,4] new, float[2,2,1,4] pk, float[2,2,1,4] pv", text, WITH_CACHE, twice=[1, 2, 1, 1, 1]
    )
    fused(original, [cached((2, 2, 1, 4))])


def test_a_softmax_in_float32_stays_so():
    body = f"{SCORES} f = Cast<to=1>(s) n = Softmax(f) w = Cast<to=10>(n) y = MatMul(w,v)"
    original = spelled(QKV.replace("float", "float16"), body, "float16[?,?,?,?] y", 25, scale=np.float16(0.125))
    assert attributes(fused(original, left="Attention", rtol=3e-2, atol=3e-2))["softmax_precision"] == 1


def test_an_attention_that_goes_on_in_float32_is_all_in_float32():
    body = f"t = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q,t) s = Cast<to=1>(p) u = Add(s,mask) {WEIGHED}"
    original = spelled(QKV.replace("float", "float16", 2), body, mask=normal(3, 3))
    fused(original, left="Cast Cast Attention", rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(
    ("body", "changes"),
    [
        (f"{SCORES} w = Softmax<axis=2>(s) y = MatMul(w,v)", {}),
        (f"{SCORES} w = Softmax(s) o = MatMul(w,v) y = MatMul(w,o)", {}),
        (f"{SCORES} u = Tanh(s) {WEIGHED}", {}),
        (f"{SCORES} w = Softmax(s) y = MatMul(w,v)", {"scale": -0.5}),
        (f"{SCORES} w = Softmax(s) y = MatMul(w,v)", {"scale": normal(3)}),
        (f"{SCORES} n = Softmax(s) c = IsNaN(n) w = Where(c,scale,n) y = MatMul(w,v)", {}),
        (f"{SCORES} h = Cast<to=10>(s) n = Softmax(h) w = Cast<to=1>(n) y = MatMul(w,v)", {}),
        (f"{SCORES} n = Softmax(s) h = Cast<to=10>(n) w = Cast<to=1>(h) y = MatMul(w,v)", {}),
    ],
)
def test_a_near_miss_of_attention_stays(body, changes):
    check_unchanged(spelled(QKV, body, **changes), [FEED], fuse_operators=True)


ROTARY = """d = Concat<axis=-1>(angles,angles) c3 = Cos(d) s3 = Sin(d) c = Unsqueeze(c3,at1) s = Unsqueeze(s3,at1)
    a = Slice(x,at0,at2,at3) b = Slice(x,at2,end,at3) n = Neg(b) r = Concat<axis=-1>(n,a)
    p = Mul(x,c) q = Mul(s,r) y = Add(q,p)"""


@pytest.mark.parametrize(
    ("x", "angles"), [((2, 2, 3, 4), (2, 3, 2)), ((2, 2, 3, 4), (1, 3, 2)), ((1, 2, 3, 4), (2, 3, 2))]
)
def test_rotary_embedding(x, angles):
    folded = check(spelled(f"float{list(x)} x, float{list(angles)} angles", ROTARY), fuse_operators=True)
    assert (ops(folded)["RotaryEmbedding"], ops(folded)["Mul"]) == (1, 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("d = Concat<axis=-1>(angles,angles)", "o = Neg(angles) d = Concat<axis=-1>(angles,o)"),
        ("n = Neg(b) r = Concat<axis=-1>(n,a)", "n = Neg(a) r = Concat<axis=-1>(n,b)"),
        ("(n,a)", "(a,n)"),
        ("a = Slice(x,at0,at2,at3)", "a = Slice(x,at1,at3,at3)"),
        ("p = Mul(x,c)", "e = Relu(x) p = Mul(e,c)"),
    ],
)
def test_a_near_miss_of_rotary_embedding_stays(old, new):
    check_unchanged(spelled("float[2,2,3,4] x, float[2,3,2] angles", ROTARY.replace(old, new)), fuse_operators=True)


@pytest.mark.parametrize("opset", [23, 24, 25])
def test_scores_past_the_range_of_float16_give_no_nan(opset):
    body = f"t = Transpose<perm=[0,1,3,2]>(k) u = MatMul(q,t) {WEIGHED}"
    original = spelled(QKV.replace("float", "float16"), body, "float16[?,?,?,?] y", opset)
    large = np.full((2, 2, 3, 4), 200, np.float16)
    fused(original, [{"q": large, "k": large, "v": FEED["v"].astype(np.float16)}], rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("unused", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("low", [-np.inf, LOWEST])
def test_a_key_that_is_filled_over_may_hold_anything(low, unused):
    original = spelled(f"{QKV}, bool[1,3] seen", f"{SCORES} u = Where(seen,s,low) {WEIGHED}", low=low)
    keys = FEED["k"].copy()
    keys[:, :, 2] = unused
    fused(original, [FEED | {"k": keys, "seen": [[True, True, False]]}])


def test_keys_from_the_same_tensor_as_the_values_need_no_guard():
    body = f"q = MatMul(x,a) k = MatMul(x,b) v = MatMul(x,c) {SCORES} u = Where(seen,s,low) {WEIGHED}"
    weights = {name: normal(4, 4, seed=seed) for seed, name in enumerate("abc")}
    original = spelled("float[2,2,3,4] x", body, low=-np.inf, seen=np.tri(3, dtype=bool), **weights)
    fused(original, left="MatMul MatMul MatMul Attention", rtol=1e-3, atol=1e-3)
