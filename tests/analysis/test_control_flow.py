import onnx
import pytest
from support import (
    NUMBERS,
    annotation,
    check,
    check_unchanged,
    choice,
    dims,
    fold_as_promised,
    model,
    normal,
    ops,
    run,
    stored,
)

import onnxfold_native as ofn


def conditional(condition):
    return model(
        f"(float[N,3] x) => (float[N,3] y) {{ s = Shape(x) {condition} {choice('a = Sin(x)', 'b = Cos(x)')} }}",
        **NUMBERS,
    )


@pytest.mark.parametrize(
    ("condition", "live"),
    [
        ("c = Not(yes)", "Cos"),
        ("r = Size(s) c = Equal(r,two)", "Sin"),
        ("d = Gather(s,one) c = Greater(d,three)", "Cos"),
        ("d = Gather(s,one) c = Cast<to=9>(d)", "Sin"),
        ("t = Shape<start=1>(x) p = ReduceProd<keepdims=0>(t) l = Less(p,two) c = Not(l)", "Sin"),
        ("d = Gather(s,zero) c = Less(d,zero)", "Cos"),
    ],
)
def test_an_if_goes_when_its_condition_is_proved(condition, live):
    check(conditional(condition), live)


@pytest.mark.parametrize("condition", ["d = Gather(s,zero) c = Equal(d,one)", "d = Size(x) c = Cast<to=9>(d)"])
def test_an_if_on_a_dynamic_dimension_stays(condition):
    assert ops(check(conditional(condition), feeds=[{"x": normal(size, 3)} for size in (0, 1, 2)]))["If"] == 1


def test_nested_ifs_go_and_names_stay_unique():
    def nested(result):
        inner = (
            "a = If(yes) <then_branch = u () => (float[] p) <float k = {2}> { [n] v = Mul(x,k) "
            "[m] p = Neg(v) }, else_branch = w () => (float[] q) { q = Abs(x) }>"
        )
        return choice(inner, "b = Abs(x)", "yes", result)

    folded = check(
        model(f"(float[2] x) => (float[2] y) {{ {nested('r')} {nested('s')} y = Add(r,s) }}", **NUMBERS),
        "Mul Neg Mul Neg Add",
        passes=["fold_if"],
    )
    assert sorted(node.name for node in folded.graph.node) == ["", "m", "m_1", "n", "n_1"]


def test_removing_an_ill_typed_dead_branch_repairs_the_model():
    original = model(f"(float[2] x) => (float[2] y) {{ {choice('a = Neg(x)', 'b = Add(x,one)', 'yes')} }}", **NUMBERS)
    with pytest.raises(Exception, match="Type"):
        run(original, {"x": [1.0, 2.0]})
    assert run(ofn.fold(original), {"x": [1.0, 2.0]})[0].tolist() == [-1, -2]


def test_a_branch_folds_with_outer_constants_and_returns_outer_values_through_an_identity():
    text = f"(float x, bool c) => (float y, float n) {{ n = Neg(x) {choice('a = Add(half,half)', 'b = Neg(x)')} }}"
    check(model(text, **NUMBERS), "Neg If Identity")


def test_a_fact_learnt_in_a_branch_stays_there():
    text = f"""(float[N] x, bool c) => (float[?] y, bool[1] long) {{ {choice("a = Pad(x,crop)", "b = Neg(x)")}
        s = Shape(x) long = Greater(s,one) }}"""
    check(model(text, **NUMBERS, crop=[-3, 0]), feeds=[{"x": normal(1), "c": False}, {"x": normal(5), "c": True}])


@pytest.mark.parametrize(
    ("then", "otherwise", "shape"),
    [
        ("a = Neg(x)", "b = Abs(x)", ["N", 3]),
        ("a = Neg(x)", "b = Concat<axis=1>(x,x)", ["N", None]),
        ("a = Neg(x)", "b = ReduceSum<keepdims=0>(x)", None),
        ("a = custom.Blur(x)", "b = Abs(x)", None),
    ],
)
def test_the_types_of_branches_merge(then, otherwise, shape):
    text = (
        f"(float[N,3] x, bool c) => (float y) <float[7,7] r> "
        f"{{ {choice(then, otherwise, result='r')} y = ReduceSum<keepdims=0>(r) }}"
    )
    merged = annotation(
        ofn.passes.infer_types(model(text.replace("<float[7,7] r>", "" if "custom" in then else "<float[7,7] r>"))), "r"
    )
    assert (merged.type.tensor_type.elem_type, dims(merged)) == (onnx.TensorProto.FLOAT, shape)


@pytest.mark.parametrize(
    ("kind", "make", "read"),
    [("seq", "SequenceConstruct", "SequenceAt(r,zero)"), ("optional", "Optional", "OptionalGetElement(r)")],
)
def test_sequences_and_optionals_merge_by_element(kind, make, read):
    branches = choice(f"a = {make}(x)", f"b = {make}(z)", result="r", kind=f"{kind}(float[])")
    folded = check(
        model(f"(float[2,3] x, float[2,5] z, bool c) => (float[?,?] y) {{ {branches} y = {read} }}", **NUMBERS)
    )
    declared = annotation(folded, "r").type
    assert dims(getattr(declared, declared.WhichOneof("value")).elem_type) == dims(annotation(folded, "y")) == [2, None]


def test_elements_of_a_sequence_may_differ_in_size():
    text = """(seq(float[N]) q) => (bool[1] y) { a = SequenceAt(q,zero) b = SequenceAt(q,one) s = Shape(a)
        t = Shape(b) y = Equal(s,t) }"""
    assert ops(ofn.fold(model(text, **NUMBERS)))["Equal"] == 1


def loop(step, results="last, all", count="n", first="x"):
    return f"""{results} = Loop({count},yes,{first}) <body = l (int64 i, bool c, float[] v) => (bool k,
        float[] w, float[] o)
        {{ k = Identity(c) {step} }}>"""


@pytest.mark.parametrize(
    ("step", "count", "carried", "collected"),
    [
        ("w = Neg(v) o = Abs(x)", "n", [2, 3], [None, 2, 3]),
        ("w = Neg(v) o = Abs(v)", "three", [2, 3], [3, 2, 3]),
        ("w = Concat<axis=0>(v,x) o = ReduceSum(v)", "three", [None, 3], [3, 1, 1]),
        ("w = Transpose(v) o = Neg(x)", "n", [None, None], [None, 2, 3]),
        ("w = ReduceSum<keepdims=0>(v) o = Neg(x)", "n", None, [None, 2, 3]),
        ("w = Neg(v) u = custom.Blur(v) o = CastLike(x,u)", "three", [2, 3], [3, 2, 3]),
    ],
)
def test_the_types_of_a_loop(step, count, carried, collected):
    text = (
        f"(float[2,3] x, int64 n) => (float y) {{ {loop(step, count=count)} s = Add(last,all) "
        f"y = ReduceSum<keepdims=0>(s) }}"
    )
    folded = ofn.passes.infer_types(model(text, **NUMBERS))
    assert [dims(annotation(folded, name)) for name in ("last", "all")] == [carried, collected]


def test_a_carried_value_that_grows_is_not_folded_on_its_first_size():
    step = "w = Concat<axis=0>(v,x) m = Size(v) o = Cast<to=1>(m)"
    text = f"(float[2] x, int64 n) => (int64[1] y, float[?] all) {{ {loop(step)} y = Shape(last) }}"
    check(model(text, **NUMBERS), feeds=[{"x": normal(2), "n": n} for n in (1, 3)])


def test_the_types_of_a_scan():
    text = """(float[3] h, float[3,T] x) => (float[?] last, float[?,?] all) { last, all = Scan(h,x)
        <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1], body = b (float[] v, float[] e) =>
        (float[] w, float[] o) { w = Add(v,e) o = Neg(w) }> }"""
    assert [dims(info) for info in check(text).graph.output] == [[3], [3, "T"]]


def test_a_constant_loop_is_run():
    step = "f = Cast<to=1>(i) w = Add(v,f) o = Neg(w)"
    folded = check(
        model(f"() => (float last, float[?] all) {{ {loop(step, count='three', first='half')} }}", **NUMBERS), ""
    )
    assert stored(folded, "all").tolist() == [-0.5, -1.5, -3.5]


def test_a_constant_loop_stops_on_its_condition_and_may_build_a_sequence():
    text = """() => (int64[?] y) { e = SequenceEmpty<dtype=7>()
        q = Loop("",yes,e) <body = l (int64 i, bool c, seq(int64[]) v) => (bool k, seq(int64[]) w)
        { k = Less(i,two) w = SequenceInsert(v,i) }>
        y = ConcatFromSequence<axis=0,new_axis=1>(q) }"""
    assert stored(check(model(text, **NUMBERS), ""), "y").tolist() == [0, 1, 2]


def test_a_loop_that_is_random_or_endless_stays():
    for step, count in (("w = RandomUniformLike(v) o = Neg(w)", "three"), ("w = Neg(v) o = Neg(w)", "many")):
        original = model(
            f"() => (float last, float[?] all) {{ {loop(step, count=count, first='half')} }}", **NUMBERS, many=2**62
        )
        assert ops(ofn.fold(original))["Loop"] == 1


FUNCTIONS = """
    <domain: "local", opset_import: ["": 18]> Scale <k> (v) => (o)
        { c = Constant<value_float: float = @k>() two = Constant<value_float=2.0>() n = Neg(two) m = Mul(c,n)
        o = Mul(v,m) }
    <domain: "local", opset_import: ["": 18]> Noise (v) => (o) { o = RandomUniformLike(v) }
    <domain: "local", opset_import: ["": 18]> Unused (v) => (o) { o = Neg(v) }"""


def test_functions_stay_fold_inside_and_pass_types_on():
    text = (
        "(float[N,3] x) => (float[?,?] y, int64[1] s) { a = local.Scale<k=2.0>(x) y = local.Scale<k=5.0>(a) "
        "s = Shape<start=1>(y) }"
    )
    folded = check(model(text + FUNCTIONS), "Scale Scale Mul Mul")
    assert ([function.name for function in folded.functions], stored(folded, "s").tolist()) == (["Scale"], [3])


def test_a_constant_call_folds_unless_it_is_random():
    assert stored(check(model("() => (float y) { y = local.Scale<k=3.0>(half) }" + FUNCTIONS, half=0.5), ""), "y") == -3
    noisy = model("() => (float y) { a = local.Noise(half) b = local.Noise(half) y = Sub(a,b) }" + FUNCTIONS, half=0.5)
    assert ops(ofn.fold(noisy))["Noise"] == 2


def test_an_inner_name_never_captures_an_outer_value():
    text = """(float x, bool c) => (float y) { v = Identity(x)
        y = Loop(two,yes,half) <body = l (int64 i, bool g, float x) => (bool k, float w) { k = Identity(g)
        w = Sub(x,v) }> }"""
    check(model(text, **NUMBERS), "Loop Identity Sub")


def test_an_unknown_operators_subgraph_stays_as_written_with_what_it_reads():
    text = """(float x) => (float y) { k = Identity(x) n = Neg(half)
        y = custom.Search(n) <decoder = b (float x) => (float w) { i = Identity(x) w = Add(i,k) }> }"""
    original = model(text, **NUMBERS)
    folded = ofn.fold(original)
    assert (stored(folded, "n"), list(folded.graph.node)) == (-0.5, [original.graph.node[0], original.graph.node[2]])


def test_an_overridable_condition_stays():
    text = f"(float x, bool c) => (float y) <bool c = {{1}}> {{ {choice('a = Sin(x)', 'b = Cos(x)')} }}"
    check_unchanged(model(text), [{"x": 1.0}, {"x": 1.0, "c": False}])
    assert ops(ofn.fold(model(text), freeze_initializers=True)) == {"Sin": 1}


@pytest.mark.parametrize(("item", "shape"), [("Neg(x)", [None, 2, 3]), ("Slice(x,from,to)", [None, None, 3])])
def test_a_sequence_that_starts_empty_has_the_shape_of_what_a_loop_adds(item, shape):
    text = f"""(float[2,3] x, int64 n) => (float[?] y) {{ empty = SequenceEmpty()
        items = Loop(n,yes,empty) <body = l (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {{
            on = Identity(go) count = SequenceLength(old) to = Add(count,first) item = {item}
            new = SequenceInsert(old,item) }}>
        all = ConcatFromSequence<axis=0, new_axis=1>(items) y = Reshape(all,flat) }}"""
    original = model(text, **NUMBERS, first=[1], flat=[-1], **{"from": [0]})
    assert dims(annotation(check(original, feeds=[{"x": normal(2, 3), "n": 1}]), "all")) == shape


def test_a_scan_output_that_may_be_empty_has_the_sizes_that_are_declared_for_it():
    text = """(float[3] x, int64 n) => (float[?,?] y, int64[2] sizes)
        <bool yes = {1}, int64[1] k = {-2}, int64[1] z = {0}> {
        y = Loop(n,yes) <body = g (int64 i, bool c) => (bool d, float[?] s) {
            d = Identity(c) end = Neg(k) s = Slice(x,z,end) }>
        sizes = Shape(y) }"""
    for skip in ([], ["infer_types"]):
        folded = check(text, None, [{"x": [1.0, 2, 3], "n": 2}], skip=skip)
        y, sizes = run(folded, {"x": [1.0, 2, 3], "n": 0})
        assert list(y.shape) == sizes.tolist() == [0, 2]


@pytest.mark.parametrize("step", ["s = Neg(v)", "same = Abs(v) s = Neg(same)"], ids=["kept", "rebuilt"])
def test_a_loop_that_started_in_the_original_still_folds_when_the_proof_goes(step):
    # With M at 0 the Reshape would fail, so the Loop has a turn.
    text = """(float[6,M,2] x) => (float[?,?,?,?] y) <bool yes = {1}, int64 one = {1}> {
        flat = Flatten<axis=2>(x) r = Relu(flat) sizes = Shape(x) v = Reshape(r,sizes) all = Size(v) n = Min(all,one)
        y = Loop(n,yes) <body = g (int64 i, bool c) => (bool d, float[] s) { d = Identity(c) STEP }> }"""
    assert "Reshape" not in ops(check(text.replace("STEP", step), None, [{"x": normal(6, 3, 2)}], passes=["simplify"]))


def test_a_stale_size_before_a_failing_branch_is_corrected():
    text = """(float[2,4] x) => (float[?] y) <int64[1] axis = {1}, int64[1] flat = {-1}, bool no = {0}, float[2,1] v> {
        s = Shape(x) a = Abs(s) v = Reshape(x,a)
        r = If(no) <then_branch = t () => (float[] p) { p = Squeeze(v,axis) },
                    else_branch = e () => (float[] q) { q = Identity(v) }>
        y = Reshape(r,flat) }"""
    folded, _ = fold_as_promised(model(text), passes=["infer_types"])
    assert dims(annotation(folded, "v")) == [2, 4]
    x = normal(2, 4)
    assert run(folded, {"x": x})[0].tolist() == x.ravel().tolist()


STALE_STEP = """(float[{batch},3] x, int64 n) => (float[?,?,?] {output}) <bool yes = {{1}}, int64[2] to = {{-1,3}}> {{
    sizes = Abs(to) v = Reshape(x,{target})
    last, all = Loop(n,yes,v) <body = g (int64 i, bool c, float[?,?] old) => (bool d, float[?,?] new, float[2,3] s) {{
        d = Identity(c) new = Add(old,v) s = Neg(v) }}>
    rows = Shape(last) rest = Constant<value_ints=[1]>() more = Concat<axis=0>(rest,rows) y = Reshape(last,more) }}"""


@pytest.mark.parametrize("passes", [None, ["constant_fold", "infer_types"]])
@pytest.mark.parametrize("output", ["all", "y"])
def test_a_stale_declaration_of_a_scan_output_stays_loadable(output, passes):
    text = STALE_STEP.format(batch=1, output=output, target="sizes")
    folded = check(text, None, [{"x": normal(1, 3), "n": 2}], passes=passes)
    assert run(folded, {"x": normal(1, 3), "n": 0})[0].shape[1:] == (1, 3)


def test_what_follows_a_stale_scan_output_is_declared_truly():
    text = """(float[3] x, int64 n) => (float[?,?] y) <bool yes = {1}, int64[2] parts = {1,2}, int64[1] one = {-1}> {
        s = Shape(x) a = Abs(s) v = Reshape(x,a)
        all = Loop(n,yes) <body = g (int64 i, bool c) => (bool d, float[2] e) { d = Identity(c) e = Neg(v) }>
        r = Relu(all) hide = Reshape(parts,one) p, q = Split<axis=1>(r,hide) y = Mul(p,all) }"""
    folded, _ = fold_as_promised(model(text))
    assert dims(annotation(folded, "y")) == [None, 3]


def test_pins_correct_the_declaration_of_a_scan_output():
    pinned = ofn.fold(model(STALE_STEP.format(batch="N", output="all", target="to")), dims={"N": 4})
    onnx.checker.check_model(pinned, full_check=True)
    x = normal(4, 3)
    assert run(pinned, {"x": x, "n": 2})[0].tolist() == [(-x).tolist()] * 2
    assert run(pinned, {"x": x, "n": 0})[0].shape == (0, 4, 3)
