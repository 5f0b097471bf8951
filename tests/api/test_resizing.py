"""Another height or width is taken where the graph follows, and refused where something was made for the old one."""

import numpy as np
import pytest
from support import assert_same, dims, model, normal, run

import onnxfold_native as ofn

CONSTANTS = {
    **{f"i{n}": [n] for n in range(17)},
    "end": [2**63 - 1],
    "last": -1,
    "five": 5,
    "sixteen": 16,
    "side": 16.0,
    "count": 256.0,
    "kernel": normal(2, 2, 3, 3),
    "whole": normal(3, 2, 16, 16),
    "table": normal(1, 2, 16, 16),
    "twice": [1.0, 1.0, 2.0, 2.0],
    "sizes": [1, 2, 32, 32],
    "pixels": [1, 2, -1],
    "boxes": [1, -1, 2],
    "old_area": [1, -1, 256],
    "old_width": [1, 2, -1, 16],
    "fixed": [1, 2, 256],
    "image": [2, 3],
    "grid": normal(1, 4, 4, 2),
}


def sample(body, shape="1,2,16,16"):
    return model(f"(float[{shape}] x) => (float[] y) {{ {body} }}", **CONSTANTS)


@pytest.mark.parametrize("shape", [(1, 2, 32, 24), (1, 2, 8, 16)])
@pytest.mark.parametrize(
    "body",
    [
        "c = Conv<pads=[1,1,1,1],strides=[2,2]>(x,kernel) y = MaxPool<kernel_shape=[2,2]>(c)",
        "g = GlobalAveragePool(x) y = Mul(x,g)",
        "y = Resize(x,,twice)",
        "p = MaxPool<kernel_shape=[2,2],strides=[2,2]>(x) s = Shape(x) y = Resize(p,,,s)",
        "y = Reshape(x,pixels)",
        "t = Transpose<perm=[0,2,3,1]>(x) y = Reshape(t,boxes)",
        "y = Slice(x,i1,end,i2,i2)",
        "y = Gather<axis=2>(x,last)",
        "y = Slice(x,i0,i1,i1)",
    ],
)
def test_a_graph_that_follows(body, shape):
    folded = ofn.fold(sample(body), input_shapes={"x": shape}, verify=True)
    [wanted] = run(sample(body, "1,2,H,W"), feed := {"x": normal(*shape)})
    assert_same(run(folded, feed), [wanted])
    assert dims(folded.graph.output[0]) == list(wanted.shape)


@pytest.mark.parametrize(
    ("body", "op_type", "constant"),
    [
        ("y = Reshape(x,fixed)", "Reshape", "fixed"),
        ("y = Reshape(x,old_area)", "Reshape", "old_area"),
        ("y = Reshape(x,old_width)", "Reshape", "old_width"),
        ("y = Add(x,table)", "Add", "table"),
        ("y = Resize(x,,,sizes)", "Resize", "sizes"),
        ("y = Slice(x,i0,i16,i2)", "Slice", "i16"),
        ("y = Slice(x,i8,end,i3)", "Slice", "i8"),
        ("y = Gather<axis=2>(x,five)", "Gather", "five"),
        ("y = GridSample(x,grid)", "GridSample", "grid"),
        ("y = Conv(x,whole)", "Conv", "whole"),
        ("y = AveragePool<kernel_shape=[16,16]>(x)", "AveragePool", ""),
        ("s = ReduceSum(x,image) y = Div(s,count)", "Div", "count"),
        ("y = Mul(x,side)", "Mul", "side"),
        ("r = Reshape(x,pixels) a = ArgMax<axis=2>(r) y = Mod(a,sixteen)", "Mod", "sixteen"),
        ("y = custom.Unknown(x)", "Unknown", ""),
    ],
)
def test_what_was_made_for_the_old_size_is_named(body, op_type, constant):
    with pytest.raises(ofn.FoldError, match=f"^{op_type} 'y' cannot take the new size.*{constant}") as caught:
        ofn.fold(sample(body), input_shapes={"x": [1, 2, 32, 32]})
    assert caught.value.kind == "size"


def test_a_size_of_one_is_not_stretched_over_an_old_table():
    with pytest.raises(ofn.FoldError, match=r"Add 'y'.*table"):
        ofn.fold(sample("y = Add(x,table)"), input_shapes={"x": [1, 2, 1, 16]})


def test_the_size_and_the_batch_change_together():
    original = sample("r = Reshape(x,pixels) y = Softmax(r)")
    x = normal(3, 2, 8, 4)
    wanted = np.exp(x.reshape(3, 2, 32)) / np.exp(x).sum((2, 3))[..., None]
    for options in ({"input_shapes": [3, 2, 8, 4]}, {"input_shapes": [None, 2, 8, 4], "dynamic_batch": True}):
        assert_same(run(ofn.fold(original, verify=True, **options), {"x": x}), [wanted])


def test_a_function_is_looked_into():
    original = model(
        """(float[1,2,16,16] x) => (float[] y) { y = local.rows(x) }
        <domain: "local", opset_import: ["": 18]> rows (u) => (v)
        { t = Constant<value_ints=[1,-1,256]>() v = Reshape(u,t) }"""
    )
    with pytest.raises(ofn.FoldError, match="Reshape"):
        ofn.fold(original, input_shapes={"x": [1, 2, 32, 32]})
