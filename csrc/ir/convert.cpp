#include "ir/convert.h"

#include <bit>
#include <cmath>
#include <limits>

#include "ir/errors.h"
#include "platform/halves.h"

namespace ofn {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as the file holds them");
static_assert(std::numeric_limits<float>::is_iec559);

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A binary float of at most 16 bits. Codes are magnitudes, without the sign bit.
struct SmallFloat {
  enum Specials { kIeee, kNanOnTop, kNanForMinusZero, kNone };
  int bits, mantissa, bias;
  uint32_t largest;
  Specials specials;

  uint32_t sign_bit() const { return 1u << (bits - 1); }
  static double power_of_two(int exponent) { return std::bit_cast<double>(uint64_t(1023 + exponent) << 52); }

  double decode(uint32_t code) const {
    if (specials == kNanForMinusZero && code == sign_bit()) return kNan;
    const uint32_t magnitude = code & (sign_bit() - 1);
    double value;
    if (magnitude > largest) {
      value = specials == kIeee && magnitude == largest + 1 ? kInfinity : kNan;
    } else if (magnitude >> mantissa == 0) {
      value = magnitude * power_of_two(1 - bias - mantissa);
    } else {
      value = std::bit_cast<double>((uint64_t{magnitude} << (52 - mantissa)) + (uint64_t(1023 - bias) << 52));
    }
    return std::bit_cast<double>(std::bit_cast<uint64_t>(value) | uint64_t{code & sign_bit()} << (64 - bits));
  }

  uint64_t nearest_code(double magnitude) const {
    if (magnitude < power_of_two(1 - bias)) return uint64_t(std::rint(magnitude * power_of_two(mantissa + bias - 1)));
    const int dropped = 52 - mantissa;
    const auto raw = std::bit_cast<uint64_t>(magnitude);
    const uint64_t kept = (raw + (uint64_t{1} << (dropped - 1)) - 1 + (raw >> dropped & 1)) >> dropped;
    return kept - (uint64_t(1023 - bias) << mantissa);
  }

  uint32_t encode(double value, bool saturate) const {
    const uint32_t sign = std::signbit(value) ? sign_bit() : 0;
    const uint32_t quiet = specials == kIeee ? (largest + 1) | 1u << (mantissa - 1) : largest + 1;
    const uint32_t nan = specials == kNanForMinusZero || specials == kNone ? sign_bit() : sign | quiet;
    if (std::isnan(value)) return nan;
    const uint64_t code = nearest_code(std::fabs(value));
    if (code <= largest) return code == 0 && specials == kNanForMinusZero ? 0 : sign | uint32_t(code);
    if (specials == kNone || (saturate && bits == 8)) return sign | largest;
    return specials == kIeee ? sign | (largest + 1) : nan;
  }
};

constexpr SmallFloat kHalf{16, 10, 15, 0x7bff, SmallFloat::kIeee};
constexpr SmallFloat kBrain{16, 7, 127, 0x7f7f, SmallFloat::kIeee};

SmallFloat byte_format(ElemType type) {
  switch (type) {
    case ElemType::kFloat8E4M3FN: return {8, 3, 7, 0x7e, SmallFloat::kNanOnTop};
    case ElemType::kFloat8E4M3FNUZ: return {8, 3, 8, 0x7f, SmallFloat::kNanForMinusZero};
    case ElemType::kFloat8E5M2: return {8, 2, 15, 0x7b, SmallFloat::kIeee};
    case ElemType::kFloat8E5M2FNUZ: return {8, 2, 16, 0x7f, SmallFloat::kNanForMinusZero};
    case ElemType::kFloat6E2M3: return {6, 3, 1, 0x1f, SmallFloat::kNone};
    case ElemType::kFloat6E3M2: return {6, 2, 3, 0x1f, SmallFloat::kNone};
    case ElemType::kFloat4E2M1: return {4, 1, 1, 0x7, SmallFloat::kNone};
    default: throw Declined{"a constant does not hold real numbers"};
  }
}

template <class Stored, class Wide, class Map>
void read_each(const std::byte* from, int64_t count, Wide* to, Map map) {
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Wide>(map(load<Stored>(from, i)));
}

template <class Stored, class Wide, class Map>
void write_each(const Wide* from, int64_t count, std::byte* to, Map map) {
  for (int64_t i = 0; i < count; ++i) store(to, i, static_cast<Stored>(map(from[i])));
}

template <class Wide>
void write_bytes(SmallFloat format, const Wide* from, int64_t count, std::byte* to, bool saturate) {
  write_each<uint8_t>(from, count, to, [&](Wide value) { return format.encode(double(value), saturate); });
}

constexpr auto kSame = [](auto value) { return value; };

void widen_floats(ElemType type, const std::byte* from, int64_t count, double* to) {
  switch (type) {
    case ElemType::kFloat: return read_each<float>(from, count, to, kSame);
    case ElemType::kDouble: return read_each<double>(from, count, to, kSame);
    case ElemType::kFloat16: return read_each<uint16_t>(from, count, to, [](auto code) { return kHalf.decode(code); });
    case ElemType::kBfloat16:
      return read_each<uint16_t>(from, count, to, [](uint32_t code) { return std::bit_cast<float>(code << 16); });
    case ElemType::kFloat8E8M0:
      return read_each<uint8_t>(from, count, to,
                                [](int code) { return code == 255 ? kNan : std::ldexp(1, code - 127); });
    default:
      return read_each<uint8_t>(from, count, to,
                                [format = byte_format(type)](auto code) { return format.decode(code); });
  }
}

}  // namespace

template <class Wide>
void widen(ElemType type, const std::byte* from, int64_t count, Wide* to) {
  const int spare = 8 - info(type).bits;
  switch (type) {
    case ElemType::kBool: return read_each<uint8_t>(from, count, to, [](uint8_t byte) { return byte != 0; });
    case ElemType::kUint2:
    case ElemType::kUint4:
    case ElemType::kUint8: return read_each<uint8_t>(from, count, to, kSame);
    case ElemType::kInt2:
    case ElemType::kInt4:
    case ElemType::kInt8:
      return read_each<uint8_t>(from, count, to, [spare](uint8_t byte) { return int8_t(byte << spare) >> spare; });
    case ElemType::kUint16: return read_each<uint16_t>(from, count, to, kSame);
    case ElemType::kInt16: return read_each<int16_t>(from, count, to, kSame);
    case ElemType::kUint32: return read_each<uint32_t>(from, count, to, kSame);
    case ElemType::kInt32: return read_each<int32_t>(from, count, to, kSame);
    case ElemType::kUint64: return read_each<uint64_t>(from, count, to, kSame);
    case ElemType::kInt64: return read_each<int64_t>(from, count, to, kSame);
    default:
      if constexpr (std::is_same_v<Wide, double>) return widen_floats(type, from, count, to);
      throw Declined{"a constant does not hold integers"};
  }
}

template <class Wide>
void narrow(ElemType type, const Wide* from, int64_t count, std::byte* to, bool saturate) {
  decline_unless(count == 0 || is_real(type), "its type is not known to hold real numbers");
  const auto wrap = [](Wide value) {
    if (std::is_floating_point_v<Wide> && !(double(value) >= -0x1p63 && double(value) < 0x1p64)) return uint64_t{0};
    return value < Wide{1} ? uint64_t(int64_t(value)) : uint64_t(value);
  };
  switch (type) {
    case ElemType::kBool: return write_each<uint8_t>(from, count, to, [](Wide value) { return value != 0; });
    case ElemType::kFloat: return write_each<float>(from, count, to, kSame);
    case ElemType::kDouble: return write_each<double>(from, count, to, kSame);
    case ElemType::kFloat16:
      return write_each<uint16_t>(from, count, to, [](Wide value) { return kHalf.encode(double(value), false); });
    case ElemType::kBfloat16:
      return write_each<uint16_t>(from, count, to, [](Wide value) { return kBrain.encode(double(value), false); });
    default: break;
  }
  if (is_float(type)) return write_bytes(byte_format(type), from, count, to, saturate);
  switch (const int bits = info(type).bits) {
    case 64: return write_each<uint64_t>(from, count, to, wrap);
    case 32: return write_each<uint32_t>(from, count, to, wrap);
    case 16: return write_each<uint16_t>(from, count, to, wrap);
    default: return write_each<uint8_t>(from, count, to, [&](Wide value) { return wrap(value) & ((1u << bits) - 1); });
  }
}

void convert_elements(ElemType from, const std::byte* elements, int64_t count, ElemType to, std::byte* out,
                      bool saturate) {
  using enum ElemType;
  if (from == kFloat && to == kBfloat16) return round_to_bfloat16(elements, count, out);
  const int64_t done = from == kFloat && to == kFloat16   ? round_to_float16(elements, count, out)
                       : from == kFloat16 && to == kFloat ? widen_float16(elements, count, out)
                                                          : 0;
  with_wide_type(from, [&]<class Wide>(Wide) {
    for_wide_blocks<Wide>(from, elements + done * width(from), count - done,
                          [&](int64_t first, int64_t size, Wide* block) {
                            narrow(to, block, size, out + (done + first) * width(to), saturate);
                            return true;
                          });
  });
}

double rounded(ElemType type, double value) {
  std::byte stored[sizeof(double)];
  narrow(type, &value, 1, stored);
  widen(type, stored, 1, &value);
  return value;
}

template void widen(ElemType, const std::byte*, int64_t, double*);
template void widen(ElemType, const std::byte*, int64_t, int64_t*);
template void widen(ElemType, const std::byte*, int64_t, uint64_t*);
template void narrow(ElemType, const double*, int64_t, std::byte*, bool);
template void narrow(ElemType, const int64_t*, int64_t, std::byte*, bool);
template void narrow(ElemType, const uint64_t*, int64_t, std::byte*, bool);

}  // namespace ofn
