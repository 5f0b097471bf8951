// Between float32 and the two floats of 16 bits, with vector instructions. Nothing need be aligned.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ofn {

// These two answer with how many of the first elements they did, which is none where the processor cannot.
int64_t round_to_float16(const std::byte* floats, int64_t count, std::byte* out);
int64_t widen_float16(const std::byte* halves, int64_t count, std::byte* out);

void round_to_bfloat16(const std::byte* floats, int64_t count, std::byte* out);

}  // namespace ofn
