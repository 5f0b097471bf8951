"""`opset` raises a model's opset and keeps its answers."""

import numpy as np
import onnx
import pytest
from ops.test_specification_cases import is_deterministic, with_constant_inputs
from support import (
    assert_same,
    check,
    fold_as_promised,
    fold_with_report,
    model,
    normal,
    ops,
    parse,
    run,
    session,
    stored,
)
from support.draw import Draw
from support.long_run import how_many
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core
from onnxfold_native.cli import main

pytestmark = needs_current_onnx

IMAGE = "(float[N,2,H,4] x) => (float[?,?,?,?] y)"
FEEDS = [{"x": normal(*shape)} for shape in ((2, 2, 3, 4), (1, 2, 5, 4))]
SIZES = {"up": [1.0, 1, 1.5, 2], "down": [1.0, 1, 0.6, 0.75], "mixed": [1.0, 1, 0.6, 1.5], "none": np.float32([])}
OLD_FORMS = [
    *((9, f"y = {op_type}<axis={axis}>(x)") for op_type in ("Softmax", "LogSoftmax") for axis in (0, 1, 3)),
    (11, "y = Softmax(x)"),
    (11, "p = ReduceMax<axes=[2]>(x) q = ReduceMin<axes=[0]>(p) y = Hardmax(q)"),
    (7, "y = Upsample<scales=[1.0,1.0,1.5,2.0]>(x)"),
    (9, 'y = Upsample<mode="linear">(x,up)'),
    *((10, f'y = Resize<mode="{mode}">(x,{by})') for mode in ("nearest", "linear") for by in ("up", "down", "mixed")),
    (10, "s = Shape(x) f = Cast<to=1>(s) o = Div(f,f) by = Mul(o,mixed) y = Resize(x,by)"),
    (11, 'y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn",nearest_mode="floor">(x,none,mixed)'),
    (11, "y = Resize(x,none,none,sizes)"),
    (7, "y = Pad<pads=[0,0,1,0,0,0,2,1],value=1.5>(x)"),
    (7, 'y = Pad<pads=[0,0,1,0,0,0,2,1],mode="edge">(x)'),
    (7, "p = Clip<max=0.5>(x) y = Clip<min=-0.25>(p)"),
    (7, "y = Slice<starts=[1],ends=[-1],axes=[2]>(x)"),
    (10, "y = AveragePool<kernel_shape=[2,3],strides=[2,2],pads=[1,0,0,0],count_include_pad=1>(x)"),
    (7, "y, i = TopK<k=2>(x)"),
    (7, "p, q = Split<axis=3>(x) r, s = Split<axis=3,split=[1,1]>(q) y = Sub(p,s)"),
    (7, "p = ReduceSum<axes=[1]>(x) q = Squeeze<axes=[1]>(p) r = Unsqueeze<axes=[0]>(q) y = ReduceMean(r)"),
    (7, "y, mask = Dropout<ratio=0.3>(x)"),
    (7, "y = BatchNormalization<spatial=1>(x,k,k,k,k)"),
    (9, "y = Scatter<axis=3>(x,place,update)"),
    (10, "y = RoiAlign<output_height=2,output_width=2>(x,boxes,first)"),
    (16, 'y = GridSample<mode="bicubic">(x,grid)'),
    (17, "p = Transpose<perm=[0,2,3,1]>(x) y = DFT(p)"),
]
CONSTANTS = SIZES | {
    "k": [1.0, 2.0], "sizes": [1, 2, 4, 6], "place": [[[[1]]]], "update": [[[[9.0]]]], "boxes": [[0.0, 0, 2, 2]],
    "first": [0], "grid": normal(1, 2, 2, 2),
}  # fmt: skip


@pytest.mark.parametrize(("opset", "body"), OLD_FORMS)
def test_an_old_form_keeps_its_answers_at_every_higher_opset(opset, body):
    original = model(f"{IMAGE} {{ {body} }}", opset, 4, **CONSTANTS)
    feeds = FEEDS[1:] if "GridSample" in body else FEEDS
    for higher in range(opset + 1, 22 if "RoiAlign" in body else 29):
        folded = check(original, None, feeds, opset=higher, passes=[] if higher % 2 else None)
        onnx.checker.check_model(folded, full_check=True)


@pytest.mark.parametrize("higher", [13, 14])
def test_an_old_softmax_keeps_the_shape_of_an_empty_tensor(higher):
    feeds = [{"x": normal(*shape)} for shape in ((2, 2, 0, 4), (0, 2, 3, 4))]
    check(model(f"{IMAGE} {{ y = Softmax(x) }}", 11), None, feeds + FEEDS, opset=higher)


@pytest.mark.parametrize("passes", [None, []])
@pytest.mark.parametrize("padding", ["SAME_LOWER", "VALID", "NOTSET"])
def test_a_size_that_only_the_old_inference_gave_a_pool_is_not_kept(padding, passes):
    text = f"""(float[N,2,5] x) => (float[?,?,?] y)
        {{ p = AveragePool<auto_pad="{padding}", ceil_mode=1, kernel_shape=[1], strides=[3]>(x) y = Neg(p) }}"""
    original = onnx.shape_inference.infer_shapes(model(text, 19))
    assert original.graph.output[0].type.tensor_type.shape.dim[2].dim_value == 3
    raised = ofn.fold(original, opset=22, passes=passes)
    onnx.checker.check_model(raised, full_check=True)
    x = normal(1, 2, 5)
    assert_same(run(raised, {"x": x}), run(original, {"x": x}))


def test_the_ir_version_rises_only_as_far_as_it_must():
    original = model(f"{IMAGE} {{ y = Relu(x) }}", 7, 3)
    for opset in range(8, _core.OPSETS[1] + 1):
        wanted = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
        assert ofn.fold(original, opset=opset).ir_version == wanted
    assert ofn.fold(model(f"{IMAGE} {{ y = Relu(x) }}", 7, 9), opset=8).ir_version == 9


def test_the_weights_of_ir_3_do_not_become_inputs():
    original = model("(float[N,2] x, float[2] w) => (float[N,2] y) { n = Neg(w) y = Add(x,n) }", 8, 3, w=[1.0, 2.0])
    assert [one.name for one in check(original, "Add", opset=13).graph.input] == ["x"]


NESTED = """<ir_version: 8, opset_import: ["": 11, "local": 1]> main (float[N,2,3] x, bool c) => (float[?,?,?] y) {
    y = If(c) <then_branch = t () => (float[] a) { a = local.F<along=[1]>(x) },
               else_branch = e () => (float[] b) { s = Softmax(x) b = local.F<along=[2]>(s) }> }
    <domain: "local", opset_import: ["": 11]> F <along> (p) => (q)
    { r = Softmax<axis=1>(p) t = ReduceSum<axes: ints = @along>(r) q = Mul(t,p) }"""


def test_subgraphs_and_functions_follow():
    folded = check(parse(NESTED), opset=18)
    assert [one.version for one in folded.functions[0].opset_import] == [18]


def test_a_node_keeps_its_name_and_its_doc_string():
    original = model(f"{IMAGE} {{ [total] y = ReduceSum<axes=[1]>(x) }}", 11)
    original.graph.node[0].doc_string = "over the channels"
    (node,) = ofn.fold(original, opset=13).graph.node
    assert (node.name, node.doc_string, len(node.input)) == ("total", "over the channels", 2)


def test_external_weights_are_not_read(tmp_path):
    original = model(
        "(float[N,64] x) => (float[N,1] y) { p = MatMul(x,w) y = ReduceSum<axes=[1]>(p) }", 11, w=normal(64, 64)
    )
    wanted = run(original, feed := {"x": normal(2, 64)})
    onnx.save(original, tmp_path / "m.onnx", save_as_external_data=True)
    raised = ofn.fold(onnx.load(tmp_path / "m.onnx", load_external_data=False), opset=21)
    (tmp_path / "raised.onnx").write_bytes(raised.SerializeToString())
    assert_same(run(tmp_path / "raised.onnx", feed), wanted)


@pytest.mark.parametrize(
    ("opset", "body", "why"),
    [
        (9, "[it] y, m, v, a, b = BatchNormalization(x,k,k,k,k)", "it trains"),
        (9, "[it] d, y = Dropout(x)", "its mask"),
        (9, "i = Cast<to=6>(x) [it] e = Erf(i) y = Cast<to=1>(e)", "its type"),
        (11, '[it] y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x,none,up)', "coordinate mode"),
        (8, "[it] y = ImageScaler(x)", "no such operator"),
        (6, "[it] y = Add<broadcast=1,axis=1>(x,k)", "before opset 7"),
    ],
)
def test_what_cannot_follow_is_refused_by_name(opset, body, why):
    with pytest.raises(ofn.FoldError, match=f"'it' cannot go from opset {opset} to 18: .*{why}") as caught:
        ofn.fold(model(f"{IMAGE} {{ {body} }}", opset, **CONSTANTS), opset=18)
    assert caught.value.kind == "opset"


def test_an_attribute_that_a_caller_may_leave_out_needs_inlining():
    original = parse(NESTED.replace("F<along=[2]>", "F"))
    with pytest.raises(ofn.FoldError, match="--inline-functions"):
        ofn.fold(original, opset=18)
    check(original, opset=18, inline_functions=True)


def test_a_shape_that_only_the_newer_inference_would_misread_is_mended():
    check(model("(bool c) => (int64[?] y) { n = NonZero(c) y = Squeeze<axes=[-2]>(n) }", 10), opset=13)


@pytest.mark.parametrize(("opset", "why"), [(10, "can go down only as far as 11"), (99, "from 7 to")])
def test_a_very_old_or_unknown_opset_is_refused(opset, why):
    with pytest.raises(ofn.OptionError, match=why):
        ofn.fold(model(f"{IMAGE} {{ y = Relu(x) }}"), opset=opset)


def test_the_command_says_when_onnx_runtime_lacks_the_newer_operator(tmp_path, capsys):
    onnx.save(model(f"{IMAGE} {{ y = RandomNormalLike(x) }}"), tmp_path / "m.onnx")
    for opset, is_said in (("21", False), ("22", True)):
        assert main([str(tmp_path / "m.onnx"), str(tmp_path / "out.onnx"), "--opset", opset]) == 0
        assert ("no kernel in ONNX Runtime" in capsys.readouterr().out) == is_said


def test_the_specifications_cases_keep_their_answers(specification_cases):
    compared, step = 0, how_many(3, 1)
    for seed, case in list(enumerate(specification_cases))[::step]:
        original, feed = with_constant_inputs(case, lambda: False)
        opset = next((one.version for one in original.opset_import if not one.domain), 28)
        is_comparable = opset < 28 and is_deterministic(case) and not (opset == 8 and "Scan" in ops(original))
        try:
            wanted = session(original).run(None, feed) if is_comparable else [None]
        except Exception:  # ONNX Runtime lacks the operator
            continue
        if any(value is None for value in wanted):
            continue
        for higher in {Draw(seed).int(max(opset + 1, 7), 28), 28}:
            try:
                if any(one.cause == "no_kernel" for one in fold_with_report(original, opset=higher)[1].explanations):
                    continue
                folded, _ = fold_as_promised(original, opset=higher, fuse_operators=True)
                got = session(folded).run(None, feed)
                if "qk_matmul" in case.name:  # ONNX Runtime shows a masked score as the lowest number, or as -inf
                    got, wanted = (list(map(np.nan_to_num, side)) for side in (got, wanted))
                assert_same(got, wanted, 2e-3, 2e-3)
            except Exception as error:
                add_note(error, f"{case.name} at opset {higher}: {ops(original)}")
                raise
            compared += 1
    assert compared > 1500 / step


def test_a_quantizer_of_float16_goes_on_dividing_in_float32():
    proto = model("(float16[N] x) => (uint8[N] y) { y = QuantizeLinear(x,s) }", 19, s=np.float16(0.0137))
    check(proto, "QuantizeLinear", [{"x": np.linspace(0, 3, 500, dtype=np.float16)}], opset=23)


def test_a_hamming_window_keeps_its_coefficients():
    proto = model("() => (float[8] y) { y = HammingWindow(n) }", 17, n=8)
    assert_same(stored(ofn.fold(proto, opset=29), "y"), run(proto)[0])


@pytest.mark.parametrize("limits", ["", "<min=0.0>", "<max=1.0>"])
def test_a_clip_of_float16_goes_on_passing_infinity(limits):
    proto = model(f"(float16[N] x) => (float16[N] y) {{ y = Clip{limits}(x) }}", 10)
    check(proto, None, [{"x": np.float16([np.inf, -np.inf, 0.5])}], opset=13)


@pytest.mark.parametrize("is_static", [True, False])
def test_tensorflows_nearest_resize_picks_the_same_elements(is_static):
    call = 'Resize<mode="nearest",nearest_mode="floor",coordinate_transformation_mode="tf_half_pixel_for_nn">'
    kept = []
    for old, new in [(320, 96), (100, 150), (7, 21), (640, 320), *Draw(0).random.integers(1, 400, (40, 2)).tolist()]:
        text = f"(float[1,1,{old if is_static else 'H'},1] x) => (float[1,1,?,1] y) {{ y = {call}(x,none,none,to) }}"
        feed = {"x": np.arange(old, dtype=np.float32).reshape(1, 1, old, 1)}
        folded = check(model(text, 11, none=np.float32([]), to=[1, 1, new, 1]), None, [feed], opset=13)
        kept.append("Resize" in ops(folded))
    assert kept[:4] == [False, is_static, is_static, is_static]
