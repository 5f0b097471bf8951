#include "finish/naming.h"

#include "ir/name_map.h"

namespace ofn {
namespace {

// Every name of one kind, and whether it is taken in the current scope.
class Names {
 public:
  explicit Names(Editor& editor) : editor_(editor) {}

  void reserve(size_t count) { entries_.reserve(count); }
  void note(std::string_view name, bool reserved = false) { entries_[name].reserved |= reserved; }

  // Answers with `name`, or with another if that is empty or taken.
  std::string_view claim(std::string_view name, std::string_view stem, bool moved = true) {
    if (!name.empty()) stem = name;
    Entry* entry = &entries_[stem];
    if (name.empty() || entry->taken || (moved && entry->reserved)) {
      std::string fresh;
      do fresh = text(stem, "_", ++entry->suffix);
      while (entries_.find(fresh));
      name = editor_.keep(std::move(fresh));
      entry = &entries_[name];
    }
    entry->taken = true;
    claimed_.push_back(name);
    return name;
  }

  size_t mark() const { return claimed_.size(); }
  void release_since(size_t mark) {
    for (; claimed_.size() > mark; claimed_.pop_back()) entries_[claimed_.back()].taken = false;
  }

 private:
  struct Entry {
    bool taken = false, reserved = false;
    uint32_t suffix = 0;
  };

  Editor& editor_;
  NameMap<Entry> entries_;
  std::vector<std::string_view> claimed_;
};

// In the body of an unknown operator, only what was inlined there may get another name.
bool is_untouchable(const Session& session, const Value& value) {
  return value.keeps_name && !value.moved && !session.analysis.was_walked(*value.graph);
}

void name_values(Session& session, const Graph& graph, Names& names) {
  const size_t mark = names.mark();
  for (const bool moved : {false, true}) {
    for_each_value(graph, [&](const Value& value) {
      if (value.moved != moved || is_untouchable(session, value)) return;
      session.editor.rename(value, names.claim(value.name, value.producer ? value.producer->op_type : "const", moved));
    });
  }
  for (const Node* node : graph.nodes)
    node->for_each_subgraph([&](const Graph& body) { name_values(session, body, names); });
  if (graph.role == Graph::Role::kSubgraph) names.release_since(mark);
}

void name_nodes(const Graph& graph, Editor& editor) {
  const auto may_clash = [](const Node* node) { return (node->moved || node->is_new) && !node->name.empty(); };
  if (std::ranges::none_of(graph.nodes, may_clash)) return;
  Names names(editor);
  for (const Node* node : graph.nodes) names.note(node->name);
  for (const Node* node : graph.nodes) {
    if (!node->name.empty() && !may_clash(node)) names.claim(node->name, {});
  }
  for (const Node* node : graph.nodes) {
    if (may_clash(node)) editor.rename(*node, names.claim(node->name, {}));
  }
}

}  // namespace

void keep_names_in_unknown_bodies(Editor& editor) {
  const auto keep_names = [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) { editor.keep_name(value); });
    for (const Declaration* output : graph.outputs) editor.keep_name(*output->value);
    for (const Node* node : graph.nodes) {
      for (const Value* input : node->inputs) {
        if (input) editor.keep_name(*input);
      }
    }
  };
  for_each_node(editor.model(), [&](const Node& node) {
    if (!node.rule) node.for_each_subgraph([&](const Graph& body) { for_each_graph(body, keep_names); });
  });
}

void make_names_unique(Session& session) {
  session.model.for_each_root([&](const Graph& root, const Opsets&) {
    Names names(session.editor);
    names.reserve(root.nodes.size() + root.initializers.size());
    for_each_graph(root, [&](const Graph& graph) {
      for_each_value(graph, [&](const Value& value) { names.note(value.name, is_untouchable(session, value)); });
      name_nodes(graph, session.editor);
    });
    name_values(session, root, names);
  });
}

}  // namespace ofn
