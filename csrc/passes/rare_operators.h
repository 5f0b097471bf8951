// Handing a rare operator to onnx.reference, within a cap on work, and checking what comes back.
#pragma once

#include "analysis/analysis.h"
#include "ir/limits.h"

namespace ofn {

// Runs one node in onnx.reference. Answers with no tensors where it will not.
using ReferenceEvaluator =
    std::function<std::vector<TensorPtr>(const Node&, int64_t opset, const std::vector<TensorPtr>& inputs)>;

class RareOperators {
 public:
  RareOperators(Analysis& analysis, ReferenceEvaluator reference)
      : analysis_(analysis), reference_(std::move(reference)) {}

  // Every input is constant, and the outputs have their types.
  void evaluate(Op& op);

 private:
  void charge(const Op& op);

  Analysis& analysis_;
  ReferenceEvaluator reference_;
  int64_t work_left_ = 4 * limits::kReferenceWork;
};

}  // namespace ofn
