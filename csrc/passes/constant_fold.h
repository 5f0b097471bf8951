#pragma once

#include "passes/rare_operators.h"
#include "rewrite/session.h"

namespace ofn {

// The analysis calls this on each node. If every input is constant, it gives the outputs their values where the
// operator allows, and answers true. `rare_operators` may be null.
bool evaluate_constants(Op& op, RareOperators* rare_operators);

// Puts constants in the place of the foldable nodes that the growth budget allows, and answers how many edits it made.
// The constants left unused go with the dead nodes.
int64_t replace_folded_nodes(Session& session);

}  // namespace ofn
