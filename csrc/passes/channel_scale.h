// Multiplying a weight by one factor for each output channel, in double.
#pragma once

#include "ops/op.h"

namespace ofn {

// The weight is [outer, length, inner]. Its output channels run along the middle axis, and in a grouped
// ConvTranspose each group of the outer axis has channels of its own.
struct ChannelLayout {
  Around around;
  int64_t groups = 1;

  int64_t channels() const { return around.length * groups; }
};

// Whether `value`, rounded to `type`, is finite and has all its digits, or as many as the `old` one that it replaces.
bool survives_in(ElemType type, double value, double old);

// Null if a new weight would not survive in its type.
TensorPtr scaled_by_channel(const TensorPtr& weight, const ChannelLayout& layout, std::vector<double> factors,
                            Runtime& runtime);

}  // namespace ofn
