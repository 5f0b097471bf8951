// The model in memory. Names and `source` ranges point into the input, which the Model keeps alive.
//
// Every link is a pointer to const. Once the model is read, only the Editor changes it.
#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/arena.h"
#include "ir/attribute.h"

namespace ofn {

struct Declaration;
struct Function;
struct Node;
struct OpRule;
struct Value;

// One read of a value: by an input of a node, or else by an output of a graph. A value's uses form a list.
struct Use {
  const Node* node = nullptr;
  const Declaration* output = nullptr;
  Use* next = nullptr;
  Use** link = nullptr;  // what points to this one

  size_t input() const;
};

// An entry among a graph's inputs, outputs or annotations.
struct Declaration {
  const Value* value = nullptr;  // null in an annotation of a name that the graph does not define
  DeclaredType type;
  std::string_view source;
  bool retyped = false;
  Use* use = nullptr;  // of an output
};

struct Value {
  size_t id = 0;
  std::string_view name;
  const Graph* graph = nullptr;  // null once it is erased
  const Node* producer = nullptr;
  TensorPtr initializer;
  const Declaration* declaration = nullptr;
  uint32_t place = 0;                        // among its producer's outputs
  bool is_input = false, is_output = false;  // of its own graph
  bool keeps_name = false;                   // something that we do not edit refers to it by name
  bool moved = false;                        // new or inlined, so its name may be taken

  Use* first_use = nullptr;
  int64_t uses = 0;

  // Stops at the first use for which `test` is false.
  template <class Test>
  bool all_uses(Test&& test) const {
    for (const Use* use = first_use; use; use = use->next) {
      if (!test(*use)) return false;
    }
    return true;
  }
};

inline bool is_read(const Value* value) { return value && value->uses > 0; }

struct Node {
  size_t id = 0;      // the same each time a file is read
  size_t origin = 0;  // the id of the file's node that this one is, or stands in for
  std::string_view op_type, domain, overload, name, source;  // the default domain is ""
  std::vector<const Value*> inputs, outputs;                 // null where one is left out
  std::vector<Attribute> attributes;
  const Graph* graph = nullptr;  // null once it is erased
  const OpRule* rule = nullptr;  // null for an operator that we do not know, and for a call
  const Function* callee = nullptr;
  const Function* definition = nullptr;  // what the user says that it computes
  bool has_subgraphs = false, is_new = false, moved = false;
  int32_t former_opset = 0;  // whose form it has, from when the model's opset changes until it is restated
  Use* uses = nullptr;       // one for each input, while it reads them

  bool is(std::string_view op) const { return rule && op_type == op && domain.empty(); }
  const Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  const Value* output(size_t index = 0) const { return index < outputs.size() ? outputs[index] : nullptr; }
  std::string label() const;
  bool keeps_a_name() const {
    return std::ranges::any_of(outputs, [](const Value* output) { return output && output->keeps_name; });
  }
  // A node without outputs can only be there for its effects.
  bool is_needed() const { return outputs.empty() || std::ranges::any_of(outputs, is_read) || keeps_a_name(); }

  // These throw Declined on an attribute of another kind.
  const Attribute* find(std::string_view attribute) const;
  const Attribute* find(std::string_view attribute, Attribute::Kind kind) const;
  int64_t int_or(std::string_view attribute, int64_t fallback) const;
  float float_or(std::string_view attribute, float fallback) const;
  std::string_view string_or(std::string_view attribute, std::string_view fallback) const;
  Ints ints_or(std::string_view attribute, Ints fallback = {}) const;
  const Graph* subgraph(std::string_view attribute) const;

  template <class Visit>
  void for_each_subgraph(Visit&& visit) const {
    if (!has_subgraphs) return;
    for (const Attribute& attribute : attributes) {
      for (const Graph* body : attribute.graphs) visit(*body);
    }
  }
};

inline size_t Use::input() const { return size_t(this - node->uses); }

struct Graph {
  enum class Role { kMain, kSubgraph, kFunction };
  size_t id = 0;
  Role role = Role::kSubgraph;
  std::string_view source;
  std::vector<const Node*> nodes;  // each after those that it reads
  std::vector<const Value*> initializers;
  std::vector<const Declaration*> inputs, outputs, annotations;
};

using Opsets = std::map<std::string_view, int64_t>;
inline int64_t default_opset(const Opsets& opsets) { return opsets.contains("") ? opsets.at("") : 0; }

struct Function {
  std::string_view domain, name, overload;
  Opsets opsets;
  std::vector<Attribute> defaults;
  const Graph* body = nullptr;
  // A graph among the defaults is only copied. These are its nodes, with no more than their operators.
  std::vector<const Node*> nodes_in_defaults;
};

class Model {
 public:
  std::shared_ptr<const Blob> input;
  int64_t stored_bytes = 0;  // with external data
  bool has_external_data = false, has_training_info = false;
  int64_t ir_version = 0;
  bool has_new_versions = false;  // so the file has another IR version, other default opsets or more imports
  Opsets opsets, added_opsets;    // the second are among the first, and not in the file
  int64_t overridden_opset = 0;   // an earlier import of the default domain, which some consumers go by
  const Graph* graph = nullptr;
  std::vector<const Function*> functions;      // in the file's order
  std::vector<const Function*> callers_first;  // the same functions
  // The user's own, which are never edited or written. Each rule is a function to find, and then one to put there.
  std::vector<const Function*> definitions, rules;

  const Function* definition_of(const Node& node) const;

  Graph& new_graph();
  Function& new_function() { return functions_.emplace_back(); }
  Declaration& new_declaration() { return declarations_.add(); }
  Node& new_node(const Graph* owner);
  Value& new_value(const Graph& owner, std::string_view name);
  Use* new_uses(size_t count);
  std::string_view keep(std::string name) { return names_.emplace_back(std::move(name)); }

  // Every node ever made, by its id.
  Arena<Node>& all_nodes() { return nodes_; }
  const Arena<Node>& all_nodes() const { return nodes_; }

  // Visits the main graph and the functions' bodies, each with its opsets.
  template <class Visit>
  void for_each_root(Visit&& visit) const {
    visit(*graph, opsets);
    for (const Function* function : functions) visit(*function->body, function->opsets);
  }

 private:
  std::deque<Graph> graphs_;
  std::deque<Function> functions_;
  Arena<Declaration> declarations_;
  Arena<Node> nodes_;
  Arena<Value> values_;
  std::deque<std::string> names_;
  std::pmr::monotonic_buffer_resource uses_;
};

// Visits `graph` and then every graph nested in it.
template <class Visit>
void for_each_graph(const Graph& graph, Visit&& visit) {
  visit(graph);
  for (const Node* node : graph.nodes) node->for_each_subgraph([&](const Graph& body) { for_each_graph(body, visit); });
}

template <class Visit>
void for_each_graph(const Model& model, Visit&& visit) {
  model.for_each_root([&](const Graph& root, const Opsets&) { for_each_graph(root, visit); });
}

template <class Root, class Visit>
void for_each_node(const Root& root, Visit&& visit) {
  for_each_graph(root, [&](const Graph& graph) {
    for (const Node* node : graph.nodes) visit(*node);
  });
}

// The same within a walk, when the graphs' own lists are in flux. It leaves out drafts, which read nothing yet.
template <class Visit>
void for_each_live_node(const Model& model, Visit&& visit) {
  for (size_t id = 0; id < model.all_nodes().size(); ++id) {
    if (const Node& node = model.all_nodes()[id]; node.graph && (node.uses || node.inputs.empty())) visit(node);
  }
}

template <class Visit>
void for_each_declaration(const Graph& root, Visit&& visit) {
  for_each_graph(root, [&](const Graph& graph) {
    for (const auto* declarations : {&graph.inputs, &graph.outputs, &graph.annotations}) {
      for (const Declaration* declaration : *declarations) visit(*declaration);
    }
  });
}

// Visits each read of a value by `node` or in its bodies.
template <class Visit>
void for_each_read(const Node& node, Visit&& visit) {
  for (const Value* input : node.inputs) {
    if (input) visit(*input);
  }
  node.for_each_subgraph([&](const Graph& body) {
    for (const Node* inner : body.nodes) {
      if (inner->graph) for_each_read(*inner, visit);
    }
    for (const Declaration* output : body.outputs) visit(*output->value);
  });
}

// Visits the values that `graph` itself defines.
template <class Visit>
void for_each_value(const Graph& graph, Visit&& visit) {
  for (const Declaration* input : graph.inputs) visit(*input->value);
  for (const Value* value : graph.initializers) {
    if (!value->is_input) visit(*value);
  }
  for (const Node* node : graph.nodes) {
    for (const Value* output : node->outputs) {
      if (output) visit(*output);
    }
  }
}

}  // namespace ofn
