#include "ir/attribute.h"

namespace ofn {
namespace {

Attribute named(std::string_view name, Attribute::Kind kind) {
  Attribute attribute;
  attribute.name = name;
  attribute.kind = kind;
  return attribute;
}

}  // namespace

TensorPtr Attribute::as_constant() const {
  using enum Kind;
  const auto is = [&](std::string_view wanted, Kind its_kind) { return name == wanted && kind == its_kind; };
  if ((is("value", kTensor) || is("sparse_value", kSparseTensor)) && tensors.size() == 1) return tensors[0];
  if (is("value_int", kInt)) return Tensor::of(ElemType::kInt64, {}, Ints{integer});
  if (is("value_ints", kInts)) return Tensor::list(ints);
  if (is("value_float", kFloat)) return Tensor::of(ElemType::kFloat, {}, std::vector<double>{real});
  if (is("value_floats", kFloats))
    return Tensor::of(ElemType::kFloat, {std::ssize(floats)}, std::vector<double>(floats.begin(), floats.end()));
  if (is("value_string", kString)) return Tensor::of_strings({}, {string});
  return is("value_strings", kStrings) ? Tensor::of_strings({std::ssize(strings)}, strings) : nullptr;
}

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

Attribute Attribute::of_graph(std::string_view name, const Graph& graph) {
  Attribute attribute;
  attribute.name = name;
  attribute.kind = Kind::kGraph;
  attribute.graphs = {&graph};
  return attribute;
}

Attribute Attribute::of_tensor(std::string_view name, TensorPtr tensor) {
  Attribute attribute = named(name, tensor->is_sparse() ? Kind::kSparseTensor : Kind::kTensor);
  attribute.tensors.push_back(std::move(tensor));
  return attribute;
}

Attribute Attribute::of_float(std::string_view name, float value) {
  Attribute attribute = named(name, Kind::kFloat);
  attribute.real = value;
  return attribute;
}

Attribute Attribute::of_string(std::string_view name, std::string_view value) {
  Attribute attribute = named(name, Kind::kString);
  attribute.string = value;
  return attribute;
}

Attributes without(Attributes attributes, std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  return attributes;
}

Attributes with(Attributes attributes, Attribute added) {
  attributes = without(std::move(attributes), added.name);
  attributes.push_back(std::move(added));
  return attributes;
}

}  // namespace ofn
