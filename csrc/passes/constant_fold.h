#pragma once

#include "passes/analysis.h"

namespace ofn {

// If every input is constant, gives the outputs their values where the operator allows, and answers true.
bool evaluate_constants(Analysis& analysis, Node& node, Op& op);

// Whether the node's outputs are known, and a selected pass may put them in its place.
bool is_foldable(const Node& node, const Session& session);

// Puts constants in the place of the foldable nodes that the growth budget allows, and answers how many edits it made.
// Use counts must be exact. The constants left unused go with the dead nodes.
int64_t replace_folded_nodes(Session& session);

// The tensor that the file holds for this value, as an initializer or in a Constant node. Otherwise null.
TensorPtr stored_constant(const Value& value);

}  // namespace ofn
