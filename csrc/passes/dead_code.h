#pragma once

#include "ir/graph.h"

namespace ofn {

// Drops the nodes, initializers, annotations and functions that no output needs. Points every use at its replacement
// and counts the uses.
void drop_dead_code(Model& model);

}  // namespace ofn
