#include "platform/halves.h"

#include <cstring>

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace ofn {

#if defined(__x86_64__) && defined(__GNUC__)

namespace {

// A wheel must also run on processors from before 2012, so these are chosen at run time.
bool has_f16c() {
  static const bool kHas = [] {
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C) && (c & bit_OSXSAVE) && (c & bit_AVX);
  }();
  return kHas;
}

[[gnu::target("f16c")]] int64_t round_eights(const std::byte* floats, int64_t count, std::byte* out) {
  for (int64_t i = 0; i + 8 <= count; i += 8) {
    const __m256 wide = _mm256_loadu_ps(reinterpret_cast<const float*>(floats + 4 * i));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 2 * i), _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
  }
  return count - count % 8;
}

[[gnu::target("f16c")]] int64_t widen_eights(const std::byte* halves, int64_t count, std::byte* out) {
  for (int64_t i = 0; i + 8 <= count; i += 8) {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + 2 * i));
    _mm256_storeu_ps(reinterpret_cast<float*>(out + 4 * i), _mm256_cvtph_ps(narrow));
  }
  return count - count % 8;
}

}  // namespace

int64_t round_to_float16(const std::byte* floats, int64_t count, std::byte* out) {
  return has_f16c() ? round_eights(floats, count, out) : 0;
}

int64_t widen_float16(const std::byte* halves, int64_t count, std::byte* out) {
  return has_f16c() ? widen_eights(halves, count, out) : 0;
}

#elif defined(__aarch64__)

int64_t round_to_float16(const std::byte* floats, int64_t count, std::byte* out) {
  for (int64_t i = 0; i + 4 <= count; i += 4) {
    float32x4_t wide;
    std::memcpy(&wide, floats + 4 * i, sizeof wide);
    const float16x4_t narrow = vcvt_f16_f32(wide);
    std::memcpy(out + 2 * i, &narrow, sizeof narrow);
  }
  return count - count % 4;
}

int64_t widen_float16(const std::byte* halves, int64_t count, std::byte* out) {
  for (int64_t i = 0; i + 4 <= count; i += 4) {
    float16x4_t narrow;
    std::memcpy(&narrow, halves + 2 * i, sizeof narrow);
    const float32x4_t wide = vcvt_f32_f16(narrow);
    std::memcpy(out + 4 * i, &wide, sizeof wide);
  }
  return count - count % 4;
}

#else

int64_t round_to_float16(const std::byte*, int64_t, std::byte*) { return 0; }
int64_t widen_float16(const std::byte*, int64_t, std::byte*) { return 0; }

#endif

// A bfloat16 is the upper half of a float32. Compilers turn this loop into vector instructions by themselves.
void round_to_bfloat16(const std::byte* floats, int64_t count, std::byte* out) {
  for (int64_t i = 0; i < count; ++i) {
    int32_t bits;
    std::memcpy(&bits, floats + 4 * i, sizeof bits);
    const bool is_nan = (bits & INT32_MAX) > 0x7f800000;
    const uint32_t rounded = uint32_t(bits) + 0x7fff + (bits >> 16 & 1);
    const auto half = uint16_t((is_nan ? (bits & 0x80000000) | 0x7fc00000 : rounded) >> 16);
    std::memcpy(out + 2 * i, &half, sizeof half);
  }
}

}  // namespace ofn
