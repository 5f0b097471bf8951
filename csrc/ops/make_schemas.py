"""python csrc/ops/make_schemas.py: writes schemas.inc from the installed onnx."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import onnx

NEWEST_OPSET = 29
OLDEST_OPSET = 7
TypeSet = tuple[int, int, int]


def type_set(allowed: Sequence[str]) -> TypeSet:
    """One bit for each element type: of tensors, of sequences, and of optionals."""
    masks = [0, 0, 0]
    for name in allowed:
        if match := re.fullmatch(r"(optional\()?(seq\()?tensor\((\w+)\)+", name):
            masks[2 if match[1] else 1 if match[2] else 0] |= 1 << onnx.TensorProto.DataType.Value(match[3].upper())
    return masks[0], masks[1], masks[2]


def schemas() -> list[onnx.defs.OpSchema]:
    """Each version that is in force at one of our opsets, by name and then by age."""
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain}
    found = {
        (name, schema.since_version): schema
        for name in names
        for opset in range(OLDEST_OPSET, NEWEST_OPSET + 1)
        if onnx.defs.has(name, opset) and (schema := onnx.defs.get_schema(name, opset))
    }
    return [found[key] for key in sorted(found)]


def defaults(schema: onnx.defs.OpSchema) -> str:
    """Of the attributes that hold one number or one word."""
    found = []
    for name, attribute in sorted(schema.attributes.items()):
        default = attribute.default_value
        words = {
            default.INT: f"i{default.i}",
            default.FLOAT: f"f{default.f:.9g}",
            default.STRING: f"s{default.s.decode()}",
        }
        if default.type in words:
            found.append(f"{name}={words[default.type]}")
    return " ".join(found)


def row(schema: onnx.defs.OpSchema, sets: dict[TypeSet, int]) -> str:
    if schema.deprecated:
        return f'{{"{schema.name}", {schema.since_version}, kWithdrawn, "", "", {{}}, "", "", false}},'
    allowed = {one.type_param_str: one.allowed_type_strs for one in schema.type_constraints}
    variables = list(dict.fromkeys(one.type_str for one in [*schema.inputs, *schema.outputs]))

    def letters(parameters: Sequence[onnx.defs.OpSchema.FormalParameter]) -> str:
        repeats = any(one.option == onnx.defs.OpSchema.FormalParameterOption.Variadic for one in parameters)
        return "".join(chr(ord("a") + variables.index(one.type_str)) for one in parameters) + "*" * repeats

    has_definition = str(schema.has_function or schema.has_context_dependent_function).lower()  # type: ignore[attr-defined]
    numbers = ", ".join(str(sets.setdefault(type_set(allowed.get(name, [name])), len(sets))) for name in variables)
    return (
        f'{{"{schema.name}", {schema.since_version}, {schema.min_input}, "{letters(schema.inputs)}", '
        f'"{letters(schema.outputs)}", {{{numbers}}}, "{" ".join(sorted(schema.attributes))}", '
        f'"{defaults(schema)}", {has_definition}}},'
    )


def table() -> str:
    sets: dict[TypeSet, int] = {}
    rows = [row(schema, sets) for schema in schemas()]
    return "\n".join(
        [
            "// Written by make_schemas.py from ONNX's operator schemas. Do not edit.",
            "constexpr TypeSet kTypeSets[] = {",
            *(f"{{{tensors:#x}, {sequences:#x}, {optionals:#x}}}," for tensors, sequences, optionals in sets),
            "};",
            "constexpr Schema kSchemas[] = {",
            *rows,
            "};",
            "",
        ]
    )


if __name__ == "__main__":
    Path(__file__).with_name("schemas.inc").write_text(table())
