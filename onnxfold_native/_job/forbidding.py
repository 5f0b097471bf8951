"""The check of `forbid_ops`."""

from __future__ import annotations

from collections.abc import Collection

from onnxfold_native import _core
from onnxfold_native._text.words import some_of
from onnxfold_native.errors import FoldError, bad_option


def check(profile: _core.Profile, result: _core.Job, ops_before: Collection[str]) -> None:
    if not (forbidden := profile.forbidden_ops):
        return
    left = result.forbidden_nodes(profile)
    for op_type in forbidden:
        if op_type not in left:
            _refuse_if_unknown(op_type, ops_before)
    if left:
        offenders = [
            f"{len(nodes)} {op_type} ({some_of(nodes, 5)})" for op_type in forbidden if (nodes := left.get(op_type))
        ]
        raise FoldError("forbidden_ops", f"forbidden operators remain: {'; '.join(offenders)}")


def _refuse_if_unknown(op_type: str, in_model: Collection[str]) -> None:
    """A misspelt name would pass with every such node left."""
    known = {*in_model, *(f"{domain}.{name}" if domain else name for domain, name, _, _ in _core.operators())}
    known |= {name.rpartition(".")[2] for name in known}
    if op_type in known:
        return
    import difflib

    import onnx

    known |= {schema.name for schema in onnx.defs.get_all_schemas()}
    if op_type not in known:
        by_lower_case = {name.lower(): name for name in sorted(known)}
        near = difflib.get_close_matches(op_type.lower(), by_lower_case, 1)
        hint = f"; did you mean {by_lower_case[near[0]]}?" if near else ""
        raise bad_option(f"neither ONNX nor the model has an operator '{op_type}' to forbid{hint}")
