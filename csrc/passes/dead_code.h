#pragma once

#include "ir/editor.h"

namespace ofn {

// Drops the nodes, initializers, annotations and functions that no output needs.
// Answers whether a node went.
bool drop_dead_code(Editor& editor);

}  // namespace ofn
