"""Why nodes were left, in words, grouped by cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from onnxfold_native import _core
from onnxfold_native._light import field, record
from onnxfold_native._text.words import listing, printable, quoted, some_of

Cause = tuple[str, str]  # with its subject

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
        "depends",
        "depend",
        "on initializers that are also inputs, which a caller may replace",
        "make them constant with --freeze-initializers",
    ),
    "not_loaded": ("reads", "read", "external data that is not loaded", "load it, or use fold_file"),
    "random": ("is", "are", "random", ""),
    "quantized": ("stays", "stay", "because runtimes match on quantization", ""),
    "unknown_operator": ("has", "have", "an operator, an opset or an attribute that is not known", ""),
    "no_evaluator": ("has", "have", "constant inputs, but no evaluator", ""),
    "too_large": ("has", "have", "a result too large for the growth budget", "raise it with --max-growth {subject}"),
    "past_limit": ("is", "are", "past a limit: {subject}", ""),
    "would_fail": ("would", "would", "fail if run: {subject}", "check the model and the pinned sizes"),
    "not_proved": ("is", "are", "left because {subject}", ""),
    "not_lowered": ("is", "are", "forbidden, but {subject}", ""),
    "needs_opset": (
        "ends an idiom",
        "end idioms",
        "that can be fused from opset {subject} on",
        "raise it with --opset {subject}",
    ),
    "no_kernel": ("has", "have", "no kernel in ONNX Runtime 1.32 at opset {subject}", "for it, give a lower --opset"),
    "protected": ("stays", "stay", "as written, so that the model still loads and its names still hold", ""),
    "pass_skipped": ("needs", "need", "the pass {subject}", "do not skip it"),
}


@record(frozen=True)
class Explanation:
    """The nodes that a cause keeps in the model. If `also` has further causes, all must be removed."""

    cause: str
    subject: str
    ops: dict[str, int]
    nodes: list[str]
    also: list[Cause] = field(default_factory=list)

    @property
    def causes(self) -> list[Cause]:
        return [(self.cause, self.subject), *self.also]

    @property
    def remedy(self) -> str:
        """What would let them fold; empty if nothing would."""
        remedies = [
            CAUSES[cause][3].format(subject=subject, flag_subject=quoted(subject)) for cause, subject in self.causes
        ]
        return f"give {' '.join(one[one.index('--') :] for one in remedies)}" if self.also else remedies[0]

    def __str__(self) -> str:
        counts = listing([f"{count} {op_type}" for op_type, count in self.ops.items()])
        verb = f"node {CAUSES[self.cause][0]}" if len(self.nodes) == 1 else f"nodes {CAUSES[self.cause][1]}"
        reasons = listing([CAUSES[cause][2].format(subject=subject) for cause, subject in self.causes])
        remedy = f"; {self.remedy}" if self.remedy else ""
        return printable(f"{counts} {verb} {reasons}{remedy} (see {some_of(self.nodes, 3)})")


@record(frozen=True)
class Remedy:
    """The command with the fewest further flags that removes the most. It was tried, with its example values."""

    command: str
    flags: list[str]  # those that it adds
    left_to_explain: int
    nodes_after: int

    def __str__(self) -> str:
        effect = f"This leaves {self.left_to_explain} such nodes of {self.nodes_after} in all. Its values are examples:"
        return f"{effect}\n{printable(self.command)}"


def grouped(rows: Iterable[tuple[Sequence[Cause], dict[str, int], Sequence[str]]]) -> list[Explanation]:
    """One for each set of causes, the largest first."""
    groups: dict[tuple[Cause, ...], tuple[Counter[str], list[str]]] = {}
    for causes, ops, nodes in rows:
        all_ops, all_nodes = groups.setdefault(tuple(causes), (Counter(), []))
        all_ops.update(ops)
        all_nodes.extend(nodes)
    explanations = [Explanation(*causes[0], dict(ops), nodes, [*causes[1:]]) for causes, (ops, nodes) in groups.items()]
    return sorted(explanations, key=lambda one: -len(one.nodes))


def explanations_of(core: _core.Job) -> list[Explanation]:
    return grouped(
        (
            [
                (cause, _rounded_up(core.growth_needed) if cause == "too_large" else subject)
                for cause, subject in causes
            ],
            Counter(op_type for op_type, _ in nodes),
            [label for _, label in nodes],
        )
        for causes, nodes in core.explanations
    )


def _rounded_up(count: int) -> str:
    return f"{-(-count // 2**10)}KiB" if count < 2**23 else f"{-(-count // 2**20)}MiB"
