// The attributes of nodes.
#pragma once

#include "ir/tensor.h"
#include "ir/type.h"

namespace ofn {

struct Graph;

struct Attribute {
  // clang-format off
  enum class Kind {
    kUndefined, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings, kTensors, kGraphs, kSparseTensor,
    kSparseTensors, kType, kTypes,
  };
  // clang-format on
  std::string_view name;
  std::string_view source;     // empty in a new attribute
  std::string_view reference;  // the function's attribute that gives this one its value
  Kind kind = Kind::kUndefined;
  int64_t integer = 0;
  float real = 0;
  std::string_view string;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  std::vector<TensorPtr> tensors;
  std::vector<const Graph*> graphs;
  std::vector<DeclaredType> types;

  int64_t list_size() const { return int64_t(ints.size() + floats.size() + strings.size()); }
  // What a Constant node with this attribute gives, or null.
  TensorPtr as_constant() const;

  static Attribute of_int(std::string_view name, int64_t value);
  static Attribute of_ints(std::string_view name, Ints values);
  static Attribute of_float(std::string_view name, float value);
  static Attribute of_string(std::string_view name, std::string_view value);
  static Attribute of_graph(std::string_view name, const Graph& graph);
  static Attribute of_tensor(std::string_view name, TensorPtr tensor);
};

using Attributes = std::vector<Attribute>;

Attributes without(Attributes attributes, std::string_view name);
// Takes the place of one of that name.
Attributes with(Attributes attributes, Attribute added);

}  // namespace ofn
