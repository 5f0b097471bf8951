#pragma once

#include "ir/graph.h"

namespace ofn {

// Names new values, and renames whatever would clash: a value with one of its own or an outer graph, a node with one
// of its own graph. What has not moved keeps its name in preference to what has.
void make_names_unique(Model& model);

}  // namespace ofn
