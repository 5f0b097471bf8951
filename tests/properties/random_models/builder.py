"""The state of a graph being generated.

A model is made for a few fixed feeds, and a size is the tuple of what it is in each of them. Two sizes are taken as
equal when they are equal in every feed, so the generator also makes models that are valid only by coincidence, on
which an unsound assumption shows.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from support import tensor

FEEDS = 5
MOST_ELEMENTS = 3000
INEXACT = 99


class Unsuitable(Exception):
    """A step found nothing to work on."""


def need(condition):
    if not condition:
        raise Unsuitable


def fixed(number):
    return (int(number),) * FEEDS


def is_fixed(size):
    return len(set(size)) == 1


def each(function, *sizes):
    return tuple(int(function(*numbers)) for numbers in zip(*sizes, strict=True))


def product(sizes):
    return each(lambda *numbers: math.prod(numbers), fixed(1), *sizes)


def declare(name, dtype=np.float32, shape=None):
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


@dataclass(frozen=True)
class Value:
    name: str
    dtype: np.dtype
    shape: tuple
    bits: int = 3  # a bound on its significant bits; while they are few, arithmetic on it is exact

    @property
    def rank(self):
        return len(self.shape)

    @property
    def is_exact(self):
        return self.bits < 20

    def info(self):
        return declare(self.name, self.dtype, [None] * self.rank)


@dataclass
class Shared:
    """What all graphs of one model have in common."""

    draw: object
    opset: int
    ir: int
    numbers: object = field(default_factory=itertools.count)
    functions: list = field(default_factory=list)
    inputs: dict = field(default_factory=dict)  # for each name, its declaration and its array in each feed
    outputs: list = field(default_factory=list)  # values that no step may compute on

    def opsets(self):
        versions = {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 3 if self.opset < 21 else 5, "local": 1}
        return [onnx.helper.make_opsetid(*entry) for entry in versions.items()]

    def new_input(self, arrays, dynamic):
        """An input with these arrays in the feeds. Its axes that have a size among `dynamic` are declared so."""
        name, sizes = f"x{len(self.inputs)}", zip(*(one.shape for one in arrays), strict=True)
        declared = [self.draw.one_of(None, "N", f"D{size}") if size[0] in dynamic else size[0] for size in sizes]
        self.inputs[name] = declare(name, arrays[0].dtype, declared), arrays
        return name


class Builder:
    def __init__(self, shared, values=(), depth=0, in_function=False):
        self.shared, self.draw, self.opset = shared, shared.draw, shared.opset
        self.values, self.depth, self.in_function = list(values), depth, in_function
        self.holds_initializers = not in_function and (depth == 0 or shared.ir > 3)
        self.nodes, self.initializers, self.constants = [], [], {}

    def inner(self, *inputs):
        return Builder(self.shared, [*self.values, *inputs], self.depth + 1, self.in_function)

    def name(self):
        return f"v{next(self.shared.numbers)}"

    def add(self, op_type, *inputs, outputs=1, **attributes):
        """Inputs are values, names, None or the contents of constants. Returns the name or names of the results."""
        names = [self.name_of(given) for given in inputs]
        results = [self.name() for _ in range(outputs)]
        label = self.draw.one_of("", f"n{len(self.nodes)}")
        self.nodes.append(onnx.helper.make_node(op_type, names, results, label, **attributes))
        return results[0] if outputs == 1 else results

    def name_of(self, given):
        if given is None or isinstance(given, str):
            return given or ""
        if isinstance(given, Value):
            return given.name
        contents = np.asarray(given, np.int64) if isinstance(given, int | list) else np.asarray(given)
        key = tensor(contents).SerializeToString()
        if key not in self.constants or self.draw.chance(0.4):
            if self.holds_initializers and self.draw.chance(0.6):
                self.initializers.append(tensor(contents, self.name()))
                self.constants[key] = self.initializers[-1].name
            else:
                self.constants[key] = self.add("Constant", value=tensor(contents))
        return self.constants[key]

    def with_list(self, op_type, value, name, since, numbers, **more):
        """For an argument that is an attribute before the opset `since`."""
        need(numbers)
        return (
            self.add(op_type, value, numbers, **more)
            if self.opset >= since
            else self.add(op_type, value, **{name: numbers}, **more)
        )

    def keep(self, name, like, shape=None, **changes):
        """Offers a result to later steps."""
        value = replace(like, name=name, shape=like.shape if shape is None else tuple(shape), **changes)
        need(value.rank <= 6 and max(product(each(lambda n: max(n, 1), size) for size in value.shape)) <= MOST_ELEMENTS)
        self.values.append(replace(value, dtype=np.dtype(value.dtype)))
        return self.values[-1]

    def pick(self, test=lambda value: True):
        """Mostly the latest value that suits, so that chains form."""
        suitable = [value for value in self.values if test(value)]
        need(suitable)
        return suitable[-1] if self.draw.chance(0.55) else self.draw.one_of(*suitable)

    def pick_float(self, test=lambda value: True):
        return self.pick(lambda value: value.dtype == np.float32 and test(value))

    def weight(self, dtype, *shape):
        contents = self.draw.whole_numbers(dtype, *shape)
        if self.depth == 0 and self.shared.ir > 3 and contents.dtype.kind == "f" and self.draw.chance(0.04):
            # Only a default, since it is an input too.
            name = self.shared.new_input([self.draw.whole_numbers(dtype, *shape) for _ in range(FEEDS)], ())
            self.initializers.append(tensor(contents, name))
        else:
            name = self.name_of(contents)
        return Value(name, contents.dtype, tuple(map(fixed, shape)))

    def graph(self, inputs, outputs):
        return onnx.helper.make_graph(self.nodes, "graph", inputs, outputs, self.initializers)

    def attempt(self, steps):
        """Takes one of `steps`, and undoes it if it turns out not to suit."""
        counts = len(self.nodes), len(self.initializers), len(self.values), dict(self.constants)
        outputs = len(self.shared.outputs)
        state, step = self.draw.random.bit_generator.state, self.draw.one_of(*steps)
        try:
            step(self)
            if self.draw.random.random() < 0.08:  # the same again, for the passes that merge
                made, after = self.values[counts[2] :], self.draw.random.bit_generator.state
                del self.values[counts[2] :]
                self.draw.random.bit_generator.state = state
                self.draw.one_of(*steps)(self)
                self.values += made
                self.draw.random.bit_generator.state = after
        except Unsuitable:
            del self.nodes[counts[0] :], self.initializers[counts[1] :], self.values[counts[2] :]
            del self.shared.outputs[outputs:]
            self.constants = counts[3]
