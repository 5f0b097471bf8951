// Constant folding, in the steps of PyTorch's pass of this name: go through a block in order, test that a node's inputs
// are constant, evaluate it by operator and opset to an optional result, replace its uses, and drop what is left
// unused.
//
// One thing differs. The uses are replaced after the walk, and only where storage/ finds that worth the bytes.
#include "passes/constant_fold.h"

#include <unordered_map>

namespace ofn {
namespace {

constexpr int64_t kEagerBytes = 1024, kEagerWork = 64 << 10;
constexpr int kDeepestRecipe = 12;

bool inputs_are_constant(const Op& op) {
  return std::ranges::all_of(op.inputs, [](const Facts* input) { return !input || input->constant; });
}

bool has_only_empty_results(const Op& op) {
  return std::ranges::all_of(
      op.outputs, [](const Facts& output) { return static_count(output.type) == 0 && is_real(output.type.elem); });
}

// A recipe is run again for each that reads it, so where chains of them meet, the work could double at each step.
void settle_where_chains_meet(const Op& op) {
  const auto is_chain = [](const Facts* input) { return input && input->constant->depth() >= 2; };
  if (std::ranges::count_if(op.inputs, is_chain) < 2) return;
  for (const Facts* input : op.inputs) {
    if (is_chain(input)) input->constant->settle();
  }
}

// Small values are computed at once. Large ones wait until they are read or written.
void settle_small_results(Op& op) {
  for (Facts& output : op.outputs) {
    TensorPtr tensor = std::exchange(output.constant, nullptr);
    if (!tensor) continue;
    if (tensor->type() == ElemType::kString) {
      // Copies share their characters, but whatever compares, hashes or measures them goes through each.
      op.runtime.charge(tensor->bytes());
      op.runtime.charge(stored_size(*tensor));
    }
    if ((tensor->bytes() <= kEagerBytes && tensor->work() <= kEagerWork) || tensor->depth() > kDeepestRecipe)
      tensor->settle();
    output.constant = std::move(tensor);
  }
}

// The name of the weight that a new value was computed from. Sizes and indices are no weights.
std::string_view name_of_source(const Analysis& analysis, const Value* value) {
  const TensorPtr& tensor = analysis.facts(*value).constant;
  if (tensor->type() == ElemType::kInt64 || tensor->type() == ElemType::kBool) return {};
  while (value && value->name.empty()) value = value->producer ? value->producer->input(0) : nullptr;
  return value && analysis.facts(*value).constant ? value->name : "";
}

// Constant nodes become initializers, except where those are not allowed or not read by every runtime.
int64_t lift_constant_nodes(Session& session, const Graph& graph) {
  const bool is_main = graph.role == Graph::Role::kMain;
  if (!session.analysis.was_walked(graph) || (!is_main && session.model.ir_version < 4)) return 0;
  const bool nodes_hold_any_type = default_opset(session.model.opsets) >= 9;
  int64_t lifted = 0;
  for (const Node* node : graph.nodes) {
    if (!node->is("Constant") || !node->output() || (!node->is_new && !session.storage.is_foldable(*node))) continue;
    const Value& value = *node->output();
    TensorPtr tensor = stored_constant(session.analysis, value);
    if (!tensor || (value.is_output && !is_main && nodes_hold_any_type)) continue;
    session.editor.make_initializer(value, std::move(tensor));
    ++lifted;
  }
  if (lifted > 0) session.editor.close_gaps(graph);
  return lifted;
}

}  // namespace

bool evaluate_constants(Op& op, RareOperators* rare_operators) {
  const OpRule& rule = *op.node.rule;
  const bool constant = inputs_are_constant(op);
  if (constant && rule.evaluate) {
    settle_where_chains_meet(op);
    rule.evaluate(op);
  } else if (constant && rule.has(kReference) && has_only_empty_results(op)) {
    for (size_t index = 0; index < op.outputs.size(); ++index)
      op.produce(Tensor::of(op.out_elem(index), op.out_shape(index), Ints{}), index);
  } else if (constant && rule.has(kReference) && rare_operators) {
    rare_operators->evaluate(op);
  }
  settle_small_results(op);
  return constant;
}

int64_t replace_folded_nodes(Session& session) {
  const std::vector<const Value*> chosen = plan_storage(session.storage, session.analysis);
  std::unordered_map<const Graph*, std::vector<const Value*>> by_graph;
  for (const Value* value : chosen) by_graph[value->graph].push_back(value);
  session.model.for_each_root([&](const Graph& root, const Opsets& opsets) {
    for_each_graph(root, [&](const Graph& graph) {
      if (!by_graph.contains(&graph)) return;
      std::vector<const Node*> constants;
      for (const Value* value : by_graph[&graph]) {
        const TensorPtr& tensor = session.analysis.facts(*value).constant;
        if (value->name.empty()) session.editor.rename(*value, name_of_source(session.analysis, value));
        constants.push_back(&session.editor.give_constant_node(*value, tensor->view(tensor->shape()), opsets));
      }
      session.editor.prepend(graph, constants);
    });
  });
  auto edits = int64_t(chosen.size());
  for_each_graph(*session.model.graph, [&](const Graph& graph) { edits += lift_constant_nodes(session, graph); });
  return edits;
}

}  // namespace ofn
