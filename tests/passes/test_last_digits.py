"""No rule that rounds otherwise may tip a Floor, a cast or a comparison that was exact."""

import numpy as np
import pytest
from support import check, choice, model, normal, ops

ONES = {"x": np.ones((1, 1, 6, 6), np.float32), "c": True}
BOX = {"w": np.ones((1, 1, 5, 5), np.float32), "area": 25.0, "one": 1.0, "eye": np.ones((1, 1, 1, 1), np.float32)}
FUNCTION = '<domain: "local", opset_import: ["": 18]> F (v) => (r) { r = Floor(v) }'
STEPS = [
    "y = Floor(m)",
    "t = GreaterOrEqual(m,one) y = Cast<to=1>(t)",
    "t = Cast<to=2>(m) y = Cast<to=1>(t)",
    "t = ReduceMin(m) y = Floor(t)",
    "t = Conv(m,eye) y = Floor(t)",
    "t = Log(m) y = Sign(t)",
    "t = SequenceConstruct(m,m) u = ConcatFromSequence<axis=0>(t) y = Floor(u)",
    "y = local.F(m)",
    choice("a = Floor(m)", "b = Sin(m)"),
    " ".join(f"t{step + 1} = Sqrt({f't{step}' if step else 'm'})" for step in range(100)) + " y = Floor(t100)",
]


def box_filter(body, **changes):
    text = f"(float[1,1,H,W] x, bool c) => (float[] y) {{ {body} }} {FUNCTION * ('local' in body)}"
    return model(text, **BOX | changes)


@pytest.mark.parametrize("step", STEPS, ids=range(len(STEPS)))
@pytest.mark.parametrize("mean", ["s = Conv(x,w) m = Div(s,area)", "s = Div(x,area) m = Conv(s,w)"])
def test_a_scale_stays_apart_from_whole_weights(mean, step):
    assert ops(check(box_filter(f"{mean} {step}"), feeds=[ONES], atol=0))["Div"] == 1


def test_a_step_after_the_branch_counts_too():
    mean = choice("s = Conv(x,w) a = Div(s,area)", "b = Sin(x)", result="m")
    check(box_filter(f"{mean} y = Floor(m)"), "If Conv Div Sin Floor", [ONES], atol=0)


def test_two_scales_stay_apart_before_a_reduction_and_a_step():
    text = "(float[2] x) => (float[1] y) { a = Div(x,k) b = Mul(a,j) m = ReduceMin(b) y = Floor(m) }"
    check(model(text, k=41.0, j=82.0), "Div Mul ReduceMin Floor", [{"x": [1.0, 5.0]}])


def test_an_idiom_of_plain_arithmetic_stays_before_a_step():
    text = "(float[N] x) => (float[N] y) { a = Add(x,three) c = Clip(a,zero,six) h = Div(c,six) y = Floor(h) }"
    check(model(text, three=3.0, zero=0.0, six=6.0), "Add Clip Div Floor", fuse_operators=True)


@pytest.mark.parametrize(
    ("body", "changes"),
    [
        ("y = Sin(m)", {}),
        ("t = Shape(m) u = Cast<to=1>(t) y = Add(u,m)", {"w": np.ones((1, 1, 3, 3), np.float32)}),
        ("y = Floor(m)", {"w": normal(1, 1, 5, 5)}),
        ("t = Conv(m,eye) y = Floor(t)", {"eye": normal(8, 1, 1, 1)}),
    ],
    ids=["no step", "a step on sizes", "trained weights", "trained weights in between"],
)
def test_what_was_never_exact_or_meets_no_step_is_fused(body, changes):
    assert not ops(check(box_filter(f"s = Conv(x,w) m = Div(s,area) {body}", **changes), feeds=[ONES]))["Div"]
