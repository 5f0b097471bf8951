import numpy as np
import onnx
import pytest
from support import annotation, check, check_unchanged, dims, fold_with_report, model, nodes, normal, ops, run, stored

import onnxfold_native as ofn

NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "yes": True, "half": 0.5}


def choice(then, otherwise, condition="c", result="y", kind="float[]"):
    """The first branch computes a, and the second b."""
    return (
        f"{result} = If({condition}) <then_branch = t () => ({kind} a) {{ {then} }}, else_branch = e () => "
        f"({kind} b) {{ {otherwise} }}>"
    )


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


@pytest.mark.parametrize(
    "failing",
    [
        "z = Sub(two,two) q = Div(one,z) b = Cast<to=1>(q)",
        "z = Identity(zero) q = Mod(one,z) b = Cast<to=1>(q)",
        "q = Squeeze(r,axis) b = ReduceSum<keepdims=0>(q)",
        (
            "f = NonZero(x) t = Transpose(f) p = Abs(halves) u = Mul(p,signs) q = Reshape(t,u) c2 = Cast<to=1>(q) "
            "b = ReduceSum<keepdims=0>(c2)"
        ),
        "q = MatMul(r,r) b = ReduceSum<keepdims=0>(q)",
        "q = Add(r,x) b = ReduceSum<keepdims=0>(q)",
    ],
)
def test_a_branch_that_would_fail_does_not_stop_the_model_loading(failing):
    text = f"""(float[6] x, bool c) => (float y, float k) {{ s = Abs(n) r = Reshape(x,s) k = Neg(half)
        {choice("a = ReduceSum<keepdims=0>(r)", failing)} }}"""
    folded = check(
        model(text, **NUMBERS, n=[-2, -3], axis=[1], halves=[0, -2, -1], signs=[1, 1, -1]),
        feeds=[{"x": normal(6), "c": True}],
    )
    assert stored(folded, "k") == -0.5


def test_a_failing_branch_inside_a_function_does_not_stop_the_model_loading():
    inner = choice("a = Squeeze(v,axis)", "b = Identity(v)", result="r")
    text = f"""(float[6] x) => (float y) {{ s = Abs(n) m = Reshape(x,s) y = local.F(m) }}
        <domain: "local", opset_import: ["": 18]> F (v) => (o) {{ axis = Constant<value_ints=[1]>()
        d = Shape<start=1>(v) c = Equal(d,axis) {inner} o = ReduceSum<keepdims=0>(r) }}"""
    check(model(text, n=[-2, -3]))


def test_branches_keep_what_hides_their_shapes_before_opset_11():
    branches = choice("s = Abs(n) a = Reshape(x,s)", "b = Flatten<axis=0>(x)")
    check(model(f"(float[6] x, bool c) => (float[?,?] y) {{ {branches} }}", opset=10, n=[-2, -3]))


def test_a_size_that_only_one_branch_fixes_is_not_revealed_before_opset_11():
    branches = choice("s = Abs(n) a = Reshape(x,s)", "b = Neg(z)", result="r")
    text = f"(float[6] x, float[N,3] z, bool c) => (float[?,?] y) {{ {branches} y = Neg(r) }}"
    assert dims(check(model(text, opset=10, n=[-2, -3])).graph.output[0]) == [None, None]


def test_a_failing_node_that_folding_removes_protects_nothing():
    branches = choice("a = Neg(r)", "q = Squeeze(r,axis) b = Neg(r)", result="u")
    text = f"(float[6] x, bool c) => (int64[2] y) {{ s = Abs(n) r = Reshape(x,s) {branches} y = Shape(u) }}"
    check(model(text, n=[-2, -3], axis=[1]), "", [{"x": normal(6), "c": True}])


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
        ("w = Neg(v) o = Abs(v)", "n", [2, 3], [None, 2, 3]),
        ("w = Neg(v) o = Abs(v)", "three", [2, 3], [3, 2, 3]),
        ("w = Concat<axis=0>(v,x) o = ReduceSum(v)", "n", [None, 3], [None, 1, 1]),
        ("w = Transpose(v) o = Neg(x)", "n", [None, None], [None, 2, 3]),
        ("w = ReduceSum<keepdims=0>(v) o = Neg(x)", "n", None, [None, 2, 3]),
        ("w = Neg(v) u = custom.Blur(v) o = CastLike(x,u)", "n", [2, 3], [None, 2, 3]),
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


def test_the_results_of_a_scan_always_have_a_shape():
    text = """(float[N,M] h, float[T,3] x) => (float[?] last, float[?,?] all) { i = Identity(h) s = Squeeze(i)
        last, all = Scan(s,x) <num_scan_inputs=1, body = b (float[] v, float[] e) => (float[?] w, float[] o)
        { w = Add(v,e) o = Neg(e) }> }"""
    for skip in ([], ["infer_types"]):
        folded = check(text, feeds=[{"h": normal(1, 3), "x": normal(2, 3)}], skip=skip)
        assert [dims(info) for info in folded.graph.node[-1].attribute[1].g.output] == [[None], [3]]


def test_a_scan_that_would_fail_does_not_stop_the_model_loading():
    scan = """s = Abs(n) h = Reshape(x,s) l = Scan(h,z) <num_scan_inputs=1,
        body = g (float[] v, float[] e) => (float[?,?] w) { w = Add(v,e) }> b = ReduceSum<keepdims=0>(l)"""
    text = f"(float[6] x, float[1,5] z, bool c) => (float y) {{ {choice('a = ReduceSum<keepdims=0>(x)', scan)} }}"
    check(model(text, n=[-2, -3]), feeds=[{"x": normal(6), "z": normal(1, 5), "c": True}])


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


def test_equal_nodes_merge_also_against_an_outer_scope_but_not_across_branches():
    branches = choice("p = Sin(x) q = Cos(x) a = Add(p,q)", "q = Cos(x) b = Mul(q,x)", result="r")
    check(
        f"(float[3] x, bool c) => (float[3] y) {{ s = Sin(x) {branches} y = Add(r,s) }}", "Sin If Cos Add Cos Mul Add"
    )


@pytest.mark.parametrize(
    "pair",
    [
        "a = Softmax<axis=0>(x) b = Softmax<axis=1>(x)",
        "a = Sub(x,w) b = Sub(w,x)",
        "a = RandomUniformLike(x) b = RandomUniformLike(x)",
        "a = custom.Next(x) b = custom.Next(x)",
        "a = Dropout(x,half,yes) b = Dropout(x,half,yes)",
        "a = Div(x,plus) b = Div(x,minus)",
    ],
)
def test_lookalikes_do_not_merge(pair):
    original = model(
        f"(float[2,2] x) => (float[2,2] y) {{ {pair} y = Max(a,b) }}", **NUMBERS, w=normal(2, 2), plus=0.0, minus=-0.0
    )
    assert ops(ofn.fold(original)) == ops(original)


def test_weights_merge_only_when_every_bit_is_equal():
    weight = normal(300, 300)
    late = weight.copy()
    late[-1, -1] = np.nextafter(late[-1, -1], np.float32(9))
    text = "(float[300] x) => (float[300] y) { p = MatMul(x,a) q = MatMul(p,b) r = MatMul(q,c) y = MatMul(r,d) }"
    folded, _ = fold_with_report(model(text, a=weight, b=late, c=weight, d=late))
    assert [node.input[1] for node in nodes(folded.graph)] == ["a", "b", "a", "b"]
    np.testing.assert_array_equal(stored(folded, "b"), late)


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


def test_declarations_stay_where_a_scan_needs_them_for_its_shapes():
    original = model(
        f"""(float x, float[N,M] m, bool c) => (float y) {{ v = Squeeze(m)
        {choice("a = Neg(v)", "b = Abs(v)", result="rows", kind="float[?]")}
        y = Scan(x,rows) <num_scan_inputs=1, body = s (float[] sum, float[] row) => (float[] next) {{
            next = Add(sum,row) }}> }}""",
        **NUMBERS,
    )
    check(original, feeds=[{"x": 1.0, "m": normal(1, 3), "c": True}])


@pytest.mark.parametrize(("item", "shape"), [("Neg(x)", [None, 2, 3]), ("Slice(x,from,to)", [None, None, 3])])
def test_a_sequence_that_starts_empty_has_the_shape_of_what_a_loop_adds(item, shape):
    text = f"""(float[2,3] x, int64 n) => (float[?] y) {{ empty = SequenceEmpty()
        items = Loop(n,yes,empty) <body = l (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {{
            on = Identity(go) count = SequenceLength(old) to = Add(count,first) item = {item}
            new = SequenceInsert(old,item) }}>
        all = ConcatFromSequence<axis=0, new_axis=1>(items) y = Reshape(all,flat) }}"""
    original = model(text, **NUMBERS, first=[1], flat=[-1], **{"from": [0]})
    assert dims(annotation(check(original, feeds=[{"x": normal(2, 3), "n": 1}]), "all")) == shape


@pytest.mark.parametrize(
    "unknown", ["com.microsoft.Inverse(r)", 'ConvTranspose<auto_pad="SAME_LOWER", strides=[3]>(r,w)']
)
def test_a_squeeze_of_a_size_that_only_a_loader_infers_does_not_stop_the_model_loading(unknown):
    text = f"""(float[4] x, bool c) => (float[?] y) {{ s = Abs(n) r = Reshape(x,s) v = {unknown}
        {choice("a = Neg(v)", "b = Squeeze(v,axis)", result="z")} y = Reshape(z,flat) }}"""
    original = model(text, n=[-1, -2, -2], axis=[2], flat=[-1], w=normal(2, 1, 1))
    check(original, feeds=[{"x": normal(4), "c": True}])


@pytest.mark.parametrize("guarded", [True, False])
def test_what_follows_a_node_that_would_fail_does_not_stop_the_model_loading(guarded):
    squeeze = (
        choice("a2 = Neg(p)", "b2 = Squeeze(p,axis)", result="z").replace("] a)", "] a2)").replace("] b)", "] b2)")
    )
    failing = f"""r = Reshape(hidden,target) amounts = Abs(n) p = Pad(r,amounts)
        {squeeze if guarded else "z = MatMul(p,w)"} b = Reshape(z,flat)"""
    text = f"""(float[6] x, bool c) => (float[?] y) {{ s = Abs(flat) hidden = Expand(x,s)
        {choice("a = Neg(x)", failing)} }}"""
    check(
        model(text, target=[4, 2], n=[0, 0, 0, -1], w=normal(2, 2), axis=[0], flat=[-1]),
        feeds=[{"x": normal(6), "c": True}],
    )
