// What ONNX's specification allows each standard operator at each opset.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/type.h"

namespace ofn {

// One bit for each element type.
struct TypeSet {
  uint32_t tensors = 0, sequences = 0, optionals = 0;

  // All that a value of this type may be.
  static TypeSet of(const Type& type);
  bool contains(TypeSet other) const {
    return !(other.tensors & ~tensors) && !(other.sequences & ~sequences) && !(other.optionals & ~optionals);
  }
  TypeSet operator&(TypeSet other) const {
    return {tensors & other.tensors, sequences & other.sequences, optionals & other.optionals};
  }
};

struct Schema {
  std::string_view name;
  int64_t since;
  int least_inputs;
  // A letter for each. Those with one letter have one type, and a "*" repeats the last.
  std::string_view inputs, outputs;
  std::array<uint8_t, 8> type_sets;  // for each letter
  std::string_view attributes;       // between spaces
  std::string_view defaults;         // such as "alpha=f0.5 axis=i1 mode=slinear", with a letter for the kind
  bool has_definition;               // as a function

  // 0 where there is no such input or output.
  char input_letter(size_t index) const;
  char output_letter(size_t index) const;
  TypeSet types_of(char letter) const;
};

// Null if the opset has no such operator.
const Schema* find_schema(std::string_view op_type, int64_t opset);
// The first from `least` on that has the operator, or else the newest.
int64_t first_opset_with(std::string_view op_type, int64_t least);

}  // namespace ofn
