// A loader is whatever checks a model as it opens it: ONNX's checker with its shape inference, or ONNX Runtime. It
// works out what shapes it can, in every branch, and refuses the model if they clash. So it may refuse a folded model
// whose original it took, merely because it now sees more.
//
// This file finds the nodes at which that can happen, beyond those that the analysis proves to fail.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// The value follows from a shape that a loader may infer and we do not.
constexpr Doubts kLoaderKnowsMore = 1 << 1;

// Whether every loader infers the node's shapes, given static inputs and arguments that are shown to it.
bool is_always_inferred(const Node& node);
// Whether the shapes depend on the values of that input, and whether a loader sees those.
bool is_argument(const Analysis& analysis, const Node& node, size_t index);
bool is_shown_argument(const Analysis& analysis, const Node& node, const Value& input);

// The hook that the analysis calls on each node.
void inspect_for_loaders(const Analysis& analysis, Op& op, Obstacle& obstacle);

}  // namespace ofn
