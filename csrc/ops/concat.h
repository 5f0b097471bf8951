// Joining and cutting along an axis, shared with the sequence and control-flow operators.
#pragma once

#include "ops/op.h"

namespace ofn {

std::optional<Shape> concatenated_shape(Op& op, const std::vector<const Shape*>& shapes, size_t axis);
// The parts have one type, and shapes that fit.
TensorPtr concatenated(const Op& op, std::vector<TensorPtr> parts, size_t axis, Ints shape);
// The parts have one type and shape, and each gains `axis`.
TensorPtr stacked(const Op& op, std::vector<TensorPtr> parts, size_t axis);
// `count` entries of `axis`, from `first` on.
TensorPtr cut(const Op& op, const TensorPtr& whole, size_t axis, int64_t first, int64_t count);

}  // namespace ofn
