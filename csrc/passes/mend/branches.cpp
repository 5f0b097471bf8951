// A loader checks every branch and body, also one that never runs. What it would refuse there gets a form that fails
// only when it is run. Each such form reads the condition, which no loader and no fold can know.
#include "analysis/control_flow.h"
#include "rewrite/emit/formula.h"

namespace ofn {
namespace {

Formula in_shape(Rewriter& rewriter, const Value* value, const Ints& shape) {
  if (rewriter.facts(value).type.shape == as_shape(shape)) return {rewriter, value};
  return {rewriter, rewriter.emit("Reshape", {value, rewriter.emit_constant(shape)})};
}

// Of that type and rank. It reads past the end of a tensor with one element.
const Value* emit_failure(Rewriter& rewriter, const Value* index, const Type& type, size_t rank) {
  if (type.element) {
    const Value* item = emit_failure(rewriter, index, *type.element, 1);
    return rewriter.emit(type.kind == TypeKind::kSequence ? "SequenceConstruct" : "Optional", {item});
  }
  const Ints ones(rank + 1, 1);
  decline_unless(ones.size() <= limits::kRank, "its rank is past the limit");
  const TensorPtr one =
      type.elem == ElemType::kString ? Tensor::of_strings(ones, {""}) : Tensor::of(type.elem, ones, Ints{0});
  if (rewriter.forbids_any("Gather") && rewriter.opset() >= 11)
    return rewriter.emit("GatherND", {rewriter.emit_constant(one), in_shape(rewriter, index, {1})});
  return rewriter.emit("Gather", {rewriter.emit_constant(one), index});
}

// A shape without axes, of which only the run shows that it has none. An Expand by it changes nothing, and leaves a
// loader without the rank.
const Value* emit_unknown_rank(Rewriter& rewriter, const Value* truth) {
  decline_unless(!rewriter.constant(truth), "its condition is known");
  const Value* never = in_shape(rewriter, rewriter.emit("Xor", {truth, truth}), {1});
  return rewriter.emit("Compress", {rewriter.emit_constant(Ints{1}), never});
}

const Value* emit_unranked(Rewriter& rewriter, const Value* value, const Value* no_axes) {
  const bool is_tensor = value && rewriter.facts(value).type.kind == TypeKind::kTensor;
  return is_tensor ? rewriter.emit("Expand", {value, no_axes}) : value;
}

const Value* emit_if(Rewriter& rewriter, const Node& old, const std::function<const Graph&(const Graph&)>& new_branch) {
  Attributes branches;
  for (const std::string_view name : {"else_branch", "then_branch"})
    branches.push_back(Attribute::of_graph(name, new_branch(*old.subgraph(name))));
  return rewriter.replace_all_outputs(rewriter.emit_node({"If", old.inputs, std::move(branches), old.outputs.size()}));
}

}  // namespace

const Value* stub_failing_branch(Rewriter& rewriter, const Node& node) {
  const Graph *first = node.subgraph("then_branch"), *second = node.subgraph("else_branch");
  if (rewriter.must_fail(*first) == rewriter.must_fail(*second) || !first->inputs.empty() || !second->inputs.empty())
    return nullptr;
  const Graph& sound = rewriter.must_fail(*first) ? *second : *first;
  const auto fail = [&](Rewriter::Values results) {
    const Formula index = in_shape(rewriter, node.input(0), {}).as(ElemType::kInt64) + 1;
    for (size_t place = 0; place < results.size(); ++place) {
      const Type type = rewriter.facts(sound.outputs[place]->value).type;
      results[place] = emit_failure(rewriter, index, type, type.shape ? type.shape->size() : 1);
    }
    return results;
  };
  return emit_if(rewriter, node, [&](const Graph& branch) -> const Graph& {
    if (&branch != &sound) return rewriter.emit_branch(branch, false, fail);
    Copier copier = rewriter.copier();
    return rewriter.copy_body(copier, branch, {{}, std::vector(branch.outputs.size(), true)});
  });
}

const Value* unrank_branch_results(Rewriter& rewriter, const Node& node) {
  if (rewriter.obstacle(node).kind != Obstacle::Kind::kMisread) return nullptr;
  const Value* no_axes = emit_unknown_rank(rewriter, node.input(0));
  return emit_if(rewriter, node, [&](const Graph& branch) -> const Graph& {
    return rewriter.emit_branch(branch, true, [&](Rewriter::Values results) {
      for (const Value*& result : results) result = emit_unranked(rewriter, result, no_axes);
      return results;
    });
  });
}

// For a node that a runtime may run after all, and one in the body of a Loop that may never start.
const Value* unrank_inputs(Rewriter& rewriter, const Node& node) {
  const auto& owners = rewriter.in_scope().owners;
  const Obstacle& obstacle = rewriter.obstacle(node);
  if (owners.empty() || node.has_subgraphs || !obstacle.is_failure()) return nullptr;
  const Node& owner = *owners.back();
  const bool may_never_run = owner.is("Loop") && !surely_starts(rewriter.op(owner));
  if (obstacle.kind == Obstacle::Kind::kMustFail && !may_never_run) return nullptr;
  const Value* truth = owner.is("If") ? owner.input(0) : owner.is("Loop") ? node.graph->inputs[1]->value : nullptr;
  if (!truth) return nullptr;
  const Value* no_axes = emit_unknown_rank(rewriter, truth);
  NewNode same{node.op_type, {}, node.attributes, node.outputs.size()};
  for (const Value* input : node.inputs) same.inputs.push_back(emit_unranked(rewriter, input, no_axes));
  return node.domain.empty() ? rewriter.replace_all_outputs(rewriter.emit_node(std::move(same))) : nullptr;
}

// A loader checks the size of an axis that is squeezed, and not of one that is gathered from.
const Value* squeeze_by_gather(Rewriter& rewriter, const Node& node) {
  auto axes = rewriter.op(node).ints({"axes", 1, 13});
  if (rewriter.obstacle(node).kind != Obstacle::Kind::kMisread || !axes || axes->empty()) return nullptr;
  // Each Gather must leave the numbers of the other axes as they are.
  std::ranges::sort(*axes, std::greater{}, [](int64_t axis) { return axis < 0 ? -(axis + 1) : axis; });
  const Value *result = node.input(0), *first = rewriter.emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{0}));
  for (const int64_t axis : *axes) result = rewriter.emit("Gather", {result, first}, {Attribute::of_int("axis", axis)});
  return result;
}

}  // namespace ofn
