// The walk, and the only code that edits a graph during it.
//
// Each node is analysed and then offered to the rules. A rule answers with a value that may stand for the node's
// output, which it finds or makes with `emit`. The driver knows the rules of scope: outputs keep their names, and a
// subgraph or a function returns only what it computes itself.
#pragma once

#include "passes/analysis.h"
#include "passes/deduplicate.h"
#include "passes/shape_table.h"

namespace ofn {

class Driver {
 public:
  Driver(Session& session, ConstantPrints& prints);

  // Walks every graph once, and answers how many edits it made.
  int64_t walk_model();

  // Adds a node before the one being rewritten, simplifies it in turn, and answers with its result.
  Value* emit(std::string_view op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes = {});
  std::vector<Value*> emit(std::string_view op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes,
                           size_t outputs);
  // The same for a node that succeeds `old`, whose name and doc string it keeps. Nothing else reads `old`.
  Value* emit_successor(Node& old, std::vector<Value*> inputs, std::vector<Attribute> attributes);
  Value* constant(TensorPtr tensor);
  Value* constant(const Ints& list) { return constant(Tensor::list(list)); }
  // Adds `op_type` with a list that is an attribute before the opset `since`, and its second input from then on.
  Value* emit_with_list(std::string_view op_type, Value* input, std::string_view name, int64_t since, const Ints& list);

  // Puts the nodes of `branch` in the place of the node being visited.
  void inline_branch(Node& node, Graph& branch);

  bool may_edit(const Node& node, Pass pass) const { return editable_ && session.selects(pass) && !node.frozen; }
  bool is_current(const Graph* graph) const { return graph == graph_; }
  int64_t opset() const { return analysis.opset(); }
  Op op(const Node& node) const { return analysis.op(node); }

  Session& session;
  Analysis analysis;
  ShapeTable shapes;

 private:
  void walk(Graph& graph);
  void visit(Node& node);
  bool rewrite(Node& node);
  bool apply_rules(Node& node);
  bool replace(Node& node, std::string_view rule, Value* value);
  void keep(Node& node);

  Node& new_node(std::string_view op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes,
                 size_t outputs);
  bool can_take_name(const Value& value) const;
  bool replace(Node& node, const std::vector<Value*>& values);
  void forward(const Node* node, Value& old, Value& replacement);

  Duplicates duplicates_;
  Graph* graph_ = nullptr;
  std::vector<Node*> kept_;
  const Node* rewriting_ = nullptr;
  int rewrite_depth_ = 0;
  bool editable_ = false;
  int64_t edits_ = 0, visits_ = 0;
};

// The node that computes `value`, if it is of that type and runs without fault.
Node* producer_of(const Value* value, std::string_view op_type);
inline const Shape* shape_of(const Value* value) {
  return value->facts.type.shape ? &*value->facts.type.shape : nullptr;
}

}  // namespace ofn
