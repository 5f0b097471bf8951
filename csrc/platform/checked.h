// Integer arithmetic that says when it overflows.
#pragma once

#include <cstdint>
#include <optional>

namespace ofn {

inline std::optional<int64_t> checked_add(int64_t a, int64_t b) {
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? std::nullopt : std::optional(sum);
}

inline std::optional<int64_t> checked_multiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
}

// For amounts of work and bytes, which are never negative.
inline int64_t capped_add(int64_t a, int64_t b) { return checked_add(a, b).value_or(INT64_MAX); }
inline int64_t capped_multiply(int64_t a, int64_t b) { return checked_multiply(a, b).value_or(INT64_MAX); }

// The divisor is positive.
inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
inline int64_t ceil_divide(int64_t a, int64_t b) { return a / b + (a % b > 0); }

}  // namespace ofn
