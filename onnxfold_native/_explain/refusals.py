"""What a converter would refuse, and what the user can do about it."""

from __future__ import annotations

from collections.abc import Sequence

from onnxfold_native import _core
from onnxfold_native._light import record
from onnxfold_native._text.words import first_of, printable, quoted

_MOST_NAMES = 3


@record(frozen=True)
class Refusal:
    """One node that breaks a clause of a converter's profile. `op_type` may also be "input", "output" or "model"."""

    op_type: str
    name: str
    clause: str
    known_from: str
    why_left: str | None
    advice: str | None


def refusals_of(core: _core.Job, converter: _core.Converter) -> list[Refusal]:
    rows = core.refusals(converter)
    pins = f"pin the sizes with {_missing_pins(core)}" if rows else ""
    return [
        Refusal(kind, name, clause, known_from, why or None, pins if is_dynamic else _cuts(before, after))
        for kind, name, clause, known_from, why, is_dynamic, before, after in rows
    ]


def _missing_pins(core: _core.Job) -> str:
    flags: dict[str, None] = {}
    for name, _, shape in core.inputs:
        if shape is None or None in shape:
            sizes = ",".join(str(size) if isinstance(size, int) else "N" for size in shape or ["N", "N"])
            flags[f"--input-shape {quoted(f'{name}={sizes}')}"] = None
        else:
            flags |= {f"--dim {quoted(f'{size}=N')}": None for size in shape if isinstance(size, str)}
    return " ".join(flags)


def _cuts(before: list[str], after: list[str]) -> str | None:
    cuts = [
        f"{side} it with {flag} {quoted(','.join(dict.fromkeys(names)))}"
        for side, flag, names in (("before", "--outputs", before), ("after", "--inputs", after))
        if names
    ]
    return f"cut {', or '.join(cuts)}" if cuts else None


def in_lines(refusals: Sequence[Refusal]) -> list[str]:
    """One for each operator and clause, with the advice for the first of its nodes."""
    groups: dict[tuple[str, str], list[Refusal]] = {}
    for refusal in refusals:
        groups.setdefault((refusal.op_type, refusal.clause), []).append(refusal)
    lines = []
    for (op_type, clause), group in groups.items():
        first = group[0]
        names = first_of([f"'{one.name}'" for one in group[: _MOST_NAMES + 1]], _MOST_NAMES)
        subject = f"Its {first.name}" if op_type == "model" else f"{len(group)} {op_type} ({names})"
        why = f" It stays, since {first.why_left}." if first.why_left else ""
        advice = f" You can {first.advice}." if first.advice else ""
        lines.append(printable(f"{subject}: {clause}.{why}{advice}"))
    return lines
