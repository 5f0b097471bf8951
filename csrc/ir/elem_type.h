// Element types, numbered as ONNX numbers them.
#pragma once

#include <cstdint>
#include <string_view>

#include "platform/checked.h"

namespace ofn {

// clang-format off
enum class ElemType : int32_t {
  kUnknown, kFloat, kUint8, kInt8, kUint16, kInt16, kInt32, kInt64, kString, kBool, kFloat16, kDouble, kUint32,
  kUint64, kComplex64, kComplex128, kBfloat16, kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ,
  kUint4, kInt4, kFloat4E2M1, kFloat8E8M0, kUint2, kInt2, kFloat6E2M3, kFloat6E3M2,
};
// clang-format on

enum class ElemClass { kUnknown, kFloat, kSigned, kUnsigned, kBool, kString, kComplex };

struct ElemInfo {
  std::string_view name;
  ElemClass kind;
  int bits;  // in a file
};

inline const ElemInfo& info(ElemType type) {
  using enum ElemClass;
  // clang-format off
  static constexpr ElemInfo kTable[] = {
      {"unknown", kUnknown, 0}, {"float32", kFloat, 32}, {"uint8", kUnsigned, 8}, {"int8", kSigned, 8},
      {"uint16", kUnsigned, 16}, {"int16", kSigned, 16}, {"int32", kSigned, 32}, {"int64", kSigned, 64},
      {"string", kString, 8 * sizeof(std::string_view)}, {"bool", kBool, 8}, {"float16", kFloat, 16},
      {"float64", kFloat, 64}, {"uint32", kUnsigned, 32}, {"uint64", kUnsigned, 64}, {"complex64", kComplex, 64},
      {"complex128", kComplex, 128}, {"bfloat16", kFloat, 16}, {"float8e4m3fn", kFloat, 8},
      {"float8e4m3fnuz", kFloat, 8}, {"float8e5m2", kFloat, 8}, {"float8e5m2fnuz", kFloat, 8},
      {"uint4", kUnsigned, 4}, {"int4", kSigned, 4}, {"float4e2m1", kFloat, 4}, {"float8e8m0", kFloat, 8},
      {"uint2", kUnsigned, 2}, {"int2", kSigned, 2}, {"float6e2m3", kFloat, 6}, {"float6e3m2", kFloat, 6},
  };
  // clang-format on
  const auto index = static_cast<uint32_t>(type);
  return kTable[index < std::size(kTable) ? index : 0];
}

// Bytes per element in memory, where a packed element has a byte of its own and a string is a string_view.
inline int64_t width(ElemType type) { return (info(type).bits + 7) / 8; }

inline bool is_known(ElemType type) { return info(type).kind != ElemClass::kUnknown; }
inline bool is_packed(ElemType type) { return info(type).bits % 8 != 0; }
inline bool is_float(ElemType type) { return info(type).kind == ElemClass::kFloat; }
inline bool is_signed(ElemType type) { return info(type).kind == ElemClass::kSigned; }
inline bool is_integer(ElemType type) { return is_signed(type) || info(type).kind == ElemClass::kUnsigned; }
inline bool is_real(ElemType type) { return is_float(type) || is_integer(type) || type == ElemType::kBool; }

// Of that many numbers, in a file.
inline int64_t raw_size(ElemType type, int64_t count) {
  return is_packed(type) ? ceil_divide(count * info(type).bits, 8) : count * width(type);
}

// The 8-bit floats and the packed types: for storage, with no arithmetic of their own.
inline bool is_narrow(ElemType type) { return type > ElemType::kBfloat16; }
inline bool is_arithmetic(ElemType type) { return is_real(type) && !is_narrow(type); }

// The format of float16, bfloat16, float32 or float64.
struct FloatFormat {
  int precision;  // significant bits
  int top;        // the exponent of the largest value
  double largest, least_normal;
};

inline FloatFormat float_format(ElemType type) {
  switch (type) {
    case ElemType::kFloat16: return {11, 15, 65504, 0x1p-14};
    case ElemType::kBfloat16: return {8, 127, 0x1.fep127, 0x1p-126};
    case ElemType::kFloat: return {24, 127, 0x1.fffffep127, 0x1p-126};
    default: return {53, 1023, 0x1.fffffffffffffp1023, 0x1p-1022};
  }
}

// The range of an integer type or bool, as far as int64 holds it.
inline int64_t highest(ElemType type) {
  if (type == ElemType::kBool) return 1;
  const int bits = info(type).bits - is_signed(type);
  return bits >= 63 ? INT64_MAX : (int64_t{1} << bits) - 1;
}
inline int64_t lowest(ElemType type) { return is_signed(type) ? -highest(type) - 1 : 0; }

}  // namespace ofn
