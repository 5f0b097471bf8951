// The error that ends a job, and the making of its message.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ofn {

// Joins strings and integers into one message.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&](const auto& part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

// The whole job fails. `kind` is one of those listed in docs/library.md.
struct Error : std::exception {
  Error(const char* kind, std::string message) : kind(kind), message(std::move(message)) {}
  const char* what() const noexcept override { return message.c_str(); }

  const char* kind;
  std::string message;  // may hold any bytes of a model's names
};

}  // namespace ofn
