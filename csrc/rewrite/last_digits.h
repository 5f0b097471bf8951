// Where a last digit matters.
//
// A step, such as Floor or a comparison, turns the last digit of its input into a whole unit. The mean of 25 ones is
// exactly 1, and their sum with weights of 0.04 is not. So what leads to a step keeps its way of rounding, unless it
// was never exact: nobody can count on the last digit of a product with trained weights.
#pragma once

#include "ir/graph.h"

namespace ofn {

// Whether the node's results are rounded on ordinary inputs, whatever is done to it.
bool is_inexact_anyway(const Node& node);

// Looks at the model when it is first asked, which may be within a walk, and holds for the rest of that walk.
class LastDigits {
 public:
  explicit LastDigits(const Model& model) : model_(model) {}

  // Without a layer of trained weights in between.
  bool lead_to_a_step(const Node& node);
  // By any way. Quantizers have so many steps that some value always lies on the edge of one.
  bool lead_to_a_quantizer(const Node& node);

 private:
  const Model& model_;
  std::optional<std::vector<bool>> before_steps_, before_quantizers_;  // by the nodes' origins
};

}  // namespace ofn
