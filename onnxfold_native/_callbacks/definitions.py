"""The functions by which ONNX defines some of its operators, for the core to put in their place."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

InputType = tuple[bool, int, Sequence[int] | None]


def _versions(op_type: str, opset: int) -> tuple[list[int], list[int]]:
    """The opsets up to `opset` with a fixed function, and those with one that is built for each node."""
    if opset > onnx.defs.onnx_opset_version() or not onnx.defs.has(op_type, opset):
        return [], []
    schema = onnx.defs.get_schema(op_type, opset)
    return (
        [version for version in schema.function_opset_versions if version <= opset],  # type: ignore[attr-defined]
        [version for version in schema.context_dependent_function_opset_versions if version <= opset],  # type: ignore[attr-defined]
    )


def exists(op_type: str, opset: int) -> bool:
    return any(_versions(op_type, opset))


def _type_proto(is_sequence: bool, element: int, shape: Sequence[int] | None) -> onnx.TypeProto:
    if not element:
        return onnx.TypeProto()
    sizes = None if shape is None else [None if size < 0 else size for size in shape]
    tensor = onnx.helper.make_tensor_type_proto(element, sizes)
    return onnx.helper.make_sequence_type_proto(tensor) if is_sequence else tensor


def model_of(call: bytes, types: Sequence[InputType], outputs: Sequence[bool]) -> bytes:
    """A model that holds the function for the one node of `call`, or no bytes if onnx cannot build it."""
    model = onnx.ModelProto.FromString(call)
    node, opset = model.graph.node[0], model.opset_import[0].version
    node.output[:] = [name if present else "" for name, present in zip(node.output, outputs, strict=True)]
    schema = onnx.defs.get_schema(node.op_type, opset)
    fixed, built = _versions(node.op_type, opset)
    if fixed:
        body = schema.get_function_with_opset_version(max(fixed))  # type: ignore[attr-defined]
    else:
        given = [_type_proto(*one).SerializeToString() for one in types]
        try:
            body = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                max(built), node.SerializeToString(), given
            )
        except (ValueError, RuntimeError):
            return b""
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        return b""
    # A result that the node leaves out is listed, though nothing computes it.
    computed = {name for step in function.node for name in step.output}
    function.output[:] = [name if name in computed else function.output[0] for name in function.output]
    function.attribute_proto.extend(one.default_value for one in schema.attributes.values() if one.default_value.name)
    holder = onnx.ModelProto(ir_version=10, opset_import=model.opset_import, functions=[function])
    holder.graph.name = node.op_type
    return holder.SerializeToString()
