#include "ir/graph.h"

namespace ofn {
namespace {

Attribute named(std::string_view name, Attribute::Kind kind) {
  Attribute attribute;
  attribute.name = name;
  attribute.kind = kind;
  return attribute;
}

}  // namespace

Attribute Attribute::of_int(std::string_view name, int64_t value) {
  Attribute attribute = named(name, Kind::kInt);
  attribute.integer = value;
  return attribute;
}

Attribute Attribute::of_ints(std::string_view name, Ints values) {
  Attribute attribute = named(name, Kind::kInts);
  attribute.ints = std::move(values);
  return attribute;
}

Attribute Attribute::of_tensor(std::string_view name, TensorPtr tensor) {
  Attribute attribute = named(name, tensor->is_sparse() ? Kind::kSparseTensor : Kind::kTensor);
  attribute.tensors.push_back(std::move(tensor));
  return attribute;
}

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

Graph* Node::subgraph(std::string_view attribute) const {
  const Attribute* found = find(attribute, Attribute::Kind::kGraph);
  decline_unless(found && found->graphs.size() == 1, "a subgraph is missing");
  return found->graphs[0];
}

void Node::remove(std::string_view attribute) {
  std::erase_if(attributes, [&](const Attribute& other) { return other.name == attribute; });
}

void Node::set(Attribute attribute) {
  remove(attribute.name);
  attributes.push_back(std::move(attribute));
}

Node& Model::new_node() {
  Node& node = nodes_.emplace_back();
  node.id = nodes_.size() - 1;
  return node;
}

Value& Model::new_value(Graph& owner, std::string_view name) {
  Value& value = values_.emplace_back();
  value.graph = &owner;
  value.name = name;
  return value;
}

Value* Model::new_output(Graph& owner, Node& producer) {
  Value& output = new_value(owner, {});
  output.producer = &producer;
  output.moved = true;
  return &output;
}

}  // namespace ofn
