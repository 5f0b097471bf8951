"""Why nodes were left, in words, grouped by cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from onnxfold_native.text import printable

# For each cause that the core names: what is so of one node, of several, and the remedy.
CAUSES = {
    "named_dimension": ("depends", "depend", "on dimension '{subject}'", "pin it with --dim {flag_subject}=N"),
    "unnamed_dimension": (
        "depends",
        "depend",
        "on a dynamic dimension of input '{subject}'",
        "pin it with --input-shape {flag_subject}=N,...",
    ),
    "computed_dimension": ("depends", "depend", "on a size that {subject} works out at run time", ""),
    "unknown_rank": ("reads", "read", "a tensor whose rank is unknown", ""),
    "input_value": (
        "depends",
        "depend",
        "on the value of input '{subject}'",
        "fix it with --input-value {flag_subject}=VALUE",
    ),
    "data": ("depends", "depend", "on values that are computed at run time", ""),
    "in_function": ("is", "are", "in a function, which must serve all its calls", "inline it with --inline-functions"),
    "overridable": (
        "reads",
        "read",
        "initializers that are also inputs, so a caller may replace them",
        "make them constant with --freeze-initializers",
    ),
    "not_loaded": ("reads", "read", "external data that is not loaded", "load it, or use fold_file"),
    "random": ("is", "are", "random", ""),
    "quantized": ("stays", "stay", "because runtimes match on quantization", ""),
    "unknown_operator": ("has", "have", "an operator, an opset or an attribute that is not known", ""),
    "no_evaluator": ("has", "have", "constant inputs, but no evaluator", ""),
    "too_large": ("has", "have", "a result too large for the growth budget", "raise it with --max-growth"),
    "past_limit": ("is", "are", "past a limit: {subject}", ""),
    "would_fail": ("would", "would", "fail if run: {subject}", "check the model and the pinned sizes"),
    "not_proved": ("is", "are", "left because {subject}", ""),
    "protected": ("stays", "stay", "as written, so that the model still loads and its names still hold", ""),
    "pass_skipped": ("needs", "need", "the pass {subject}", "do not skip it"),
}


@dataclass(frozen=True)
class Explanation:
    """The nodes that one cause keeps in the model."""

    cause: str
    subject: str
    ops: dict[str, int]
    nodes: list[str]

    @property
    def remedy(self) -> str:
        """What would let them fold; empty if nothing would."""
        import shlex

        return CAUSES[self.cause][3].format(flag_subject=shlex.quote(self.subject))

    def __str__(self) -> str:
        singular, plural, rest, _ = CAUSES[self.cause]
        counts = " and ".join(f"{count} {op_type}" for op_type, count in self.ops.items())
        verb = f"node {singular}" if len(self.nodes) == 1 else f"nodes {plural}"
        sentence = f"{counts} {verb} {rest.format(subject=self.subject)}"
        return printable(f"{sentence}; {self.remedy}" if self.remedy else sentence)


def group_by_cause(rows: Iterable[tuple[str, str, str, str]]) -> list[Explanation]:
    """From the core's (cause, subject, operator, node) rows. The largest group comes first."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for cause, subject, op_type, node in rows:
        groups.setdefault((cause, subject), []).append((op_type, node))
    return [
        Explanation(cause, subject, dict(Counter(op_type for op_type, _ in members)), [node for _, node in members])
        for (cause, subject), members in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]
