#include "passes/naming.h"

#include <memory_resource>
#include <unordered_map>

#include "ops/registry.h"

namespace ofn {
namespace {

// Every name of one kind, and whether it is taken in the current scope.
class Names {
 public:
  explicit Names(Model& model) : model_(model) {}

  void reserve(size_t count) { entries_.reserve(count); }
  void note(std::string_view name, bool reserved = false) { entries_[name].reserved |= reserved; }

  void claim(std::string_view& name, std::string_view stem, bool moved = true) {
    if (!name.empty()) stem = name;
    Entry* entry = &entries_[stem];
    if (name.empty() || entry->taken || (moved && entry->reserved)) {
      std::string fresh;
      do fresh = text(stem, "_", ++entry->suffix);
      while (entries_.contains(fresh));
      name = model_.keep(std::move(fresh));
      entry = &entries_[name];
    }
    entry->taken = true;
    claimed_.push_back(entry);
  }

  size_t mark() const { return claimed_.size(); }
  void release_since(size_t mark) {
    for (; claimed_.size() > mark; claimed_.pop_back()) claimed_.back()->taken = false;
  }

 private:
  struct Entry {
    bool taken = false, reserved = false;
    int64_t suffix = 0;
  };

  Model& model_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, Entry> entries_{&memory_};
  std::vector<Entry*> claimed_;
};

void name_values(Graph& graph, Names& names) {
  const size_t mark = names.mark();
  for (const bool moved : {false, true}) {
    for_each_value(graph, [&](Value& value) {
      if (value.moved != moved || (value.keeps_name && !graph.walked)) return;
      names.claim(value.name, value.producer ? value.producer->op_type : "const", moved);
    });
  }
  for (const Node* node : graph.nodes) node->for_each_subgraph([&](Graph& body) { name_values(body, names); });
  names.release_since(mark);
}

void name_nodes(const Graph& graph, Model& model) {
  const auto may_clash = [](const Node* node) { return (node->moved || node->is_new) && !node->name.empty(); };
  if (std::ranges::none_of(graph.nodes, may_clash)) return;
  Names names(model);
  for (const Node* node : graph.nodes) names.note(node->name);
  for (const Node* node : graph.nodes) {
    if (std::string_view name = node->name; !name.empty() && !may_clash(node)) names.claim(name, {});
  }
  for (Node* node : graph.nodes) {
    if (may_clash(node)) names.claim(node->name, {});
  }
}

}  // namespace

void keep_names_in_unknown_bodies(Model& model) {
  const auto keep_names = [](Graph& graph) {
    for_each_value(graph, [](Value& value) { value.keeps_name = true; });
    for (const Declaration* output : graph.outputs) output->value->keeps_name = true;
    for (const Node* node : graph.nodes) {
      for (Value* input : node->inputs) {
        if (input) input->keeps_name = true;
      }
    }
  };
  const auto search = [&](Graph& root, const Opsets& opsets) {
    for_each_node(root, [&](const Node& node) {
      if (node.has_subgraphs && !find_rule(node, opsets))
        node.for_each_subgraph([&](Graph& body) { for_each_graph(body, keep_names); });
    });
  };
  search(*model.graph, model.opsets);
  for (const Function* function : model.functions) search(*function->body, function->opsets);
}

void make_names_unique(Model& model) {
  model.for_each_root([&](Graph& root) {
    Names names(model);
    names.reserve(root.nodes.size() + root.initializers.size());
    for_each_graph(root, [&](Graph& graph) {
      for_each_value(graph, [&](const Value& value) { names.note(value.name, value.keeps_name && !graph.walked); });
      name_nodes(graph, model);
    });
    name_values(root, names);
  });
}

}  // namespace ofn
