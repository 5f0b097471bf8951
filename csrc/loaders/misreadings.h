// A loader is whatever checks a model as it opens it: ONNX's checker with its shape inference, or ONNX Runtime. It
// works out what shapes it can, in every branch, and refuses the model if they clash. So it may refuse a folded model
// whose original it took, merely because it now sees more.
//
// This file finds the nodes that run and that a loader misreads. passes/mend says them in another way.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// The hook that the analysis calls on each node.
void inspect_for_loaders(const Analysis& analysis, Op& op, Obstacle& obstacle);

}  // namespace ofn
