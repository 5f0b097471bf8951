// Constant folding, in the steps of PyTorch's pass of this name: go through a block in order, test that a node's inputs
// are constant, evaluate it by operator and opset to an optional result, replace its uses, and drop what is left
// unused.
//
// One thing differs. The uses are replaced after the walk, and only where storage_plan.cpp finds that worth the bytes.
#include "passes/constant_fold.h"

#include <unordered_map>

#include "passes/rare_operators.h"
#include "passes/storage_plan.h"

namespace ofn {
namespace {

constexpr int64_t kEagerBytes = 1024, kEagerWork = 64 << 10;
constexpr int kDeepestRecipe = 12;

bool inputs_are_constant(const Op& op) {
  return std::ranges::all_of(op.inputs, [](const Facts* input) { return !input || input->constant; });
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

Node& constant_node(Model& model, Value& output, TensorPtr tensor) {
  Node& node = model.new_node();
  node.op_type = "Constant";
  node.is_new = true;
  node.attributes.push_back(Attribute::of_tensor("value", std::move(tensor)));
  node.outputs.push_back(&output);
  output.producer = &node;
  return node;
}

// A new value takes the old one's name and place, since its producer may live on for another output.
Node& replace_uses(Model& model, Value& computed) {
  Value& stored = model.new_value(*computed.graph, std::exchange(computed.name, {}));
  stored.declaration = std::exchange(computed.declaration, nullptr);
  stored.is_output = std::exchange(computed.is_output, false);
  stored.moved = std::exchange(computed.moved, true);
  stored.facts = computed.facts;
  computed.replacement = &stored;
  const TensorPtr& tensor = computed.facts.constant;
  return constant_node(model, stored, tensor->view(tensor->shape()));
}

// Constant nodes become initializers, except where those are not allowed or not read by every runtime.
int64_t lift_constant_nodes(const Session& session, Graph& graph) {
  const bool is_main = graph.role == Graph::Role::kMain;
  if (!graph.walked || (!is_main && session.model.ir_version < 4)) return 0;
  const bool nodes_hold_any_type = default_opset(session.model.opsets) >= 9;
  return int64_t(std::erase_if(graph.nodes, [&](const Node* node) {
    if (node->op_type != "Constant" || !node->output() || (!node->is_new && !node->foldable)) return false;
    Value& value = *node->output();
    const TensorPtr tensor = stored_constant(value);
    if (!tensor || (value.is_output && !is_main && nodes_hold_any_type)) return false;
    value.initializer = tensor;
    value.producer = nullptr;
    graph.initializers.push_back(&value);
    return true;
  }));
}

}  // namespace

bool evaluate_constants(Analysis& analysis, Node& node, Op& op) {
  const OpRule& rule = *node.rule;
  const bool constant = inputs_are_constant(op);
  if (constant && rule.evaluate) {
    settle_where_chains_meet(op);
    rule.evaluate(op);
  } else if (constant && rule.has(kReference) && analysis.session.reference &&
             analysis.session.selects(kConstantFold)) {
    evaluate_in_reference(analysis, node, op);
  }
  settle_small_results(op);
  return constant;
}

bool is_foldable(const Node& node, const Session& session) {
  if (node.frozen || node.leftover.cause != Leftover::Cause::kNone ||
      std::ranges::count(node.outputs, nullptr) == std::ssize(node.outputs))
    return false;
  return std::ranges::all_of(node.outputs, [&](const Value* output) {
    return !output || (output->facts.is_known() && !output->keeps_name &&
                       session.selects(output->facts.from_shapes ? kFoldShapes : kConstantFold));
  });
}

TensorPtr stored_constant(const Value& value) {
  const Node* node = value.producer;
  if (node && node->is_new && node->op_type == "Constant") {
    return node->attributes[0].name == "value" ? node->attributes[0].tensors[0] : nullptr;
  }
  const TensorPtr& tensor = value.facts.constant;
  if (!tensor || (node && !node->is("Constant")) || tensor->is_sparse()) return nullptr;
  return tensor;
}

int64_t replace_folded_nodes(Session& session) {
  Model& model = session.model;
  const std::vector<Value*> chosen = plan_storage(session);
  std::unordered_map<Graph*, std::vector<Node*>> constants;
  for (Value* value : chosen) constants[value->graph].push_back(&replace_uses(model, *value));
  // Once for each producer, which may have very many outputs.
  for (Value* value : chosen) {
    Node* producer = value->producer;
    if (!producer) continue;
    for (Value*& output : producer->outputs) {
      if (!output || !output->replacement) continue;
      output->producer = nullptr;
      output = model.new_output(*output->graph, *producer);
    }
  }
  for (const auto& [graph, nodes] : constants) graph->nodes.insert(graph->nodes.begin(), nodes.begin(), nodes.end());

  auto edits = int64_t(chosen.size());
  for_each_graph(*model.graph, [&](Graph& graph) { edits += lift_constant_nodes(session, graph); });
  return edits;
}

}  // namespace ofn
