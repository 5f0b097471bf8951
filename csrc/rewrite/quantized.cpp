#include "rewrite/quantized.h"

#include <unordered_map>
#include <unordered_set>

#include "ops/registry.h"

namespace ofn {

std::vector<bool> nodes_before_quantizers(const Model& model) {
  constexpr std::string_view kQuantizers =
      "DynamicQuantizeLSTM DynamicQuantizeLinear DynamicQuantizeMatMul QuantizeLinear";
  std::vector<const Node*> open;
  for_each_node(model, [&](const Node& node) {
    if (lists(kQuantizers, node.op_type)) open.push_back(&node);
  });
  if (open.empty()) return {};

  // A body's inputs come from the nodes that run it, and their results from the body.
  std::unordered_multimap<const Graph*, const Node*> runners;
  const auto for_each_body = [](const Node& node, const auto& visit) {
    node.for_each_subgraph(visit);
    if (node.callee) visit(*node.callee->body);
  };
  for_each_node(
      model, [&](const Node& node) { for_each_body(node, [&](const Graph& body) { runners.emplace(&body, &node); }); });

  std::vector<bool> found(model.all_nodes().size());
  std::unordered_set<const void*> seen;
  const auto reach = [&](const Value* value) {
    if (value && value->producer) open.push_back(value->producer);
    if (!value || !value->is_input || !seen.insert(&value->graph->inputs).second) return;
    for (auto [runner, end] = runners.equal_range(value->graph); runner != end; ++runner)
      open.push_back(runner->second);
  };
  while (!open.empty()) {
    const Node& node = *open.back();
    open.pop_back();
    if (node.is("Shape") || node.is("Size") || !seen.insert(&node).second) continue;
    found[node.origin] = true;
    std::ranges::for_each(node.inputs, reach);
    for_each_body(node, [&](const Graph& body) {
      if (seen.insert(&body.outputs).second) std::ranges::for_each(body.outputs, reach, &Declaration::value);
    });
  }
  return found;
}

}  // namespace ofn
