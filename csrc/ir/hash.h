// Hashing for the tables that find equal things. Only the hash of numbers is the same on every system.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace ofn {

inline uint64_t mix(uint64_t seed, uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15;
  return seed ^ (seed >> 29);
}

inline uint64_t mix(uint64_t seed, std::string_view bytes) { return mix(seed, std::hash<std::string_view>{}(bytes)); }

}  // namespace ofn
