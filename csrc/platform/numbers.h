// Numbers from text, whatever the locale. The whole text must be the number.
#pragma once

#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <sstream>
#include <string_view>

namespace ofn {

template <class Number>
std::optional<Number> parse_number(std::string_view digits) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

// Apple's library has no from_chars for this. Libraries differ on numbers that underflow, so those count as none.
template <>
inline std::optional<double> parse_number(std::string_view digits) {
  std::string word(digits.substr(digits.starts_with('-'), 9));
  for (char& letter : word) letter |= letter >= 'A' ? 0x20 : 0;
  const double sign = digits.starts_with('-') ? -1 : 1;
  if (word == "inf" || word == "infinity") return sign * std::numeric_limits<double>::infinity();
  if (word == "nan") return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
  if (digits.starts_with('+') || digits.find_first_not_of("0123456789.eE+-") != digits.npos) return std::nullopt;
  std::istringstream stream{std::string(digits)};
  stream.imbue(std::locale::classic());
  double number = 0;
  stream >> number;
  const bool is_zero = digits.find_first_of("123456789") >= digits.find_first_of("eE");
  return !stream.fail() && stream.eof() && (is_zero || std::isnormal(number)) ? std::optional(number) : std::nullopt;
}

}  // namespace ofn
