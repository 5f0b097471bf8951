"""A short way to write a small model: `op.Relu(op.Add(x3, w(8)))`.

A number or a list among the inputs is a constant, None leaves an input out, and keywords are attributes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from converters.adapters import Arrays

USUAL_OPSET = 17


@dataclass(eq=False)
class Tensor:
    name: str
    values: Any
    is_input: bool = False

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False)
class Call:
    op_type: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    opset: int = USUAL_OPSET
    outputs: int = 1
    chosen: int | None = None  # of the outputs; otherwise the first is read, and the model returns all
    source: Call | None = None  # that this is one output of
    domain: str = ""

    def at(self, opset: int) -> Call:
        return replace(self, opset=opset)

    def giving(self, outputs: int) -> Call:
        return replace(self, outputs=outputs)

    def __getitem__(self, output: int) -> Call:
        return replace(self, chosen=output, source=self)

    def __repr__(self) -> str:
        settings = [
            f"{name}={'...' if isinstance(value, onnx.GraphProto | onnx.TensorProto) else value}"
            for name, value in self.attributes.items()
        ]
        call = f"{self.op_type}({', '.join([*map(repr, self.inputs), *settings])})"
        opset = f".at({self.opset})" * (self.opset != USUAL_OPSET)
        return call + opset + f".giving({self.outputs})" * (self.outputs > 1) + f"[{self.chosen}]" * bool(self.source)


class Operators:
    def __init__(self, domain: str = "") -> None:
        self._domain = domain

    def __getattr__(self, op_type: str) -> Callable[..., Call]:
        return lambda *inputs, **attributes: Call(op_type, inputs, attributes, domain=self._domain)


op, microsoft = Operators(), Operators("com.microsoft")


def _drawn(name: str, shape: tuple[int, ...], low: float, high: float, dtype: Any) -> Any:
    values = np.random.default_rng(list(name.encode())).uniform(low, high, shape)
    return (values if np.dtype(dtype).kind == "f" else np.floor(values)).astype(dtype)


def fed(name: str, *shape: int, low: float = -1, high: float = 1, dtype: Any = np.float32) -> Tensor:
    return Tensor(name, _drawn(name, shape, low, high, dtype), is_input=True)


def w(*shape: int, low: float = -1, high: float = 1, dtype: Any = np.float32) -> Tensor:
    """A weight."""
    name = f"w({', '.join(map(str, shape))})"
    return Tensor(name, _drawn(name, shape, low, high, dtype))


def typed(values: Any, dtype: Any) -> Tensor:
    return Tensor(f"{np.dtype(dtype)}({values})", np.array(values, dtype))


class _Builder:
    def __init__(self) -> None:
        self.graph = helper.make_graph([], "small", [], [])
        self.feed: Arrays = {}
        self.opset = 0
        self.domains: set[str] = set()
        self._outputs: dict[Call, list[str]] = {}

    def name_of(self, operand: Any) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Call):
            return self.outputs_of(operand.source or operand)[operand.chosen or 0]
        if isinstance(operand, Tensor) and operand.is_input:
            self.feed[operand.name] = operand.values
            return operand.name
        values = operand.values if isinstance(operand, Tensor) else np.array(operand)
        is_plain_float = values.dtype == float and not isinstance(operand, Tensor)
        name = f"c{len(self.graph.initializer)}"
        stored = values.astype(np.float32) if is_plain_float else values
        self.graph.initializer.append(numpy_helper.from_array(stored, name))
        return name

    def outputs_of(self, call: Call) -> list[str]:
        if call not in self._outputs:
            inputs = [self.name_of(operand) for operand in call.inputs]
            name = f"n{len(self.graph.node)}"
            self._outputs[call] = outputs = [f"{name}_{place}" for place in range(call.outputs)]
            node = helper.make_node(call.op_type, inputs, outputs, name, domain=call.domain, **call.attributes)
            self.graph.node.append(node)
            self.opset = call.opset if call.opset != USUAL_OPSET else self.opset
            self.domains.add(call.domain)
        return self._outputs[call]


def build(call: Call) -> tuple[onnx.ModelProto, Arrays, Arrays]:
    """The model, a feed, and ONNX Runtime's answers."""
    builder = _Builder()
    results = [builder.name_of(call)] if call.source else builder.outputs_of(call)
    graph, opset = builder.graph, builder.opset or USUAL_OPSET

    def declared(arrays: Arrays) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]

    graph.input.extend(declared(builder.feed))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    imports = [helper.make_opsetid(domain, 1 if domain else opset) for domain in sorted({"", *builder.domains})]
    model = helper.make_model(
        graph, opset_imports=imports, ir_version=max(4, helper.find_min_ir_version_for(imports[:1]))
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # some of them round
    options.log_severity_level = 3
    answers = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, builder.feed)
    wanted = dict(zip(results, answers, strict=True))
    del model.graph.output[:]
    model.graph.output.extend(declared(wanted))
    return onnx.shape_inference.infer_shapes(model), builder.feed, wanted
