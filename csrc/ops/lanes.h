// Working on each lane of a tensor: the elements that differ only in their place along one axis.
#pragma once

#include <cmath>

#include "ops/strided.h"

namespace ofn {

// `edit` changes a lane in place, and may resize it. Its first `kept` elements go to the result.
template <class Wide>
TensorPtr along_lanes(const Op& op, const TensorPtr& source, Around around, int64_t kept, ElemType result, Ints shape,
                      std::function<void(std::vector<Wide>&)> edit) {
  constexpr int64_t kWorkPerElement = 32;
  const TensorPtr lanes =
      rearranged(op, source, Strided::dense({around.outer, around.length, around.inner}).permuted({0, 2, 1}),
                 {around.outer, around.inner, around.length});
  const auto edit_lanes = [=, type = source->type()](const Fill& fill) {
    std::vector<Wide> lane;
    for (int64_t index = 0; index < fill.end / kept; ++index) {
      lane.resize(around.length);
      widen(type, fill.inputs[0] + index * around.length * width(type), around.length, lane.data());
      edit(lane);
      narrow(result, lane.data(), kept, fill.out + index * kept * width(result));
    }
  };
  const Ints edited_shape{around.outer, around.inner, kept};
  const int64_t work = capped_multiply(std::max(source->count(), *element_count(shape)), kWorkPerElement);
  const TensorPtr edited = op.lazily(result, edited_shape, {{lanes}, edit_lanes, Recipe::kWhole, work});
  return rearranged(op, edited, Strided::dense(edited_shape).permuted({0, 2, 1}), std::move(shape));
}

// The largest element, and the logarithm of what remains of the sum. Apart, they lose no precision to each other.
inline std::pair<double, double> split_log_sum_exp(std::span<const double> lane) {
  const auto largest = std::ranges::max_element(lane);
  double others = 0;
  for (auto x = lane.begin(); x != lane.end(); ++x) {
    if (x != largest) others += std::isinf(*largest) && !std::isnan(*x) ? 0 : std::exp(*x - *largest);
  }
  return {*largest, std::log1p(others)};
}

inline double log_sum_exp(std::span<const double> lane) {
  const auto [largest, rest] = split_log_sum_exp(lane);
  return largest + rest;
}

}  // namespace ofn
