#include "passes/driver.h"

#include "passes/constant_fold.h"
#include "passes/control_flow.h"
#include "passes/rewrites.h"
#include "passes/simplify.h"

namespace ofn {
namespace {

// Rewrites of what a rewrite emits. A later walk takes up whatever lies deeper.
constexpr int kDeepestRewrite = 16;

}  // namespace

Node* producer_of(const Value* value, std::string_view op_type) {
  Node* node = value ? value->producer : nullptr;
  return node && node->is(op_type) && node->output() == value && node->leftover.cause == Leftover::Cause::kNone
             ? node
             : nullptr;
}

Driver::Driver(Session& shared, ConstantPrints& prints)
    : session(shared), analysis(shared, [this](Graph& body) { walk(body); }), duplicates_(prints) {}

int64_t Driver::walk_model() {
  analysis.begin(nullptr);
  walk(*session.model.graph);
  // Analysing a call overwrites the facts in the function's body, so each body comes after its callers.
  for (const Function* function : session.model.callers_first) {
    analysis.begin(function);
    walk(*function->body);
  }
  return edits_;
}

void Driver::walk(Graph& graph) {
  // An edit may need a new constant. Before IR 4 and opset 9, only the main graph can hold one of any type.
  const bool holds_constants = graph.role == Graph::Role::kMain || session.model.ir_version >= 4 || opset() >= 9;
  const bool outer_editable =
      std::exchange(editable_, holds_constants && opset() >= kOldestOpset && opset() <= kNewestOpset);
  Graph* outer_graph = std::exchange(graph_, &graph);
  std::vector<Node*> outer_kept = std::exchange(kept_, {});
  const auto duplicates_mark = duplicates_.mark();
  const auto shapes_mark = shapes.mark();

  graph.walked = true;
  analysis.assign_initializers(graph);
  for (const Declaration* input : graph.inputs) shapes.note(*input->value);
  for (Value* value : graph.initializers) {
    if (!editable_ || !session.selects(kDeduplicate) || value->keeps_name) continue;
    if (Value* twin = duplicates_.equal_constant(*value); twin && !value->is_output) forward(nullptr, *value, *twin);
  }
  kept_.reserve(graph.nodes.size());
  for (Node* node : graph.nodes) visit(*node);

  graph.nodes = std::exchange(kept_, std::move(outer_kept));
  duplicates_.forget_since(duplicates_mark);
  shapes.forget_since(shapes_mark);
  graph_ = outer_graph;
  editable_ = outer_editable;
}

void Driver::visit(Node& node) {
  if (++visits_ % 1024 == 0) session.runtime.poll();
  for (Value*& input : node.inputs) input = resolve(input);
  analysis.bind_rule(node);
  if (fold_if_node(*this, node)) return;
  const bool was_foldable = node.foldable;
  analysis.analyse(node);
  node.foldable &= editable_;
  if (node.foldable && !was_foldable && !node.is_new) session.count("evaluate", node.op_type);
  if (!rewrite(node)) keep(node);
}

void Driver::keep(Node& node) {
  kept_.push_back(&node);
  for (Value* output : node.outputs) {
    if (output) shapes.note(*output);
  }
  if (may_edit(node, kDeduplicate)) duplicates_.note(op(node));
}

bool Driver::rewrite(Node& node) {
  if (!editable_ || node.frozen || node.leftover.cause == Leftover::Cause::kWouldFail ||
      rewrite_depth_ >= kDeepestRewrite)
    return false;
  if (node.keeps_a_name()) return false;
  const Node* outer = std::exchange(rewriting_, &node);
  ++rewrite_depth_;
  bool replaced = false;
  try {
    const Node* twin = may_edit(node, kDeduplicate) ? duplicates_.equal_node(op(node)) : nullptr;
    replaced = twin && replace(node, twin->outputs);
    if (replaced) session.count("merge_equal_nodes", node.op_type);
    replaced = replaced || apply_rules(node);
  } catch (const Declined&) {
    // A rule met an attribute or a limit that it cannot work with, so the node stays.
  } catch (const WouldFail&) {
  }
  --rewrite_depth_;
  rewriting_ = outer;
  return replaced;
}

bool Driver::apply_rules(Node& node) {
  Value* output = node.output();
  if (!node.rule || !output || node.leftover.cause != Leftover::Cause::kNone) return false;
  if (node.outputs.size() > 1 && (node.is_new || std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_read)))
    return false;

  if (session.selects(kSimplify) && replace(node, "remove_no_op", remove_no_op(*this, node))) return true;
  if (node.is("Identity")) return false;
  const bool will_be_stored = output->facts.constant && (node.foldable || stored_constant(*output));
  if (will_be_stored && session.selects(kDeduplicate)) {
    Value* twin = duplicates_.equal_constant(*output);
    if (!output->is_output && replace(node, "merge_equal_constants", twin)) return true;
  }
  if (will_be_stored && !node.too_large) return false;
  return std::ranges::any_of(all_rewrites(), [&](const Rewrite& rewrite) {
    const bool offered = session.selects(rewrite.pass) && (rewrite.op_type.empty() || node.is(rewrite.op_type));
    return offered && replace(node, rewrite.name, rewrite.apply(*this, node));
  });
}

bool Driver::replace(Node& node, std::string_view rule, Value* value) {
  if (!value || !replace(node, {value})) return false;
  session.count(rule, node.op_type);
  return true;
}

Node& Driver::new_node(std::string_view op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes,
                       size_t outputs) {
  ++edits_;
  Node& node = session.model.new_node();
  node.op_type = op_type;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  node.is_new = true;
  if (rewriting_) node.id = rewriting_->id;
  for (Value* input : node.inputs) {
    if (input) ++input->uses;
  }
  while (node.outputs.size() < outputs) node.outputs.push_back(session.model.new_output(*graph_, node));
  return node;
}

std::vector<Value*> Driver::emit(std::string_view op_type, std::vector<Value*> inputs,
                                 std::vector<Attribute> attributes, size_t outputs) {
  Node& node = new_node(op_type, std::move(inputs), std::move(attributes), outputs);
  visit(node);
  std::vector<Value*> results;
  for (Value* output : node.outputs) results.push_back(resolve(output));
  return results;
}

Value* Driver::emit(std::string_view op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  return emit(op_type, std::move(inputs), std::move(attributes), 1)[0];
}

Value* Driver::emit_successor(Node& old, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  for (Value* input : old.inputs) {
    if (input) --input->uses;
  }
  Node& node = new_node(old.op_type, std::move(inputs), std::move(attributes), 1);
  node.name = old.name;
  node.source = old.source;
  visit(node);
  return resolve(node.output());
}

Value* Driver::constant(TensorPtr tensor) {
  return emit("Constant", {}, {Attribute::of_tensor("value", std::move(tensor))});
}

Value* Driver::emit_with_list(std::string_view op_type, Value* input, std::string_view name, int64_t since,
                              const Ints& list) {
  return opset() < since ? emit(op_type, {input}, {Attribute::of_ints(name, list)})
                         : emit(op_type, {input, constant(list)});
}

void Driver::inline_branch(Node& node, Graph& branch) {
  ++edits_;
  session.count("inline_branch", node.op_type);
  for_each_value(branch, [&](Value& value) {
    value.graph = graph_;
    value.is_output = false;
    value.moved = true;
    if (value.declaration) graph_->annotations.push_back(value.declaration);
  });
  for (Value* value : branch.initializers) {
    const bool sparse = value->initializer->is_sparse();
    Node& holder = new_node(
        "Constant", {}, {Attribute::of_tensor(sparse ? "sparse_value" : "value", std::move(value->initializer))}, 0);
    holder.outputs.push_back(value);
    value->producer = &holder;
    visit(holder);
  }
  for (Node* inner : branch.nodes) {
    inner->moved = true;
    visit(*inner);
  }
  std::vector<Value*> results;
  for (const Declaration* output : branch.outputs) results.push_back(resolve(output->value));
  for (Value* result : results) --result->uses;
  replace(node, results);
}

// Whether `value` can be renamed to be an output of the current graph.
bool Driver::can_take_name(const Value& value) const {
  if (value.graph != graph_ || value.is_input || value.is_output || value.keeps_name || value.frozen) return false;
  return value.producer || (graph_->role == Graph::Role::kMain && stored_constant(value));
}

bool Driver::replace(Node& node, const std::vector<Value*>& values) {
  if (node.is("Identity") && node.output() && node.output()->is_output && !can_take_name(*values[0])) return false;
  for (Value* input : node.inputs) {
    if (input) --input->uses;
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    Value* output = node.outputs[index];
    if (output) index < values.size() ? forward(&node, *output, *values[index]) : void(output->graph = nullptr);
  }
  return true;
}

void Driver::forward(const Node* node, Value& old, Value& replacement) {
  ++edits_;
  Node* successor = replacement.producer;
  if (old.is_output && !can_take_name(replacement)) {
    successor = &new_node("Identity", {&replacement}, {}, 0);
    successor->id = node->id;
    successor->outputs.push_back(&old);
    old.producer = successor;
    analysis.bind_rule(*successor);
    analysis.analyse(*successor);
    keep(*successor);
  } else {
    old.replacement = &replacement;
    replacement.uses += old.uses;
    const bool is_fresh = node && replacement.name.empty() && replacement.graph == old.graph;
    // The old node may have known more of the shape than its successor can work out.
    if (is_fresh && old.facts.type.shape && !replacement.facts.constant && !node->has_subgraphs)
      replacement.facts.type = old.facts.type;
    if (!is_fresh && !old.is_output) return;
    if (replacement.declaration) replacement.declaration->value = nullptr;
    replacement.name = old.name;
    replacement.declaration = old.declaration;
    replacement.is_output = old.is_output;
    replacement.moved = old.moved;
  }
  if (node && successor && successor->is_new && successor->source.empty() && node->output() == &old) {
    successor->name = node->name;
    successor->source = node->source;
  }
}

}  // namespace ofn
