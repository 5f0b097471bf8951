// What the Reduce operators share with the rules that match them.
#pragma once

#include "ops/op.h"

namespace ofn {

// One flag for each axis of an input whose rank is known, or nothing where the axes are not.
std::optional<std::vector<bool>> reduced_axes(const Op& op);

}  // namespace ofn
