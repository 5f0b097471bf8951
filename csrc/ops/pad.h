#pragma once

#include "ops/op.h"

namespace ofn {

// A Pad node's amounts for every axis: all those in front, then all those behind. Its input's rank is known.
Shape pad_amounts(const Op& op);

}  // namespace ofn
