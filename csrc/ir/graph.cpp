#include "ir/graph.h"

namespace ofn {

std::string Node::label() const {
  if (!name.empty()) return std::string(name);
  return std::string(output() && !output()->name.empty() ? output()->name : op_type);
}

const Attribute* Node::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

const Attribute* Node::find(std::string_view attribute, Attribute::Kind kind) const {
  const Attribute* found = find(attribute);
  decline_unless(!found || found->kind == kind, "an attribute has the wrong type");
  return found;
}

int64_t Node::int_or(std::string_view attribute, int64_t fallback) const {
  const Attribute* found = find(attribute, Attribute::Kind::kInt);
  return found ? found->integer : fallback;
}

float Node::float_or(std::string_view attribute, float fallback) const {
  const Attribute* found = find(attribute, Attribute::Kind::kFloat);
  return found ? found->real : fallback;
}

std::string_view Node::string_or(std::string_view attribute, std::string_view fallback) const {
  const Attribute* found = find(attribute, Attribute::Kind::kString);
  return found ? found->string : fallback;
}

Ints Node::ints_or(std::string_view attribute, Ints fallback) const {
  const Attribute* found = find(attribute, Attribute::Kind::kInts);
  return found ? found->ints : fallback;
}

const Graph* Node::subgraph(std::string_view attribute) const {
  const Attribute* found = find(attribute, Attribute::Kind::kGraph);
  decline_unless(found && found->graphs.size() == 1, "a subgraph is missing");
  return found->graphs[0];
}

const Function* Model::definition_of(const Node& node) const {
  for (const Function* function : definitions) {
    if (!node.callee && function->name == node.op_type && function->domain == node.domain) return function;
  }
  return nullptr;
}

Graph& Model::new_graph() {
  Graph& created = graphs_.emplace_back();
  created.id = graphs_.size() - 1;
  return created;
}

Node& Model::new_node(const Graph* owner) {
  Node& node = nodes_.add();
  node.id = node.origin = nodes_.size() - 1;
  node.graph = owner;
  return node;
}

Value& Model::new_value(const Graph& owner, std::string_view name) {
  Value& value = values_.add();
  value.id = values_.size() - 1;
  value.graph = &owner;
  value.name = name;
  return value;
}

Use* Model::new_uses(size_t count) {
  if (count == 0) return nullptr;
  Use* uses = std::pmr::polymorphic_allocator<Use>(&uses_).allocate(count);
  std::uninitialized_value_construct_n(uses, count);
  return uses;
}

}  // namespace ofn
