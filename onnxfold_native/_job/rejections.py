"""The checks of `forbid_ops`, `max_rank` and `keep_float32`."""

from __future__ import annotations

from collections.abc import Collection

from onnxfold_native import _core
from onnxfold_native._job.job import Job
from onnxfold_native._text.words import first_of
from onnxfold_native.errors import FoldError, bad_option


def check(job: Job, result: _core.Job) -> None:
    settings, original = job.settings, job.before or result
    for name in settings.keep_float32:
        if not result.has_name(name) and not job.unfolded().has_name(name):
            _refuse_if_unknown(name, original.ops_before, "a node, a tensor or an operator '{}' to keep in float32")
    if not (settings.forbid_ops or settings.max_rank):
        return
    left: dict[str, list[str]] = {name: [] for name in settings.forbid_ops}
    too_high = []
    for clause, subject, kind, label, why in result.rejections(settings.demands()):
        if clause == "operator":
            left[subject].append(f"{kind} '{label}'" if subject.endswith(".*") else f"'{label}'")
        elif clause == "rank":
            too_high.append(f"{kind} '{label}'" + f" ({why})" * bool(why))
    for name, nodes in left.items():
        if not nodes:
            _refuse_if_unknown(name, original.ops_before, "an operator '{}' to forbid")
    if offenders := [f"{len(nodes)} {name} ({first_of(nodes, 5)})" for name, nodes in left.items() if nodes]:
        raise FoldError("forbidden_ops", f"forbidden operators remain: {'; '.join(offenders)}")
    if too_high:
        raise FoldError("max_rank", f"more than {settings.max_rank} axes remain at {first_of(too_high, 3)}")


def _refuse_if_unknown(op_type: str, in_model: Collection[str], what: str) -> None:
    """A misspelt name would pass with every such node left."""
    known = {*in_model, *(f"{domain}.{name}" if domain else name for domain, name, _, _ in _core.operators())}
    parts = [name.rpartition(".") for name in known]
    known |= {name for _, _, name in parts} | {f"{domain}.*" for domain, _, _ in parts if domain}
    if op_type in known:
        return
    import difflib

    import onnx

    known |= {schema.name for schema in onnx.defs.get_all_schemas()}
    if op_type not in known:
        by_lower_case = {name.lower(): name for name in sorted(known)}
        near = difflib.get_close_matches(op_type.lower(), by_lower_case, 1)
        hint = f"; did you mean {by_lower_case[near[0]]}?" if near else ""
        raise bad_option(f"neither ONNX nor the model has {what.format(op_type)}{hint}")
