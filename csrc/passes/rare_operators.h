// Handing a rare operator to onnx.reference, within a cap on work, and checking what comes back.
#pragma once

#include "passes/analysis.h"

namespace ofn {

// Every input is constant, and the outputs have their types.
void evaluate_in_reference(Analysis& analysis, Node& node, Op& op);

}  // namespace ofn
