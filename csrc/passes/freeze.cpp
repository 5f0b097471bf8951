#include "passes/freeze.h"

#include <unordered_map>
#include <unordered_set>

namespace ofn {
namespace {

// Adds to `found` the nodes of `graph` that follow from those in it, and answers whether it has any of the graph's.
bool add_descendants(const Graph& graph, std::unordered_set<Node*>& found) {
  const auto follows = [&](const Value* value) { return value && found.contains(value->producer); };
  bool any = std::ranges::any_of(graph.outputs, follows, &Declaration::value);
  for (Node* node : graph.nodes) {
    bool reached = found.contains(node) || std::ranges::any_of(node->inputs, follows);
    node->for_each_subgraph([&](const Graph& body) { reached |= add_descendants(body, found); });
    if (reached) found.insert(node);
    any |= reached;
  }
  return any;
}

}  // namespace

std::vector<LoadRisk> find_load_risks(const Model& model) {
  std::vector<LoadRisk> risks;
  for_each_node(model, [&](const Node& node) {
    const Leftover& left = node.leftover;
    if (!node.frozen && left.cause == Leftover::Cause::kWouldFail && left.failure != WouldFail::Cause::kValues)
      risks.push_back({node.id, left.failure});
  });
  return risks;
}

void freeze(Model& model, const std::vector<LoadRisk>& risks) {
  if (risks.empty()) return;
  std::unordered_map<const Graph*, const Node*> owners;
  for_each_node(model, [&](const Node& node) { node.for_each_subgraph([&](Graph& body) { owners[&body] = &node; }); });

  std::vector<Node*> nodes;
  std::unordered_set<const Node*> seen;
  std::vector<Value*> values;
  const auto freeze_alone = [](Node& node) {
    node.frozen = true;
    for (Value* output : node.outputs) {
      if (output) output->frozen = true;
    }
  };
  // A loader goes on with a shape that we do not know. That of a failing node at least ends with its graph.
  std::unordered_set<Node*> disputed;
  std::unordered_map<const Graph*, std::unordered_set<Node*>> failing;
  for (const LoadRisk& risk : risks) {
    Node& node = model.all_nodes()[risk.node_id];
    if (risk.cause != WouldFail::Cause::kDivisor) nodes.push_back(&node);
    if (risk.cause == WouldFail::Cause::kDisputed) disputed.insert(&node);
    if (risk.cause == WouldFail::Cause::kShapes && node.output() && node.output()->graph)
      failing[node.output()->graph].insert(&node);
    freeze_alone(node);
    if (node.input(1) && node.input(1)->producer) freeze_alone(*node.input(1)->producer);
  }
  model.for_each_root([&](const Graph& root) { add_descendants(root, disputed); });
  nodes.insert(nodes.end(), disputed.begin(), disputed.end());
  for (auto& [graph, found] : failing) {
    add_descendants(*graph, found);
    nodes.insert(nodes.end(), found.begin(), found.end());
  }

  const auto take_body = [&](Graph& body) {
    nodes.insert(nodes.end(), body.nodes.begin(), body.nodes.end());
    for (const Declaration* output : body.outputs) values.push_back(output->value);
  };
  std::unordered_set<const void*> entered;
  while (!nodes.empty() || !values.empty()) {
    if (values.empty()) {
      Node& node = *nodes.back();
      nodes.pop_back();
      if (!seen.insert(&node).second) continue;
      freeze_alone(node);
      values = node.inputs;
      node.for_each_subgraph(take_body);
      if (node.callee && entered.insert(node.callee).second) take_body(*node.callee->body);
      continue;
    }
    Value* value = values.back();
    values.pop_back();
    if (!value) continue;
    value->frozen = true;
    if (value->producer) nodes.push_back(value->producer);
    const auto owner = value->is_input ? owners.find(value->graph) : owners.end();
    if (owner != owners.end() && entered.insert(value->graph).second)
      values.insert(values.end(), owner->second->inputs.begin(), owner->second->inputs.end());
  }
}

}  // namespace ofn
