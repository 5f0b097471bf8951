// Moving elements without looking at them: the common form of Slice, Transpose, Expand, Tile and broadcasting.
#pragma once

#include "ops/op.h"

namespace ofn {

// Output position (i, j, ...) holds the source's element offset + i strides[0] + j strides[1] + ...
struct Strided {
  Ints shape, strides;
  int64_t offset = 0;

  static Strided dense(const Ints& shape);
  static Strided broadcast(const Ints& from, const Ints& to);
  Strided permuted(const Ints& order) const;

  // The same positions with as few axes as can be, and at least one.
  Strided simplified() const;
  bool is_contiguous() const { return shape.size() == 1 && strides[0] == 1; }
  int64_t position(int64_t index) const;

  // Copies the output elements [begin, end). The form must be simplified.
  void copy(const std::byte* source, int64_t width, int64_t begin, int64_t end, std::byte* out) const;
};

// `source` rearranged into `shape`. A contiguous range is a view, and copies nothing.
TensorPtr rearranged(const Op& op, const TensorPtr& source, const Strided& form, Ints shape, bool is_slice = false);

// `source` broadcast to `shape`.
inline TensorPtr expanded(const Op& op, const TensorPtr& source, const Ints& shape) {
  return rearranged(op, source, Strided::broadcast(source->shape(), shape), shape);
}

// Element i of the result is the source's element position(i), or `filler` where that is negative.
// Without a filler, that is zero.
TensorPtr picked(const Op& op, TensorPtr source, Ints shape, std::function<int64_t(int64_t)> position,
                 TensorPtr filler = nullptr);

// Calls `visit` with a value whose size is `width`.
template <class Visit>
void with_width(int64_t width, Visit&& visit) {
  struct Pair {
    uint64_t low, high;
  };
  switch (width) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(Pair{});
  }
}

}  // namespace ofn
