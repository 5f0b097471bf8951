"""What a fold did."""

from __future__ import annotations

from onnxfold_native._explain.causes import Explanation, Remedy
from onnxfold_native._explain.refusals import Refusal
from onnxfold_native._light import Any, Literal, field, record

_RAN_OUT = "The fold met its limit on growth or on work, and left something; fold again, or raise --max-growth"


@record(frozen=True)
class Difference:
    """How far one output of the result is from the original's, at worst. Infinite for another shape or type."""

    output: str
    max_absolute: float
    max_relative: float
    agrees: bool
    proves_nothing: Literal["constant", "empty"] | None = None  # what the output was in every run


@record(frozen=True)
class Comparison:
    """How the second of two models answers, beside the first."""

    agrees: bool
    differences: list[Difference]  # for each output of the first
    verified_shapes: list[dict[str, list[int]]]  # for each run
    first_difference: str | None  # the earliest tensor that both have under one name, and that differs
    failure: str | None  # why the second does not load or run


@record(frozen=True)
class KeptNode:
    """A node that `precision` left in its wider type."""

    op_type: str
    name: str
    reason: str


@record
class Report:
    """Sizes include external data. Operator counts include subgraphs and functions."""

    source: str | None
    target: str | None
    status: Literal["folded", "skipped", "checked"] = "folded"
    ops_before: dict[str, int] = field(default_factory=dict)
    ops_after: dict[str, int] = field(default_factory=dict)
    bytes_before: int = 0
    bytes_after: int = 0
    seconds: float = 0.0
    data_file: str | None = None
    budget_ran_out: bool = False
    rules: dict[str, dict[str, int]] = field(default_factory=dict)
    numba_nodes: list[str] = field(default_factory=list)
    numba_error: str | None = None
    reference_nodes: list[str] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    verified_shapes: list[dict[str, list[int]]] = field(default_factory=list)
    first_difference: str | None = None
    cured_by_skipping: str | None = None
    remedy: Remedy | None = None
    kept_files: list[str] = field(default_factory=list)  # data files of the source that the result reads
    consumer: str | None = None  # the converter and its version, as its profile has them
    refusals: list[Refusal] = field(default_factory=list)
    precision: str | None = None
    kept_nodes: list[KeptNode] = field(default_factory=list)
    unread_inputs: list[str] = field(default_factory=list)
    shared_inputs: list[str] = field(default_factory=list)  # those that a change of the batch left as they were
    skipped_rewrites: list[str] = field(default_factory=list)  # where one of the user's rules matched in vain

    @property
    def nodes_before(self) -> int:
        """Constant nodes are data, and are not counted."""
        return sum(self.ops_before.values()) - self.ops_before.get("Constant", 0)

    @property
    def nodes_after(self) -> int:
        return sum(self.ops_after.values()) - self.ops_after.get("Constant", 0)

    def explain(self) -> str:
        """One line for each cause that left nodes in the model, and then the remedy, if `explain` found one."""
        lines = [str(explanation) for explanation in self.explanations]
        if self.budget_ran_out and not any(one.cause in ("too_large", "past_limit") for one in self.explanations):
            lines.append(_RAN_OUT)
        return "\n".join([*lines, *map(str, filter(None, [self.remedy]))])

    def to_dict(self) -> dict[str, Any]:
        """One entry of `--report-json`."""
        entry: dict[str, Any] = _as_plain_data(self)
        entry |= {"error": None, "nodes_before": self.nodes_before, "nodes_after": self.nodes_after}
        for written, explanation in zip(entry["explanations"], self.explanations, strict=True):
            written["message"] = str(explanation)
        for difference in entry["differences"]:  # JSON has no infinity
            difference.update({key: None for key, value in difference.items() if value == float("inf")})
        return entry


def _as_plain_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_plain_data, value))
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return value if fields is None else {name: _as_plain_data(one) for name, one in fields.items()}
