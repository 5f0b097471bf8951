// Reading protobuf's wire format: a cursor over borrowed bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "io/schema.h"

namespace ofn {

// The bytes are no protobuf message. The model reader turns this into an Error that says what they are.
struct Malformed {
  bool ends_early;
};

enum class WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kGroupStart = 3, kGroupEnd = 4, kFixed32 = 5 };

inline uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < 10; ++i) {
    if (i == bytes.size()) throw Malformed{true};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    value |= uint64_t(byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return value;
    }
  }
  throw Malformed{false};
}

struct Field {
  uint32_t number = 0;
  WireType type = WireType::kVarint;
  std::string_view payload;  // without the tag and the length
  std::string_view whole;

  std::string_view bytes() const { return payload_of(WireType::kBytes); }

  int64_t integer() const {
    std::string_view digits = payload_of(WireType::kVarint);
    return static_cast<int64_t>(take_varint(digits));
  }

  float real() const {
    float value;
    std::memcpy(&value, payload_of(WireType::kFixed32).data(), sizeof value);
    return value;
  }

  // The elements of a repeated field, packed or not, whose single elements have the wire type `single`.
  std::string_view elements(WireType single) const { return type == single ? payload : bytes(); }

  void append_to(std::vector<int64_t>& values) const {
    for (std::string_view rest = elements(WireType::kVarint); !rest.empty();) values.push_back(take_varint(rest));
  }

  void append_to(std::vector<float>& values) const {
    const std::string_view data = elements(WireType::kFixed32);
    if (data.size() % sizeof(float) != 0) throw Malformed{false};
    values.resize(values.size() + data.size() / sizeof(float));
    if (!data.empty())
      std::memcpy(values.data() + values.size() - data.size() / sizeof(float), data.data(), data.size());
  }

 private:
  std::string_view payload_of(WireType expected) const {
    if (type != expected) throw Malformed{false};
    return payload;
  }
};

// The fields of one message, for a range-based loop.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) { ++*this; }

  Fields& begin() { return *this; }
  std::nullptr_t end() const { return nullptr; }
  bool operator!=(std::nullptr_t) const { return field_.number != 0; }
  const Field& operator*() const { return field_; }

  Fields& operator++() {
    field_.number = 0;
    if (rest_.empty()) return *this;
    const char* start = rest_.data();
    field_ = take_field();
    if (field_.type == WireType::kGroupEnd) throw Malformed{false};
    for (int64_t open = field_.type == WireType::kGroupStart; open > 0;) {
      const WireType inner = take_field().type;
      open += (inner == WireType::kGroupStart) - (inner == WireType::kGroupEnd);
    }
    field_.whole = {start, size_t(rest_.data() - start)};
    return *this;
  }

 private:
  Field take_field() {
    const uint64_t tag = take_varint(rest_);
    if (tag >> 3 == 0 || tag > UINT32_MAX) throw Malformed{false};
    Field field{uint32_t(tag >> 3), WireType(tag & 7), {}, {}};
    uint64_t size = 0;
    switch (field.type) {
      case WireType::kVarint: {
        std::string_view after = rest_;
        take_varint(after);
        size = rest_.size() - after.size();
        break;
      }
      case WireType::kFixed64: size = 8; break;
      case WireType::kFixed32: size = 4; break;
      case WireType::kBytes: size = take_varint(rest_); break;
      case WireType::kGroupStart:
      case WireType::kGroupEnd: break;
      default: throw Malformed{false};
    }
    if (size > rest_.size()) throw Malformed{true};
    field.payload = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return field;
  }

  std::string_view rest_;
  Field field_;
};

// The key and the value of a StringStringEntryProto.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::string_view key, value;
  for (const Field& item : Fields(message)) {
    if (item.number == schema::entry::kKey) key = item.bytes();
    if (item.number == schema::entry::kValue) value = item.bytes();
  }
  return {key, value};
}

}  // namespace ofn
