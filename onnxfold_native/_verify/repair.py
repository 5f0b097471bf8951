"""Putting back into float32 the fewest nodes with which a halved model gives the original's answers."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence

Repairs = dict[str, str]  # a reason for each node
OVERFLOWS = "it overflowed in the check"
LOSES_THE_ANSWER = "it lost the answer in the check"
_MOST_TRIALS = 40


def fewest_repairs(
    nodes: Sequence[tuple[str, list[str]]], too_large: Collection[str], agrees: Callable[[Repairs], bool]
) -> Repairs | None:
    """`nodes` are in the order of the graph, each with its halved tensors. None if even all of them do not help."""
    overflows = {node: OVERFLOWS for node, tensors in nodes if any(name in too_large for name in tensors)}
    if overflows and agrees(overflows):
        return overflows
    rest = [node for node, _ in nodes if node not in overflows]
    kept = overflows | dict.fromkeys(rest, LOSES_THE_ANSWER)
    if not rest or not agrees(kept):
        return None
    # Stretches of the graph are halved again, the longest first. One that cannot be is tried in two parts.
    stretches = deque(_halves(rest))
    for _ in range(_MOST_TRIALS):
        if not stretches:
            break
        stretch = stretches.popleft()
        fewer = {node: kept[node] for node in kept.keys() - stretch}
        if agrees(fewer):
            kept = fewer
        else:
            stretches += _halves(stretch)
    return kept


def _halves(stretch: list[str]) -> list[list[str]]:
    middle = len(stretch) // 2
    return [stretch[:middle], stretch[middle:]] if middle else []
