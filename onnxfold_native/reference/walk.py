"""The walk: in order through each graph, with the facts of every value, entering or inlining the bodies."""

from __future__ import annotations

import itertools
from collections import ChainMap, deque
from collections.abc import Sequence

import onnx

from onnxfold_native.reference import graphs, storage
from onnxfold_native.reference.facts import Fact, join, rank_only, shape_of, type_only, with_axis
from onnxfold_native.reference.operators import WouldFail, derive

Scope = ChainMap[str, Fact]
_MOST_GUESSES = 70


class Walk:
    def __init__(self, model: onnx.ModelProto, passes: set[str], max_growth: int | None) -> None:
        self.model, self.passes = model, passes
        self.opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
        self.names = set().union(*map(graphs.defined, graphs.all_graphs(model.graph)))
        self.met_a_doubtful_node = False
        self.numbers = itertools.count()
        self.budget = model.ByteSize() // 100 + 2**16 if max_growth is None else max_growth

    def run(self) -> None:
        graph = self.model.graph
        self.walk(graph, ChainMap(), [join(info.type, info.type) for info in graph.input], edit=True)

    def walk(
        self, graph: onnx.GraphProto, outer: Scope, inputs: Sequence[onnx.TypeProto], edit: bool
    ) -> list[onnx.TypeProto]:
        """Returns the types of the outputs."""
        facts = outer.new_child({info.name: Fact(given) for info, given in zip(graph.input, inputs, strict=True)})
        for tensor in graph.initializer:
            if self.model.ir_version < 4 or tensor.name not in facts.maps[0]:
                facts[tensor.name] = Fact.of(tensor)
        declared = {info.name: info.type for info in [*graph.value_info, *graph.output]}
        pending, nodes, foldable = deque(graphs.in_order(graph)), [], set[str]()
        while pending:
            node = pending.popleft()
            known = {name: facts.get(name) or Fact() for name in node.input if name}
            if edit and (branch := self.live_branch(node, known)):
                pending.extendleft(reversed(self.inlined(node, branch)))
                continue
            try:
                results = (
                    self.control_flow(node, facts, edit) if graphs.subgraphs(node) else derive(node, known, self.opset)
                )
            except WouldFail:
                results = [Fact() for _ in node.output]
                self.met_a_doubtful_node = True
            for name, fact in zip(node.output, results, strict=True):
                facts[name] = fact if fact.type.WhichOneof("value") else Fact(type_only(declared.get(name, fact.type)))
            if node.op_type != "Constant" and all(fact.constant is not None for fact in results):
                plain = node.op_type in ("Shape", "Size") or all(fact.constant is not None for fact in known.values())
                foldable.update(node.output if ("constant_fold" if plain else "fold_shapes") in self.passes else ())
            nodes.append(node)

        if edit:
            self.rebuild(graph, nodes, facts, foldable)
        return [(facts.get(info.name) or Fact()).type for info in graph.output]

    def live_branch(self, node: onnx.NodeProto, known: dict[str, Fact]) -> onnx.GraphProto | None:
        if node.op_type != "If" or node.domain or "fold_if" not in self.passes or known[node.input[0]].constant is None:
            return None
        wanted = "then_branch" if known[node.input[0]].array.all() else "else_branch"
        return next(one.g for one in node.attribute if one.name == wanted and not one.g.sparse_initializer)

    def inlined(self, node: onnx.NodeProto, branch: onnx.GraphProto) -> list[onnx.NodeProto]:
        own = graphs.defined(branch)
        names = {name: self.fresh(name) for name in sorted(own)}
        for info, name in zip(branch.output, node.output, strict=True):
            if info.name in own and name:
                names[info.name] = name
        graphs.rename(branch, names)
        for inner in branch.node:
            inner.name = inner.name and self.fresh(inner.name)
        make = onnx.helper.make_node
        results = zip(branch.output, node.output, strict=True)
        return [
            *(make("Constant", [], [tensor.name], value=tensor) for tensor in branch.initializer),
            *graphs.in_order(branch),
            *(make("Identity", [info.name], [name]) for info, name in results if name and info.name != name),
        ]

    def fresh(self, stem: str) -> str:
        return next(name for number in self.numbers if (name := f"{stem}_inlined{number}") not in self.names)

    def control_flow(self, node: onnx.NodeProto, facts: Scope, edit: bool) -> list[Fact]:
        bodies = graphs.subgraphs(node)
        self.met_a_doubtful_node = True
        if node.op_type == "If" and not node.domain:
            first, second = (self.walk(branch, facts, [], edit) for branch in bodies)
            return [Fact(join(a, b)) for a, b in zip(first, second, strict=True)]
        if node.op_type not in ("Loop", "Scan") or node.domain or self.opset < 9:
            return [Fact() for _ in node.output]

        settings = {one.name: list(one.ints) or one.i for one in node.attribute}
        given = [(facts.get(name) or Fact()).type for name in node.input]
        is_loop, scanned = node.op_type == "Loop", int(settings.get("num_scan_inputs", 0))  # type: ignore[arg-type]

        def axes(name: str) -> Sequence[int]:
            return listed if isinstance(listed := settings.get(name), list) else [0] * (len(given) + len(node.output))

        counters = [rank_only(info.type) for info in bodies[0].input[:2]] if is_loop else []
        carried = given[len(counters) : len(given) - scanned]
        slices = [
            with_axis(whole, axis, False)
            for whole, axis in zip(given[len(given) - scanned :], axes("scan_input_axes"), strict=False)
        ]
        # A carried value is the join of its first value and of the body's result, since the body may run no times.
        for _ in range(_MOST_GUESSES):
            results = self.walk(bodies[0], facts, counters + carried + slices, edit=False)[is_loop:]
            guess, carried = carried, [join(a, b) for a, b in zip(carried, results, strict=False)]
            if carried == guess:
                break
        else:
            return [Fact() for _ in node.output]
        results = self.walk(bodies[0], facts, counters + carried + slices, edit)[is_loop + len(carried) :]
        stacked = [with_axis(step, axis, True) for step, axis in zip(results, axes("scan_output_axes"), strict=False)]
        if is_loop and not self.surely_starts(node, facts):  # without a turn, a runtime guesses their sizes
            stacked = [type_only(one) for one in stacked]
        return [Fact(join(one, one)) for one in carried + stacked]

    @staticmethod
    def surely_starts(loop: onnx.NodeProto, facts: Scope) -> bool:
        given = [facts.get(name) or Fact() for name in loop.input[:2] if name]
        return all(fact.constant is not None and (fact.array > 0).all() for fact in given)

    def rebuild(self, graph: onnx.GraphProto, nodes: list[onnx.NodeProto], facts: Scope, foldable: set[str]) -> None:
        outputs = [info.name for info in graph.output]
        nodes = graphs.needed(nodes, outputs)[0]
        chosen, self.budget = storage.choose(graph, nodes, foldable, facts, self.budget)
        nodes, read = graphs.needed(nodes, outputs, chosen)
        computed = {name for node in nodes for name in node.output}
        tensors = [
            onnx.numpy_helper.from_array(facts[name].array, name)
            for name in chosen
            if name in read and name not in computed
        ]
        is_main, is_ir3 = graph is self.model.graph, self.model.ir_version < 4
        if is_main:
            graph.initializer.extend(tensors)
            graph.input.extend(
                onnx.helper.make_value_info(tensor.name, facts[tensor.name].type) for tensor in tensors if is_ir3
            )
        else:
            nodes[:0] = [onnx.helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in tensors]
        del graph.node[:]
        graph.node.extend(nodes)

        inputs, weights = {info.name for info in graph.input}, {tensor.name for tensor in graph.initializer}
        if is_main and is_ir3:
            graphs.keep_only(graph.input, inputs := inputs - (weights - read))
        graphs.keep_only(graph.initializer, read | inputs)
        graphs.keep_only(graph.value_info, computed)
        if "infer_types" in self.passes:
            self.annotate(graph, facts)

    def annotate(self, graph: onnx.GraphProto, facts: Scope) -> None:
        infos = {info.name: info for info in [*graph.value_info, *graph.output]}
        for node in graph.node:
            for name in node.output:
                if name and facts[name].type.WhichOneof("value") and (name in infos or graphs.subgraphs(node)):
                    _refine((infos.get(name) or graph.value_info.add(name=name)).type, facts[name].type)


def _refine(declared: onnx.TypeProto, derived: onnx.TypeProto) -> None:
    old, new = shape_of(declared), shape_of(derived)
    if not declared.WhichOneof("value") or (new is not None and (old is None or len(old) != len(new))):
        declared.CopyFrom(derived)
    elif new is not None:
        for dim, size in zip(declared.tensor_type.shape.dim, new, strict=True):
            if size is not None:
                dim.dim_value = size
