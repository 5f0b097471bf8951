// Integer arithmetic that says when it overflows.
#pragma once

#include <cstdint>
#include <optional>

namespace ofn {

inline std::optional<int64_t> checked_add(int64_t a, int64_t b) {
  const bool overflows = b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b;
  return overflows ? std::nullopt : std::optional(a + b);
}

inline std::optional<int64_t> checked_multiply(int64_t a, int64_t b) {
#ifdef __GNUC__
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
#else
  if (a == -1 && b == INT64_MIN) return std::nullopt;
  const auto product = int64_t(uint64_t(a) * uint64_t(b));
  return a == 0 || product / a == b ? std::optional(product) : std::nullopt;
#endif
}

// For amounts of work and bytes, which are never negative.
inline int64_t capped_add(int64_t a, int64_t b) { return checked_add(a, b).value_or(INT64_MAX); }
inline int64_t capped_multiply(int64_t a, int64_t b) { return checked_multiply(a, b).value_or(INT64_MAX); }

// The divisor is positive.
inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
inline int64_t ceil_divide(int64_t a, int64_t b) { return a / b + (a % b > 0); }

}  // namespace ofn
