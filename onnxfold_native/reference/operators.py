"""One ordinary node: its types from `onnx.shape_inference`, and its values from `onnx.reference`."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

from onnxfold_native.reference.facts import Fact, join, rank_only

_NEVER_CONSTANT = ("Random", "Bernoulli", "Multinomial", "QuantizeLinear", "Dequantize", "DynamicQuantizeLinear")
# onnx.reference gets some forms of these wrong, and exports seldom hold them as constants.
_NOT_TRUSTED = (
    *("Normalization", "Pool", "Conv", "ConvTranspose", "LRN", "RNN", "GRU", "LSTM", "Resize", "Upsample"),
    *("RoiAlign", "AffineGrid", "GridSample", "DFT", "StringSplit", "Attention", "Unique", "Det", "Celu"),
)
_MOVES_SIZES = ("Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Identity")
_LARGEST_VALUE = 2**30
_LARGEST_ARGUMENT = 1024


class WouldFail(Exception):
    """The node cannot run, or is given another shape than it computes."""


def derive(node: onnx.NodeProto, inputs: dict[str, Fact], opset: int) -> list[Fact]:
    if (
        node.domain not in ("", "ai.onnx")
        or not 7 <= opset <= onnx.defs.onnx_opset_version()
        or not onnx.defs.has(node.op_type, opset)
    ):
        return [Fact() for _ in node.output]
    if node.op_type == "Constant" and node.attribute[0].name == "value":
        return [Fact.of(node.attribute[0].t)]
    if (
        opset < 11
        and node.op_type in ("Squeeze", "Unsqueeze")
        and any(min(one.ints, default=0) < 0 for one in node.attribute)
    ):
        return [Fact()]  # ONNX's inference ignores a negative axis here
    typed = _infer(node, inputs, opset)
    if _is_misread(node, inputs):
        raise WouldFail
    if node.op_type in ("Concat", "ConcatFromSequence") and not any(map(_is_never_empty, inputs.values())):
        typed = [Fact(rank_only(fact.type)) for fact in typed]  # a runtime ignores the sizes of an empty input
    if node.op_type in ("Div", "Mod") and inputs[node.input[1]].constant is not None:
        divisor = inputs[node.input[1]].array
        if divisor.dtype.kind in "iu" and not divisor.all():
            raise WouldFail
    if all(fact.constant is not None for fact in inputs.values()) and _may_evaluate(node, inputs, typed, opset):
        arrays = _evaluate(node, {name: fact.array for name, fact in inputs.items()}, opset)
        if arrays and all(Fact.of(array).type == fact.type for array, fact in zip(arrays, typed, strict=True)):
            return [Fact.of(array) for array in arrays]
    if (sizes := _sizes(node, inputs, opset)) is not None and Fact.of(sizes).type == typed[0].type:
        return [Fact.of(sizes) if (sizes >= 0).all() else Fact(Fact.of(sizes).type, sizes=sizes)]
    return typed


def _infer(node: onnx.NodeProto, inputs: dict[str, Fact], opset: int) -> list[Fact]:
    if not all(fact.type.WhichOneof("value") for fact in inputs.values()):
        return [Fact() for _ in node.output]
    arguments = {
        name: onnx.numpy_helper.from_array(fact.array)
        for name, fact in inputs.items()
        if fact.constant is not None and (fact.bytes or 0) <= _LARGEST_ARGUMENT
    }
    try:
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, opset),
            node,
            {"": onnx.TypeProto()} | {name: fact.type for name, fact in inputs.items()},  # onnx 1.16 looks "" up
            arguments,
            opset_imports=[onnx.helper.make_opsetid("", opset)],
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        raise WouldFail from None
    except ValueError:  # it cannot name a type that is partly unknown
        return [Fact() for _ in node.output]
    return [Fact(join(types[name], types[name])) if name in types else Fact() for name in node.output]


def _is_never_empty(fact: Fact) -> bool:
    return fact.shape is not None and all(fact.shape)


def _is_misread(node: onnx.NodeProto, inputs: dict[str, Fact]) -> bool:
    """Whether ONNX Runtime may compute other sizes than ONNX infers."""
    given = {one.name for one in node.attribute if one.i or any(one.ints) or one.s.startswith(b"SAME")}
    if node.op_type.endswith(("Pool", "ConvTranspose")):
        return "ceil_mode" in given or ("auto_pad" in given and not given.isdisjoint(["dilations", "output_padding"]))
    if node.op_type == "Einsum":
        return any(1 in (fact.shape or ()) for fact in inputs.values())
    if node.op_type == "NonZero":
        return inputs[node.input[0]].shape == []
    if node.op_type == "Reshape" and "allowzero" in given and inputs[node.input[1]].constant is not None:
        return {-1, 0} <= set(inputs[node.input[1]].array.tolist())
    if node.op_type != "Slice" or len(node.input) < 5 or not node.input[4]:
        return False
    ends, steps = inputs[node.input[2]], inputs[node.input[4]]
    is_known = ends.constant is not None and steps.constant is not None
    return is_known and bool(np.any((ends.array >= 2**31 - 1) & (steps.array < 0)))


def _may_evaluate(node: onnx.NodeProto, inputs: dict[str, Fact], outputs: list[Fact], opset: int) -> bool:
    if node.op_type.startswith(_NEVER_CONSTANT) or node.op_type.endswith(_NOT_TRUSTED) or "" in node.output:
        return False
    if node.op_type.startswith("Reduce") and any(fact.array.size == 0 for fact in inputs.values()):
        return False  # runtimes differ on the mean of nothing
    orders = node.op_type.endswith(("Max", "Min")) or node.op_type.startswith(("Scatter", "TopK"))
    if orders and any(fact.array.dtype.kind == "f" and np.isnan(fact.array).any() for fact in inputs.values()):
        return False  # runtimes rank NaN differently
    if node.op_type == "Dropout" and node.input[2:] and node.input[2] and inputs[node.input[2]].array.any():
        return False
    if node.op_type in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13:
        return False  # onnx.reference does not flatten the input as these opsets do
    return all(fact.bytes is not None and fact.bytes <= _LARGEST_VALUE for fact in outputs)


def _evaluate(node: onnx.NodeProto, arrays: dict[str, NDArray[Any]], opset: int) -> list[NDArray[Any]] | None:
    untyped = onnx.helper.make_empty_tensor_value_info
    graph = onnx.helper.make_graph([node], "node", list(map(untyped, arrays)), list(map(untyped, node.output)))
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(graph, opsets={"": opset}).run(None, arrays)]
    except Exception:  # a node that fails stays, since it may never run
        return None


def _sizes(node: onnx.NodeProto, inputs: dict[str, Fact], opset: int) -> NDArray[np.int64] | None:
    """The result as dimensions, if the node reads a shape or only moves pieces of one."""
    if node.op_type in ("Shape", "Size") and (shape := inputs[node.input[0]].shape) is not None:
        sizes = np.array([-1 if dim is None else dim for dim in shape], np.int64)
        if node.op_type == "Size":
            return np.array(sizes.prod() if (sizes >= 0).all() else -1)
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        return sizes[bounds.get("start") : bounds.get("end")]
    if node.op_type not in _MOVES_SIZES or all(fact.sizes is None for fact in inputs.values()):
        return None
    moved = node.input if node.op_type == "Concat" else node.input[:1]
    if any(inputs[name].constant is None for name in node.input[len(moved) :] if name):
        return None
    if any(inputs[name].constant is None and inputs[name].sizes is None for name in moved):
        return None
    results = _evaluate(
        node, {name: fact.array if fact.sizes is None else fact.sizes for name, fact in inputs.items()}, opset
    )
    return results[0] if results else None
