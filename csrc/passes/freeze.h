// Keeping a model loadable when one of its nodes would fail.
//
// A loader checks every branch with whatever it can work out, so a fold that shows it a bad shape or a zero divisor
// turns a fault in a branch that never runs into a model that never loads. When a walk finds such a node, the job
// starts again with all that leads to it frozen. So is what follows from it in its graph, or for a disputed shape,
// anywhere.
#pragma once

#include "ir/graph.h"

namespace ofn {

struct LoadRisk {
  size_t node_id;
  WouldFail::Cause cause;
};

// The failing nodes of the last walk that are not frozen yet.
std::vector<LoadRisk> find_load_risks(const Model& model);

// No node has been rewritten yet.
void freeze(Model& model, const std::vector<LoadRisk>& risks);

}  // namespace ofn
