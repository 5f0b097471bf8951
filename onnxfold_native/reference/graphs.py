"""Reading and rearranging GraphProtos."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Iterator
from typing import Any

import onnx

from onnxfold_native.errors import FoldError


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for one in node.attribute for graph in ([one.g] if one.HasField("g") else one.graphs)]


def defined(graph: onnx.GraphProto) -> set[str]:
    tensors = [*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)]
    names = {info.name for info in graph.input} | {tensor.name for tensor in tensors}
    return (names | {name for node in graph.node for name in node.output}) - {""}


def reads(node: onnx.NodeProto) -> set[str]:
    """What a node reads from its own graph or an outer one, in its subgraphs too."""
    names = set(node.input) - {""}
    for graph in subgraphs(node):
        names |= {info.name for info in graph.output}.union(*map(reads, graph.node)) - defined(graph)
    return names


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    nodes = list(graph.node)
    places = {name: place for place, node in enumerate(nodes) for name in node.output}
    needs = {place: sorted(places[name] for name in reads(node) if name in places) for place, node in enumerate(nodes)}
    if all(other < place for place, others in needs.items() for other in others):
        return nodes
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError:
        raise FoldError("invalid_model", "the graph has a cycle") from None


def needed(
    nodes: list[onnx.NodeProto], wanted: Iterable[str], given: Iterable[str] = ()
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that compute `wanted` when `given` is at hand, and all the names that are read on the way."""
    names, stops, kept = set(wanted), set(given), []
    for node in reversed(nodes):
        if not node.output or any(name in names and name not in stops for name in node.output):
            kept.append(node)
            names |= reads(node)
    return kept[::-1], names


def rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for inner in all_graphs(graph):
        named: list[Any] = [*inner.input, *inner.output, *inner.value_info, *inner.initializer]
        for entry in [*named, *(sparse.values for sparse in inner.sparse_initializer)]:
            entry.name = names.get(entry.name, entry.name)
        for node in inner.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]


def keep_only(field: Any, names: set[str]) -> None:
    """In place, so that no weight is copied."""
    for index in reversed(range(len(field))):
        if field[index].name not in names:
            del field[index]
