// A quantizer turns a last digit of its input into a whole step, so what leads to one keeps its way of rounding.
#pragma once

#include "ir/graph.h"

namespace ofn {

// By their origins, the nodes whose numbers reach a QuantizeLinear or its like.
std::vector<bool> nodes_before_quantizers(const Model& model);

}  // namespace ofn
