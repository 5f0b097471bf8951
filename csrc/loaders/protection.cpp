#include "loaders/protection.h"

#include <unordered_map>

#include "loaders/hazards.h"
#include "loaders/inside_tensors.h"

namespace ofn {
namespace {

// Whether storing the value, or computing it more simply, could let a loader work out a shape.
bool may_be_read_as_sizes(const Value& value, const Facts& facts, const Protection& protection) {
  if (!facts.constant && !facts.elements) return false;
  return !is_float(facts.type.elem) || !value.all_uses([&](const Use& use) {
    return !use.node || !protection.hides(*use.node) ||
           (use.node->rule && use.node->domain.empty() && !use.node->has_subgraphs &&
            !inference_reads(use.node->op_type, use.input()));
  });
}

// The nodes of the main graph of whose results a loader knows all that it could learn.
Nodes plain_nodes(const Analysis& analysis, const Protection& protection) {
  Nodes plain;
  const auto is_plain = [&](const Value& value) {
    if (!value.producer || value.producer->is("Constant")) return static_count(analysis.facts(value).type).has_value();
    return plain.contains(value.producer);
  };
  const auto has_plain_input = [&](const Node& node, size_t index) {
    const Value* input = node.inputs[index];
    if (!input) return true;
    return is_argument(analysis, node, index) ? is_shown_argument(analysis, node, *input) : is_plain(*input);
  };
  const auto is_plain_output = [&](const Value* output) {
    const Facts* facts = output ? &analysis.facts(*output) : nullptr;
    return !facts || (static_count(facts->type) && !may_be_read_as_sizes(*output, *facts, protection));
  };
  for (const Node* node : analysis.model.graph->nodes) {
    if (!is_always_inferred(*node) || analysis.obstacle(*node)) continue;
    bool all_plain = std::ranges::all_of(node->outputs, is_plain_output);
    for (size_t index = 0; all_plain && index < node->inputs.size(); ++index) all_plain = has_plain_input(*node, index);
    if (all_plain) plain.insert(node);
  }
  return plain;
}

}  // namespace

bool add_descendants(const Graph& graph, Nodes& found) {
  const auto follows = [&](const Value* value) { return value && found.contains(value->producer); };
  bool any = std::ranges::any_of(graph.outputs, follows, &Declaration::value);
  for (const Node* node : graph.nodes) {
    bool reached = found.contains(node) || std::ranges::any_of(node->inputs, follows);
    node->for_each_subgraph([&](const Graph& body) { reached |= add_descendants(body, found); });
    if (reached) found.insert(node);
    any |= reached;
  }
  return any;
}

std::vector<Hazard> still_shown(const Analysis& analysis, const std::vector<Hazard>& hazards) {
  std::unordered_multiset<size_t> listed;
  for (const Hazard& hazard : hazards) listed.insert(hazard.origin);
  std::unordered_set<size_t> obstructed;
  for_each_node(analysis.model, [&](const Node& node) {
    if (analysis.obstacle(node)) obstructed.insert(node.origin);
  });
  std::vector<Hazard> shown = hazards;
  std::erase_if(shown, [&](const Hazard& hazard) {
    const bool has_come_back = listed.count(hazard.origin) > 1;
    return hazard.kind == Obstacle::Kind::kBadShapes && !has_come_back && !obstructed.contains(hazard.origin);
  });
  return shown;
}

Protection::Protection(const Analysis& analysis, const std::vector<Hazard>& hazards)
    : nodes_(analysis.model.all_nodes().size()), origins_(nodes_.size()) {
  const Model& model = analysis.model;
  // A loader goes on with a shape that we do not know. That of a failing node at least ends with its graph.
  std::vector<const Node*> nodes;
  Nodes disputed;
  std::unordered_map<const Graph*, Nodes> failing;
  std::unordered_multimap<size_t, Obstacle::Kind> kinds;
  for (const Hazard& hazard : hazards) kinds.emplace(hazard.origin, hazard.kind);
  for_each_node(model, [&](const Node& node) {
    for (auto [entry, end] = kinds.equal_range(node.origin); entry != end; ++entry) {
      const Obstacle::Kind kind = entry->second;
      nodes_[node.id] = true;
      if (kind != Obstacle::Kind::kZeroDivisor) nodes.push_back(&node);
      if (kind == Obstacle::Kind::kDisputedShape) disputed.insert(&node);
      if (kind == Obstacle::Kind::kBadShapes) failing[node.graph].insert(&node);
      if (node.input(1) && node.input(1)->producer) nodes_[node.input(1)->producer->id] = true;
    }
  });
  model.for_each_root([&](const Graph& root, const Opsets&) { add_descendants(root, disputed); });
  nodes.insert(nodes.end(), disputed.begin(), disputed.end());
  for (auto& [graph, found] : failing) {
    add_descendants(*graph, found);
    nodes.insert(nodes.end(), found.begin(), found.end());
  }
  const Nodes followers(nodes.begin(), nodes.end());
  hide_with_sources(analysis, std::move(nodes));
  const Nodes plain = plain_nodes(analysis, *this);
  for_each_node(model, [&](const Node& node) {
    if (plain.contains(&node) && !followers.contains(&node)) nodes_[node.id] = false;
    if (nodes_[node.id]) origins_[node.origin] = true;
  });
}

void Protection::hide_with_sources(const Analysis& analysis, std::vector<const Node*> nodes) {
  std::unordered_map<const Graph*, const Node*> owners;
  for_each_node(analysis.model,
                [&](const Node& node) { node.for_each_subgraph([&](const Graph& body) { owners[&body] = &node; }); });

  std::unordered_set<const void*> seen;
  std::vector<const Value*> values;
  const auto take_body = [&](const Graph& body) {
    nodes.insert(nodes.end(), body.nodes.begin(), body.nodes.end());
    for (const Declaration* output : body.outputs) values.push_back(output->value);
  };
  while (!nodes.empty() || !values.empty()) {
    if (values.empty()) {
      const Node& node = *nodes.back();
      nodes.pop_back();
      if (!seen.insert(&node).second) continue;
      nodes_[node.id] = true;
      values = node.inputs;
      node.for_each_subgraph(take_body);
      if (node.callee && seen.insert(node.callee).second) take_body(*node.callee->body);
      continue;
    }
    const Value* value = values.back();
    values.pop_back();
    if (!value) continue;
    values_[*value] = true;
    if (value->producer) nodes.push_back(value->producer);
    const auto owner = value->is_input ? owners.find(value->graph) : owners.end();
    if (owner != owners.end() && seen.insert(value->graph).second)
      values.insert(values.end(), owner->second->inputs.begin(), owner->second->inputs.end());
  }
}

std::vector<Hazard> Protection::new_hazards(const Analysis& analysis) const {
  std::vector<Hazard> hazards;
  for_each_node(analysis.model, [&](const Node& node) {
    const Obstacle& obstacle = analysis.obstacle(node);
    if (obstacle.shows_without_running() && !hides(node)) hazards.push_back({node.origin, obstacle.kind});
  });
  return hazards;
}

}  // namespace ofn
