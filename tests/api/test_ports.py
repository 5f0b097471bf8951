"""Other names and types for the inputs and outputs, and integers that are narrowed inside."""

import numpy as np
import onnx
import pytest
from support import all_nodes, assert_same, check, choice, fold_with_report, model, normal, ops, run

import onnxfold_native as ofn

CONSTANTS = {"table": normal(5, 2), "pad": 0, "last": [-1], "one": 1, "huge": 2**40, "i1": [1], "end": [2**63 - 1]}
IDS = np.array([[1, 0, 4]])


def sample(body, result="float"):
    return model(f"(int64[N,3] ids) => ({result}[] y) {{ {body} }}", **CONSTANTS)


def names(side):
    return [one.name for one in side]


def test_names_may_swap_and_take_those_of_inner_tensors():
    branches = choice("inner = Neg(p) a = Sub(inner,q)", "b = Relu(q)", result="t")
    original = model(f"(float[2] p, float[2] q, bool c) => (float[2] y) {{ {branches} y = Sub(t,p) }}")
    for rename in ({"p": "q", "q": "p"}, {"p": "t", "q": "inner", "y": "a"}):
        folded = ofn.fold(original, rename=rename, verify=True)
        onnx.checker.check_model(folded, full_check=True)
        feed = {"p": normal(2), "q": normal(2, seed=1), "c": True}
        assert_same(run(folded, {rename.get(name, name): one for name, one in feed.items()}), run(original, feed))
        assert names(folded.graph.output) == [rename.get("y", "y")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"id": "x"}}, "there is no input or output 'id'; the model has 'ids', 'y'"),
        ({"rename": {"ids": "y"}}, "two tensors would be named 'y'"),
        ({"rename": {"ids": "z", "y": "z"}}, "two tensors would be named 'z'"),
        ({"rename": {"ids": ""}}, "must be text"),
        ({"input_types": {"ids": "long"}}, "there is no type 'long'"),
        ({"input_types": {"y": "int32"}}, "there is no input 'y'"),
        ({"output_types": {"ids": "int32"}}, "there is no output 'ids'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ofn.OptionError, match=message):
        ofn.fold(sample("y = Gather(table,ids)"), **options)


def test_pins_and_feeds_may_use_either_name():
    for name in ("ids", "tokens"):
        options = {"rename": {"ids": "tokens"}, "input_shapes": {name: [1, 3]}, "verify_inputs": {name: IDS}}
        assert fold_with_report(sample("y = Gather(table,ids)"), **options)[1].verified_shapes == [{"tokens": [1, 3]}]


@pytest.mark.parametrize(
    ("body", "casts"),
    [
        ("y = Gather(table,ids)", []),
        ("u = Unsqueeze(ids,last) s = Slice(u,i1,end,i1) y = Gather(table,s)", []),
        ("e = Equal(ids,pad) y = Cast<to=1>(e)", [1]),
        ("y = Cast<to=1>(ids)", [1]),
        ("a = Add(ids,one) y = Cast<to=1>(a)", [7, 1]),
        ("e = Less(ids,huge) y = Cast<to=1>(e)", [7, 1]),
        ("u = Unsqueeze(ids,last) y = GatherND(table,u)", [7]),
    ],
)
def test_an_int32_input_is_widened_only_where_that_is_needed(body, casts):
    folded = ofn.fold(sample(body), input_types={"ids": np.int32}, verify=True)
    assert [node.attribute[0].i for node in all_nodes(folded) if node.op_type == "Cast"] == casts
    for ids in [IDS] + [np.array([[2**31 - 1, -(2**31), 0]])] * ("table" not in body):
        assert_same(run(folded, {"ids": ids.astype(np.int32)}), run(sample(body), {"ids": ids}))


def test_an_image_of_bytes_and_an_output_of_int32():
    original = model("(float[N,4] x) => (int64[N] y) { y = ArgMax<axis=1,keepdims=0>(x) }")
    folded = ofn.fold(original, input_types={"x": "uint8"}, output_types={"y": "int32"}, verify=True)
    assert_same(run(folded, {"x": np.uint8([[3, 200, 7, 0]])}), [np.int32([1])])


def test_a_profile_without_int64_narrows_what_is_proved(profile):
    original = model(
        """(float[N,3] x, int64[N] far) => (float[] y, int64[] z) {
        a = ArgMax<axis=1,keepdims=0>(x) h = Div(a,two) g = Gather(table,h)
        s = Shape(x) n = Gather(s,pad) r = Range(pad,n,one) f = Cast<to=1>(r) u = Unsqueeze(f,last) y = Mul(g,u)
        z = Add(far,one) }""",
        two=2,
        **CONSTANTS,
    )
    feeds = [{"x": normal(2, 3), "far": np.array([2**40, 1])}]
    tensors = ofn.inspect(folded := check(original, None, feeds, consumer=profile("avoids * if type is int64"))).tensors
    types = {node.op_type: tensors[node.output[0]].type for node in folded.graph.node}
    assert (types["Div"], types["Range"], types["Add"]) == ("int32", "int32", "int64")


def test_the_report_names_the_inputs_that_nothing_reads():
    original = model("(float[2] x, float[3] z) => (float[2] y) { s = Size(z) f = Cast<to=1>(s) y = Mul(x,f) }")
    folded, report = fold_with_report(original)
    assert (names(folded.graph.input), report.unread_inputs, list(ops(folded))) == (["x", "z"], ["z"], ["Mul"])
