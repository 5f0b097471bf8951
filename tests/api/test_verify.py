import threading

import numpy as np
import onnx
import pytest
from properties.random_models.generate import generate
from support import choice, fold_with_report, model, normal, tensor
from support.long_run import how_many
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core, reference
from onnxfold_native._verify import cases
from onnxfold_native._verify.differences import difference
from onnxfold_native._verify.runtime_process import RuntimeFailure
from onnxfold_native._verify.sessions import Session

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
def test_a_wrong_result_is_caught(right, wrong):
    before, after = (
        model(f"(float[N,9] x) => (float[?,9] y) {{ {body} }}", zero=[0], one=[1]) for body in (right, wrong)
    )
    for other, agrees in ((before, True), (after, False)):
        assert ofn.compare(before, other).agrees == agrees


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[9] x) => (float[9] y) { y = RandomNormalLike(x) }", "the original is random"),
        (
            "(float[N] x) => (float y) <int64 at = {99999}> { y = Gather(x,at) }",
            "cannot run on generated inputs",
        ),
        ("(float[99999,99999] x) => (float[?,?] y) { y = Neg(x) }", "a run would take 80.00 GB"),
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


def shapes_used(text, **options):
    report = fold_with_report(model(text), verify=True, **options)[1]
    return [list(shapes.values()) for shapes in report.verified_shapes]


@pytest.mark.parametrize("total", ['"past + sequence"', "total", "?", "sequence", '"past + 1"'])
@pytest.mark.parametrize("use", ["Add(k,mask)", "Concat<axis=0>(k,mask)"])
def test_a_mask_fits_its_cache_whatever_it_is_called(total, use):
    inputs = f"float[batch,sequence] x, float[batch,{total}] mask, float[batch,past] old"
    used = shapes_used(f"({inputs}) => (float[?,?] y) {{ k = Concat<axis=1>(old,x) y = {use} }}")
    assert sum(mask[1] == x[1] + old[1] and len({*x, old[1]}) == 3 for x, mask, old in used) >= 3
    assert any(old[1] == 0 for _, _, old in used)


def test_sizes_differ_where_they_may_and_fit_where_they_must():
    text = """(float[N,1,H,W] x) => (float[N,2,H,W] y) <float[4] up = {1,1,32,32}> {
        p = MaxPool<kernel_shape=[32,32],strides=[32,32]>(x) r = Resize(p,,up) y = Concat<axis=1>(x,r) }"""
    used = shapes_used(text)
    assert len(used) == 3
    assert all(height != width and height % 32 == width % 32 == 0 for ((_, _, height, width),) in used)


def test_axes_of_one_name_are_also_tried_apart():
    used = shapes_used("(float[batch,4] a, float[batch,4] b) => (float[?,?] y) { y = Gemm<transB=1>(a,b) }")
    assert {a == b for a, b in used} == {True, False}


def test_no_run_is_past_the_bound_on_memory():
    text = "(float[N] x) => (float y) { s = Shape(x) t = Tile(s,k) e = Expand(x,t) y = ReduceSum<keepdims=0>(e) }"
    report = fold_with_report(model(text, k=[7]), verify=True)[1]
    assert sorted(shapes["x"][0] for shapes in report.verified_shapes) == [3, 5, 13]


def test_shapes_can_be_given_for_the_check_alone():
    text = "(float[N,M] a, float[N] b) => (float[?,?] y) { y = Neg(a) }"
    assert shapes_used(text, verify_shapes={"a": [17, 19]})[0] == [[17, 19], [17]]
    with pytest.raises(ofn.OptionError, match=r"a: it is \[N,M\]"):
        shapes_used(text, verify_shapes={"a": [1]})


def test_an_output_that_proves_nothing_is_marked():
    text = """(float[N,2] x) => (float[N,2] y, float[N,2] zeros, float[0,2] nothing, int64[1] width) {
        y = Neg(x) zeros = Sub(x,x) nothing = Slice(x,i0,i0) width = Shape<start=1>(x) }"""
    report = fold_with_report(model(text, i0=[0]), verify=True)[1]
    assert [one.proves_nothing for one in report.differences] == [None, "constant", "empty", "constant"]


def test_a_difference_is_judged_by_the_outputs_own_scale():
    values = normal(1000)
    noise = 1e-6 * normal(1000, seed=1)
    assert difference("", 1e5 * (values + noise), 1e5 * values).agrees
    assert not difference("", 1e-7 * (1.1 * values), 1e-7 * values).agrees
    masked = np.where(np.arange(1000) < 900, np.float32(-3e38), values)
    assert not difference("", masked + 0.01, masked).agrees


def swap_sides(graph):
    graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.array([3]), "axis"))


def nudge_a_weight(graph):
    graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(np.float32(1.01e5), "k"))


def drop_a_relu(graph):
    next(node for node in graph.node if node.op_type == "Relu").op_type = "Identity"


def take_one_branch(graph):
    branches = next(node for node in graph.node if node.op_type == "If").attribute
    branches[0].g.node[0].op_type = "Cos"


@pytest.mark.parametrize(
    ("fault", "name"), [(swap_sides, "side"), (nudge_a_weight, "scaled"), (drop_a_relu, "r"), (take_one_branch, "y")]
)
def test_a_planted_fault_is_traced_to_its_tensor_and_its_pass(fault, name, monkeypatch):
    def faulty_fold(proto, passes, max_growth):
        if "fold_if" in passes:
            fault(proto.graph)
        return proto

    monkeypatch.setattr(reference, "fold", faulty_fold)
    text = f"""(float[1,1,H,W] x, int64 rate) => (float[1,1,H,W] y, float[1,1,H,W] scaled) {{
        s = Shape(x) side = Gather(s,axis) f = Cast<to=1>(side) r = Relu(x) d = Div(r,f) scaled = Mul(d,k)
        c = Equal(rate,fast) {choice("a = Sin(d)", "b = Cos(d)")} }}"""
    with pytest.raises(ofn.FoldError, match=f"first tensor that differs is '{name}'; with --skip fold_if") as caught:
        ofn.fold(model(text, axis=[2], k=1e5, fast=16000), verify=True, backend="reference")
    assert (caught.value.kind, caught.value.report.cured_by_skipping) == ("mismatch", "fold_if")


def test_a_custom_operator_comes_from_its_library():
    library = pytest.importorskip("onnxruntime_extensions").get_library_path()
    text = """<ir_version: 9, opset_import: ["": 18, "ai.onnx.contrib": 1]>
        main (float[N] x) => (float[?] y, float[?] z) { a = Identity(x) y, z = ai.onnx.contrib.NegPos(a) }"""
    original = onnx.parser.parse_model(text)
    report = fold_with_report(original, verify=True, custom_op_libraries=[library])[1]
    assert [one.agrees for one in report.differences] == [True, True]
    with pytest.raises(ofn.OptionError, match="cannot load"):
        ofn.fold(original, verify=True, custom_op_libraries=["no such library"])


@needs_current_onnx
def test_random_models_raise_no_false_alarm():
    kinds = []
    for seed in range(how_many(25, 150)):
        try:
            ofn.fold(generate(seed)[0], verify=True)
            kinds.append("verified")
        except ofn.FoldError as error:
            kinds.append(error.kind)
    assert set(kinds) <= {"verified", "unverifiable"}
    assert kinds.count("verified") > len(kinds) / 2


@pytest.mark.parametrize("name", ["?", "own"])
def test_sizes_are_found_for_a_deep_model_whose_axes_say_nothing(name):
    def axes(label):
        return ",".join("?" if name == "?" else f"{label}_{axis}" for axis in range(3))

    caches = "".join(f"float[{axes(f'k{i}')}] k{i}, " for i in range(100))
    body = " ".join(
        f"a{i} = Concat<axis=1>(k{i},x{i}) t{i} = Transpose<perm=[0,2,1]>(a{i}) s{i} = MatMul(x{i},t{i}) "
        f"m{i} = Add(s{i},mask) p{i} = Softmax(m{i}) x{i + 1} = MatMul(p{i},a{i})"
        for i in range(100)
    )
    used = shapes_used(f"(float[?,?,4] x0, {caches} float[?,1,?] mask) => (float[?,?,4] x100) {{ {body} }}")
    assert sum(mask[2] == x[1] + cache[1] > 2 for x, cache, *_, mask in used) >= 3


@needs_current_onnx
def test_sizes_are_found_for_onnx_runtimes_grouped_attention():
    cache = "float[batch_size,1,past_sequence_length,kv_cache_dim]"
    text = f"""(float[batch_size,sequence_length,32] x, int64[batch_size,total_sequence_length] attention_mask,
        {cache} past_k, {cache} past_v) => (float[?,?,?] y) <int64[1] axis = {{1}}, int64 one = {{1}}> {{
        n = ReduceSum<keepdims=0>(attention_mask,axis) m = Sub(n,one) last = Cast<to=6>(m)
        s = Shape(attention_mask) t = Gather(s,one) total = Cast<to=6>(t)
        y, k, v = com.microsoft.GroupQueryAttention<num_heads=2,kv_num_heads=1>(x,,,past_k,past_v,last,total) }}"""
    assert all(mask[1] == x[1] + past[2] and past[3] == 8 for x, mask, past, _ in shapes_used(text))


def test_inputs_are_taken_as_people_save_them(tmp_path):
    a, b = normal(3), normal(5)
    np.save(tmp_path / "any.npy", a)
    np.savez(tmp_path / "unnamed.npz", a, b)
    for folder, names in {"named": "ab", "numbered": ["", ""]}.items():
        (tmp_path / folder).mkdir()
        for place, (value, name) in enumerate(zip((a, b), names, strict=True)):
            onnx.save_tensor(tensor(value, name), tmp_path / folder / f"input_{place}.pb")
    for feed in ("any.npy", "named/input_0.pb"):
        assert shapes_used("(float[N] x) => (float[N] y) { y = Neg(x) }", verify_inputs=tmp_path / feed) == [[[3]]]
    for feed in ("unnamed.npz", "named", "numbered"):
        text = "(float[N] a, float[M] b) => (float[?] y) { y = Concat<axis=0>(a,b) }"
        assert shapes_used(text, verify_inputs=tmp_path / feed) == [[[3], [5]]]


ENDLESS = model(
    """(float x) => (float y) { y = Loop(,yes,x) <body = b (int64 i, bool c, float v) => (bool d, float u) {
        u = Sub(v,one) e = Equal(u,zero) d = Not(e) }> }""",
    yes=True,
    one=1.0,
    zero=0.0,
)


def test_a_run_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(cases, "_LOOP_SECONDS", 0.3)
    with pytest.raises(ofn.FoldError, match="did not end within") as caught:
        ofn.fold(ENDLESS, verify=True)
    assert caught.value.kind == "unverifiable"
    assert fold_with_report(ENDLESS, verify_inputs={"x": 3.0})[1].differences[0].agrees


def test_a_run_is_stopped_with_its_batch():
    stop = _core.StopFlag()
    with Session(ENDLESS.SerializeToString(), stop=stop) as session:
        stop.set()
        with pytest.raises(ofn.FoldError, match="stopped"):
            session.run({"x": np.full((), 0.5, np.float32)})


def test_a_crash_of_the_runtime_costs_one_run():
    with Session(ENDLESS.SerializeToString()) as session:
        threading.Timer(0.2, session._process._child.terminate).start()
        with pytest.raises(RuntimeFailure, match="crashed"):
            session.run({"x": np.full((), 0.5, np.float32)})
        assert session.run({"x": np.full((), 2, np.float32)}) == {"y": 0}
