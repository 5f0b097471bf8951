#include "ir/ordering.h"

#include <tuple>
#include <unordered_map>

#include "ir/limits.h"

namespace ofn {
namespace {

// Measures how deep a walk goes through calls and subgraphs together, since both use the stack.
class CallOrder {
 public:
  explicit CallOrder(std::vector<const Function*>& callees_first) : order_(callees_first) {}

  int height(const Graph& graph, int depth) {
    int below = 0;
    for (const Node* node : graph.nodes) {
      node->for_each_subgraph([&](const Graph& body) { below = std::max(below, 1 + height(body, depth + 1)); });
      if (const Function* called = node->callee ? node->callee : node->definition)
        below = std::max(below, 1 + height(*called, depth + 1));
    }
    check(depth + below);
    return below;
  }

  int height(const Function& function, int depth) {
    check(depth);
    const auto [known, is_new] = heights_.emplace(&function, kInProgress);
    if (!is_new && known->second == kInProgress) {
      throw Error("invalid_model", text("the function '", function.name, "' is recursive, which ONNX forbids"));
    }
    if (!is_new) return known->second;
    int measured = height(*function.body, depth);
    for (const Node* node : function.nodes_in_defaults) {
      if (node->callee) measured = std::max(measured, 1 + height(*node->callee, depth + 1));
    }
    order_.push_back(&function);
    return heights_[&function] = measured;
  }

 private:
  static constexpr int kInProgress = -1;

  static void check(int depth) {
    if (depth <= limits::kCallNesting) return;
    throw Error("limit", text("function calls and subgraphs are nested over ", limits::kCallNesting, " deep"));
  }

  std::vector<const Function*>& order_;
  std::unordered_map<const Function*, int> heights_;
};

}  // namespace

void sort_nodes(Graph& graph, const Dependencies& dependencies) {
  if (std::ranges::all_of(dependencies, [](const auto& edge) { return edge.second->id < edge.first->id; })) return;

  // The ids rise, with a gap for each Constant that only repeated another.
  const size_t base = graph.nodes.front()->id, count = graph.nodes.back()->id - base + 1;
  std::vector<size_t> next_edge(count, dependencies.size());
  for (size_t edge = dependencies.size(); edge-- > 0;) next_edge[dependencies[edge].first->id - base] = edge;

  enum class State : char { kWaiting, kOpen, kPlaced };
  std::vector<State> states(count, State::kWaiting);
  std::vector<const Node*> sorted, path;
  const auto open = [&](const Node* node) {
    State& state = states[node->id - base];
    if (state == State::kOpen)
      throw Error("invalid_model", text("the graph has a cycle through node '", node->label(), "'"));
    if (state == State::kPlaced) return;
    state = State::kOpen;
    path.push_back(node);
  };
  for (const Node* root : graph.nodes) {
    for (open(root); !path.empty();) {
      const Node* node = path.back();
      size_t& edge = next_edge[node->id - base];
      if (edge < dependencies.size() && dependencies[edge].first == node) {
        open(dependencies[edge++].second);
      } else {
        states[node->id - base] = State::kPlaced;
        sorted.push_back(node);
        path.pop_back();
      }
    }
  }
  graph.nodes = std::move(sorted);
}

void link_functions(Model& model) {
  if (model.functions.empty()) return;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Function*> by_name;
  for (const Function* function : model.functions) {
    if (!by_name.emplace(std::tuple(function->domain, function->name, function->overload), function).second) {
      throw Error("invalid_model", text("the function '", function->name, "' is defined twice"));
    }
  }
  for (size_t id = 0; id < model.all_nodes().size(); ++id) {
    Node& node = model.all_nodes()[id];
    const auto found = by_name.find({node.domain, node.op_type, node.overload});
    if (found != by_name.end()) node.callee = found->second;
  }
  CallOrder order(model.callers_first);
  order.height(*model.graph, 0);
  for (const Function* function : model.functions) order.height(*function, 1);
  std::ranges::reverse(model.callers_first);
}

void link_definitions(Model& model) {
  if (model.definitions.empty()) return;
  for (size_t id = 0; id < model.all_nodes().size(); ++id)
    model.all_nodes()[id].definition = model.definition_of(model.all_nodes()[id]);
  std::vector<const Function*> unused_order;
  CallOrder order(unused_order);
  order.height(*model.graph, 0);
  for (const Function* function : model.definitions) order.height(*function, 1);
}

}  // namespace ofn
