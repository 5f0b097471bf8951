// The model in memory. Names and `source` ranges point into the input, which the Model keeps alive.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/tensor.h"
#include "ir/type.h"

namespace ofn {

struct Function;
struct Graph;
struct Node;
struct OpRule;
struct Value;

// What the walk knows of a value. Knowing a constant does not mean that the file will hold it.
struct Facts {
  Type type;
  TensorPtr constant;
  std::optional<Shape> elements;              // of a small integer or boolean tensor that is not constant
  std::shared_ptr<std::vector<Facts>> items;  // of a sequence of known length, or of an optional
  Value* held_by = nullptr;                   // in an item: a value that is this item
  bool from_shapes = false;                   // the constant needed symbolic reasoning
  bool past_unknown_op = false;               // an operator without a rule comes before it
  bool loader_knows_more = false;             // it follows from a shape that a loader may infer and we do not

  // A constant, or a sequence or an optional of constants.
  bool is_known() const { return constant || (items && std::ranges::all_of(*items, &Facts::is_known)); }

  void inherit_doubts(const Facts& source) {
    past_unknown_op |= source.past_unknown_op;
    loader_knows_more |= source.loader_knows_more;
  }

  static Facts of(Type type) {
    Facts facts;
    facts.type = std::move(type);
    return facts;
  }
  static Facts of(TensorPtr tensor) {
    Facts facts = of(Type::tensor(tensor->type(), Shape(tensor->shape().begin(), tensor->shape().end())));
    if (tensor->has_value()) facts.constant = std::move(tensor);
    return facts;
  }
};

// An entry among a graph's inputs, outputs or annotations.
struct Declaration {
  Value* value = nullptr;  // null in an annotation of a name that the graph does not define
  DeclaredType type;
  std::string_view source;
  bool retyped = false;
};

struct Value {
  std::string_view name;
  Graph* graph = nullptr;  // null once it is dropped
  Node* producer = nullptr;
  TensorPtr initializer;
  Declaration* declaration = nullptr;
  bool is_input = false, is_output = false;  // of its own graph
  bool keeps_name = false;                   // something that we do not edit refers to it by name
  bool frozen = false;                       // its declaration must tell a loader nothing new
  bool moved = false;                        // new or inlined, so its name may be taken

  Facts facts;
  Value* replacement = nullptr;
  int64_t uses = 0;  // exact after dead nodes are dropped; during a walk it may be too high
};

inline bool is_read(const Value* value) { return value && value->uses > 0; }

// The value that stands for `value` after all replacements.
inline Value* resolve(Value* value) {
  Value* last = value;
  while (last && last->replacement) last = last->replacement;
  while (value != last) value = std::exchange(value->replacement, last);
  return last;
}

struct Attribute {
  // clang-format off
  enum class Kind {
    kUndefined, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings, kTensors, kGraphs, kSparseTensor,
    kSparseTensors, kType,
  };
  // clang-format on
  std::string_view name, source;
  std::string_view reference;  // the function's attribute that gives this one its value
  Kind kind = Kind::kUndefined;
  int64_t integer = 0;
  float real = 0;
  std::string_view string;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  std::vector<TensorPtr> tensors;
  std::vector<Graph*> graphs;
  const DeclaredType* type = nullptr;

  int64_t list_size() const { return int64_t(ints.size() + floats.size() + strings.size()); }

  static Attribute of_int(std::string_view name, int64_t value);
  static Attribute of_ints(std::string_view name, Ints values);
  static Attribute of_tensor(std::string_view name, TensorPtr tensor);
};

// Why a node whose inputs are constant is still there.
struct Leftover {
  enum class Cause { kNone, kTooLarge, kPastLimit, kWouldFail, kDeclined };
  Cause cause = Cause::kNone;
  const char* detail = "";
  WouldFail::Cause failure = WouldFail::Cause::kValues;
};

struct Node {
  std::string_view op_type, domain, overload, name, source;  // the default domain is ""
  std::vector<Value*> inputs, outputs;                       // null where one is left out
  std::vector<Attribute> attributes;
  Function* callee = nullptr;
  size_t id = 0;  // the same each time a file is read; a rewritten node has that of the node it replaces
  bool has_subgraphs = false, is_new = false, moved = false;

  // Kept by the passes.
  const OpRule* rule = nullptr;
  bool rule_is_bound = false;
  bool frozen = false;     // no edit may tell a loader more about it
  bool foldable = false;   // its constant outputs may be stored
  bool gave_up = false;    // a costly evaluation failed, and would again
  bool too_large = false;  // an earlier round found its constant too large to store
  Leftover leftover;

  bool is(std::string_view op) const { return rule && op_type == op && domain.empty(); }
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index = 0) const { return index < outputs.size() ? outputs[index] : nullptr; }
  std::string label() const;
  bool will_fold() const { return foldable && !too_large; }
  bool keeps_a_name() const {
    return std::ranges::any_of(outputs, [](const Value* output) { return output && output->keeps_name; });
  }

  // These throw Declined on an attribute of another kind.
  const Attribute* find(std::string_view attribute) const;
  const Attribute* find(std::string_view attribute, Attribute::Kind kind) const;
  int64_t int_or(std::string_view attribute, int64_t fallback) const;
  float float_or(std::string_view attribute, float fallback) const;
  std::string_view string_or(std::string_view attribute, std::string_view fallback) const;
  Ints ints_or(std::string_view attribute, Ints fallback = {}) const;
  Graph* subgraph(std::string_view attribute) const;

  void remove(std::string_view attribute);
  void set(Attribute attribute);

  template <class Visit>
  void for_each_subgraph(Visit&& visit) const {
    if (!has_subgraphs) return;
    for (const Attribute& attribute : attributes) {
      for (Graph* graph : attribute.graphs) visit(*graph);
    }
  }
};

struct Graph {
  enum class Role { kMain, kSubgraph, kFunction };
  Role role = Role::kSubgraph;
  std::string_view source;
  std::vector<Node*> nodes;  // each after those that it reads
  std::vector<Value*> initializers;
  std::vector<Declaration*> inputs, outputs, annotations;
  bool walked = false;  // so the facts of its values hold for every run

  const Facts& result(size_t index) const { return resolve(outputs[index]->value)->facts; }
};

using Opsets = std::map<std::string_view, int64_t>;

struct Function {
  std::string_view domain, name, overload;
  Opsets opsets;
  std::vector<Attribute> defaults;
  Graph* body = nullptr;
};

class Model {
 public:
  std::shared_ptr<const Blob> input;
  int64_t stored_bytes = 0;  // with external data
  bool has_external_data = false, has_training_info = false;
  int64_t ir_version = 0;
  Opsets opsets;
  Graph* graph = nullptr;
  std::vector<Function*> functions;      // in the file's order
  std::vector<Function*> callers_first;  // the same functions

  Graph& new_graph() { return graphs_.emplace_back(); }
  Function& new_function() { return functions_.emplace_back(); }
  Declaration& new_declaration() { return declarations_.emplace_back(); }
  Node& new_node();
  Value& new_value(Graph& graph, std::string_view name);
  // Has no name yet. The caller puts it among the producer's outputs.
  Value* new_output(Graph& graph, Node& producer);
  std::string_view keep(std::string name) { return names_.emplace_back(std::move(name)); }

  // Every node ever made, by its place in the order of creation.
  std::deque<Node>& all_nodes() { return nodes_; }

  // Visits the main graph and the functions' bodies.
  template <class Visit>
  void for_each_root(Visit&& visit) const {
    visit(*graph);
    for (const Function* function : functions) visit(*function->body);
  }

 private:
  std::deque<Graph> graphs_;
  std::deque<Function> functions_;
  std::deque<Declaration> declarations_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::deque<std::string> names_;
};

// Visits `graph` and then every graph nested in it.
template <class Visit>
void for_each_graph(Graph& graph, Visit&& visit) {
  visit(graph);
  for (const Node* node : graph.nodes) node->for_each_subgraph([&](Graph& body) { for_each_graph(body, visit); });
}

template <class Visit>
void for_each_graph(const Model& model, Visit&& visit) {
  model.for_each_root([&](Graph& root) { for_each_graph(root, visit); });
}

template <class Root, class Visit>
void for_each_node(Root& root, Visit&& visit) {
  for_each_graph(root, [&](Graph& graph) {
    for (Node* node : graph.nodes) visit(*node);
  });
}

// Visits the values that `graph` itself defines.
template <class Visit>
void for_each_value(const Graph& graph, Visit&& visit) {
  for (const Declaration* input : graph.inputs) visit(*input->value);
  for (Value* value : graph.initializers) {
    if (!value->is_input) visit(*value);
  }
  for (const Node* node : graph.nodes) {
    for (Value* output : node->outputs) {
      if (output) visit(*output);
    }
  }
}

}  // namespace ofn
