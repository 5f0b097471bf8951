"""Knowing is not storing: which known values of one graph become constants."""

from __future__ import annotations

from collections.abc import Mapping

import onnx

from onnxfold_native.reference.facts import Fact
from onnxfold_native.reference.graphs import needed, reads

_SMALL = 1024
_HEADER = 16


def choose(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], foldable: set[str], facts: Mapping[str, Fact], budget: int
) -> tuple[list[str], int]:
    """The values to store, and the budget that is left.

    Values that are linked by large constants form a group. A group pays for what the rest of the graph reads of it,
    and is credited with the weights that only it reads. Of a group that costs too much, the small values are stored.
    """
    folding = [node for node in nodes if foldable.intersection(node.output)]
    outside = {info.name for info in graph.output}.union(
        *(reads(node) for node in nodes if not foldable.intersection(node.output))
    )
    weights = {tensor.name for tensor in graph.initializer} | {
        node.output[0] for node in nodes if node.op_type == "Constant"
    }

    def size(name: str) -> int:
        return facts[name].bytes or 0

    group_of: dict[str, list[str]] = {}
    for node in folding:
        linked = [
            *node.output,
            *(name for name in reads(node) if size(name) > _SMALL and facts[name].constant is not None),
        ]
        largest, *others = sorted((group_of.setdefault(name, [name]) for name in linked), key=len, reverse=True)
        for name in (name for other in others for name in other if group_of[name] is not largest):
            largest.append(name)
            group_of[name] = largest

    offers = []
    for group in {id(group): group for group in group_of.values()}.values():
        wanted = sorted(name for name in group if name in outside and name in foldable)
        credit = sum(size(name) for name in group if name in weights and name not in outside)
        offers.append((sum(size(name) + _HEADER for name in wanted) - credit, wanted))

    chosen: list[str] = []
    for cost, wanted in sorted(offers):
        if cost <= budget:
            chosen += wanted
            budget -= max(cost, 0)
    remaining = needed(nodes, (info.name for info in graph.output), chosen)[1] & foldable
    for name in sorted(remaining.difference(chosen), key=lambda name: (size(name), name)):
        if size(name) <= min(_SMALL, budget - _HEADER):
            chosen.append(name)
            budget -= size(name) + _HEADER
    return chosen, budget
