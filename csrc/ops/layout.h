#pragma once

#include "ops/op.h"

namespace ofn {

// A Transpose node's permutation, checked, for an input of that rank.
Ints permutation(const Node& transpose, size_t rank);
Ints inverse(const Ints& order);
// The orders of a Transpose between [batch, channels, ...] and [batch, ..., channels].
Ints to_channels_last(size_t rank);
Ints to_channels_first(size_t rank);

}  // namespace ofn
