// Shuffles and hints that compilers do not find by themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#include <emmintrin.h>
#define ONNXFOLD_SSE2
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace ofn {

inline void prefetch([[maybe_unused]] const std::byte* address) {
#ifdef ONNXFOLD_SSE2
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
#elif defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

// Transposes four rows of four elements of four bytes. The strides are in bytes, and nothing need be aligned.
inline void transpose_quads(const std::byte* source, int64_t source_stride, std::byte* out, int64_t out_stride) {
#ifdef ONNXFOLD_SSE2
  const auto row = [&](int i) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + i * source_stride)); };
  const auto put = [&](int i, __m128i quad) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i * out_stride), quad);
  };
  const __m128i a = row(0), b = row(1), c = row(2), d = row(3);
  const __m128i ab_low = _mm_unpacklo_epi32(a, b), ab_high = _mm_unpackhi_epi32(a, b);
  const __m128i cd_low = _mm_unpacklo_epi32(c, d), cd_high = _mm_unpackhi_epi32(c, d);
  put(0, _mm_unpacklo_epi64(ab_low, cd_low));
  put(1, _mm_unpackhi_epi64(ab_low, cd_low));
  put(2, _mm_unpacklo_epi64(ab_high, cd_high));
  put(3, _mm_unpackhi_epi64(ab_high, cd_high));
#elif defined(__aarch64__)
  uint32_t rows[16];
  for (int i = 0; i < 4; ++i) std::memcpy(rows + 4 * i, source + i * source_stride, 16);
  const uint32x4x4_t columns = vld4q_u32(rows);
  for (int i = 0; i < 4; ++i) std::memcpy(out + i * out_stride, &columns.val[i], 16);
#else
  for (int i = 0; i < 16; ++i)
    std::memcpy(out + i / 4 * out_stride + i % 4 * 4, source + i % 4 * source_stride + i / 4 * 4, 4);
#endif
}

}  // namespace ofn
