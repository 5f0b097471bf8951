// Elements to and from the three types that arithmetic is done in: double, int64_t and uint64_t.
// No address here need be aligned.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ir/elem_type.h"

namespace ofn {

template <class T>
T load(const std::byte* data, int64_t index = 0) {
  T value;
  std::memcpy(&value, data + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}

template <class T>
void store(std::byte* data, int64_t index, T value) {
  std::memcpy(data + index * int64_t{sizeof(T)}, &value, sizeof(T));
}

// Floats can be widened to double only. Any other type is declined, since a model may put any constant anywhere.
template <class Wide>
void widen(ElemType type, const std::byte* from, int64_t count, Wide* to);

// Floats round to nearest, ties to even, and integers wrap. A double that fits no integer type becomes 0.
// `saturate` concerns the 8-bit floats. Not for float8e8m0, whose rounding is an attribute of Cast.
template <class Wide>
void narrow(ElemType type, const Wide* from, int64_t count, std::byte* to, bool saturate = true);

// Widens `count` elements a block at a time, and calls visit(first, size, block) until it answers false.
constexpr int64_t kWideBlock = 512;
template <class Wide, class Visit>
bool for_wide_blocks(ElemType type, const std::byte* from, int64_t count, Visit visit) {
  Wide block[kWideBlock];
  for (int64_t first = 0; first < count; first += kWideBlock) {
    const int64_t size = std::min(kWideBlock, count - first);
    widen(type, from + first * width(type), size, block);
    if (!visit(first, size, block)) return false;
  }
  return true;
}

// Widens and narrows in one go, which between float32 and the 16-bit floats takes the processor's own instructions.
void convert_elements(ElemType from, const std::byte* elements, int64_t count, ElemType to, std::byte* out,
                      bool saturate = true);

// Processors differ on the sign of a new NaN, and compilers on which of two a sum hands on.
template <class Wide>
void unify_nans(Wide* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = values[i] == values[i] ? values[i] : std::numeric_limits<Wide>::quiet_NaN();
}

// `value` as the float type `type` would hold it.
double rounded(ElemType type, double value);

// The type in which integers wrap, as they do in their own.
template <class Wide>
using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;

// Calls `visit` with a zero of the type that holds every value of `type`.
template <class Visit>
auto with_wide_type(ElemType type, Visit&& visit) {
  if (is_float(type)) return visit(double{});
  if (type == ElemType::kUint64) return visit(uint64_t{});
  return visit(int64_t{});
}

}  // namespace ofn
