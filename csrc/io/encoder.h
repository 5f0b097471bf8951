// Writing protobuf's wire format.
#pragma once

#include <initializer_list>
#include <string>

#include "io/layout.h"
#include "io/wire.h"

namespace ofn {

// Builds the layout of a protobuf message. Lengths go in afterwards, so nothing is ever shifted.
class Encoder {
 public:
  // A message past `largest` is only measured, since a few long names that are repeated often could fill the memory.
  explicit Encoder(int64_t largest = INT64_MAX) : largest_(largest) {}

  void raw(std::string_view bytes);
  void raw(Payload payload);
  void integer(uint32_t number, int64_t value);
  void real(uint32_t number, float value);
  void string(uint32_t number, std::string_view value);

  template <class Body>
  void message(uint32_t number, Body&& body) {
    tag(number, WireType::kBytes);
    const size_t slot = lengths_.size();
    lengths_.push_back({buffer_.size(), pieces_.size(), size_});
    body();
    lengths_[slot].value = size_ - lengths_[slot].value;
    size_ += varint_size(lengths_[slot].value);
  }

  int64_t size() const { return size_; }
  Layout finish() const;

 private:
  struct Length {
    size_t position, pieces_before;
    int64_t value;
  };

  static int64_t varint_size(uint64_t value);
  void varint(uint64_t value);
  void tag(uint32_t number, WireType type) { varint(uint64_t{number} << 3 | uint64_t(type)); }

  std::string buffer_;
  std::vector<Length> lengths_;
  std::vector<std::pair<size_t, Payload>> pieces_;  // by position in the buffer
  int64_t size_ = 0, largest_;
};

// Copies the fields of an old message around those that are written anew, keeping the order of field numbers.
class KeptFields {
 public:
  KeptFields(Encoder& out, Span old, std::initializer_list<uint32_t> replaced);
  void before(uint32_t number);
  void rest() { before(UINT32_MAX); }

 private:
  Encoder& out_;
  Span old_;
  Fields fields_;
  uint32_t replaced_ = 0;  // a bit for each number
};

}  // namespace ofn
