#pragma once

#include "ops/op.h"

namespace ofn {

// Whether a Resize or an Upsample, whose input has a known rank, leaves every element as it is.
bool resizes_nothing(const Op& op);

}  // namespace ofn
