// Operators that do a plain operator's work on quantized numbers.
#pragma once

#include "ops/op.h"

namespace ofn {

struct QuantizedForm {
  std::string_view plain;        // the operator
  std::vector<size_t> operands;  // each is followed by its scale and its zero point
  size_t result_scale;           // followed by the zero point
  std::optional<size_t> bias = {}, condition = {};
};

// The node is one of the QLinear operators, or QGemm.
QuantizedForm quantized_form(const Node& node);

}  // namespace ofn
