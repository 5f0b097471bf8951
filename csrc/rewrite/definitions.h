// The functions by which ONNX defines some of its operators.
#pragma once

#include "ops/registry.h"

namespace ofn {

class Definitions {
 public:
  virtual ~Definitions() = default;
  virtual bool has(std::string_view op_type, int64_t opset) = 0;
  // For the node's attributes and input types, or null. It lives as long as the model.
  virtual const Function* of(const Op& op) = 0;
};

}  // namespace ofn
