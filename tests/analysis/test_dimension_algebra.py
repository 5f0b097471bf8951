"""Random expressions of sizes, folded and then held against plain integers."""

import itertools
import math
import operator

import numpy as np
import onnx
import pytest
from properties.random_models.builder import Builder, Shared
from support import model, ops, session, stored
from support.draw import Draw

import onnxfold_native as ofn

SIZES = list(itertools.product([0, 1, 2, 3, 4, 7, 12], repeat=2))
OPERATIONS = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Min": min, "Max": max}
DIVISIONS = {"Div": lambda a, b: math.trunc(a / b), "Mod": operator.mod}
COMPARISONS = {"Equal": operator.eq, "Less": operator.lt, "GreaterOrEqual": operator.ge}


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.parametrize("demands", [False, True])
def test_whatever_is_proved_holds_for_every_size(seed, demands):
    draw = Draw(seed)
    b = Builder(Shared(draw, 18, 9))
    shape = b.add("Shape", "x")
    known = [(b.add("Gather", shape, axis), [sizes[axis] for sizes in SIZES]) for axis in (0, 1)]

    def operand():
        number = draw.int(-3, 5)
        return draw.one_of(*known) if draw.chance(0.6) else (number, [number] * len(SIZES))

    def apply(table, right):
        op_type, (name, values) = draw.one_of(*table), draw.one_of(*known)
        return b.add(op_type, name, right[0]), list(map(table[op_type], values, right[1]))

    demanding, runs = [], [True] * len(SIZES)
    for step in range(25):
        if demands and step % 6 == 1:
            name, holds = demand(b, draw, [one for one in known if max(map(abs, one[1])) < 300])
            if any(both := list(map(operator.and_, runs, holds))):
                demanding, runs = [*demanding, name], both
            else:
                b.nodes.pop()
        divisor = draw.one_of(2, 3, 4, -2)
        result = (
            apply(DIVISIONS, (divisor, [divisor] * len(SIZES))) if draw.chance(0.3) else apply(OPERATIONS, operand())
        )
        if max(map(abs, result[1])) < 2**40:
            known.append(result)
    results = known + [apply(COMPARISONS, operand()) for _ in range(60)]

    graph = b.graph(
        [onnx.helper.make_tensor_value_info("x", 1, ["N", "M"])],
        [onnx.helper.make_empty_tensor_value_info(name) for name in [*(name for name, _ in results), *demanding]],
    )
    folded = session(
        ofn.fold(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9))
    )
    for place, sizes in itertools.compress(enumerate(SIZES), runs):
        answers = folded.run([name for name, _ in results], {"x": np.zeros(sizes, np.float32)})
        assert [value.item() for value in answers] == [values[place] for _, values in results]


@pytest.mark.parametrize(
    ("body", "truth"),
    [
        ("a = Add(n,m) b = Add(m,n) y = Equal(a,b)", True),
        ("s = Add(n,m) a = Mul(s,two) p = Mul(n,two) q = Mul(two,m) b = Add(p,q) y = Equal(a,b)", True),
        ("p = Mul(n,two) q = Add(p,three) a = Div(q,two) b = Add(n,one) y = Equal(a,b)", True),
        ("p = Div(n,two) a = Div(p,three) b = Div(n,six) y = Equal(a,b)", True),
        ("p = Mul(n,six) a = Mod(p,three) y = Equal(a,zero)", True),
        ("a = Min(n,m) y = LessOrEqual(a,n)", True),
        ("a = Div(n,two) y = Greater(a,n)", False),
        ("a = Mul(n,m) y = Less(a,zero)", False),
        ("y = Greater(n,zero)", None),
        ("a = Sub(n,one) b = Div(a,two) c = Add(b,one) d = Add(n,one) e = Div(d,two) y = Equal(c,e)", None),
        ("a = Sub(n,one) b = Div(a,two) y = Less(b,zero)", None),
    ],
)
def test_what_is_proved_and_what_is_not(body, truth):
    text = f"(float[N,M] x) => (bool y) {{ s_ = Shape(x) n = Gather(s_,zero) m = Gather(s_,one) {body} }}"
    folded = ofn.fold(model(text, zero=0, one=1, two=2, three=3, six=6))
    assert (None if ops(folded) else stored(folded, "y")) == truth


def demand(b, draw, known):
    """A node that fails unless two sizes are equal, can be broadcast, or one is at least 1. Gives where it runs."""
    (one, first), (other, second) = draw.one_of(*known), draw.one_of(*known)
    x, z = (
        b.add("ConstantOfShape", b.add("Concat", [1], b.add("Unsqueeze", size, [0]), axis=0)) for size in (one, other)
    )
    kind = draw.one_of("equal", "broadcast", "positive")
    if kind == "equal":
        name, holds = b.add("MatMul", x, b.add("Transpose", z)), operator.eq
    elif kind == "broadcast":
        name, holds = b.add("Add", x, z), lambda a, c: a == c or 1 in (a, c)
    else:
        name, holds = b.add("Concat", b.add("Reshape", x, [-1, 0]), z, axis=1), lambda a, c: a >= 1
    return name, [a >= 0 and c >= 0 and holds(a, c) for a, c in zip(first, second, strict=True)]
