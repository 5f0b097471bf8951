#pragma once

#include "ops/op.h"

namespace ofn {

// A Transpose node's permutation, checked, for an input of that rank.
Ints permutation(const Node& transpose, size_t rank);

}  // namespace ofn
