// From index tensors to positions, for the Gather and Scatter families.
#pragma once

#include "ops/op.h"

namespace ofn {

// For each index of GatherElements or ScatterElements, the position in the first input that it names.
Ints element_positions(const Op& op);

// For each index tuple of GatherND or ScatterND, the number of the slice of the first input that it names.
Ints slice_numbers(const Op& op, size_t batch_axes);

}  // namespace ofn
