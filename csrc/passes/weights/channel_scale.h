// Multiplying a weight by one factor for each channel, in double.
#pragma once

#include "ops/op.h"

namespace ofn {

// The weight is [outer, length, inner]. The channels run along the middle axis, and in a grouped
// convolution each group of the outer axis has channels of its own.
struct ChannelLayout {
  Around around;
  int64_t groups = 1;

  int64_t channels() const { return around.length * groups; }
};

// One number for each channel, from a tensor that varies only along the axis that lies `axes_after` from its end.
std::optional<std::vector<double>> by_channel(const Tensor& tensor, int64_t channels, size_t axes_after);

// Whether `value`, rounded to `type`, is finite and has all its digits, or as many as the `old` one that it replaces.
bool survives_in(ElemType type, double value, double old);

// Null if a new weight would not survive in its type.
TensorPtr scaled_by_channel(const TensorPtr& weight, const ChannelLayout& layout, std::vector<double> factors,
                            Runtime& runtime);

}  // namespace ofn
