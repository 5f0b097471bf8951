#include "io/encoder.h"

#include <bit>
#include <utility>

namespace ofn {
namespace {

constexpr int64_t kOwnPieceFrom = 32 << 10;  // smaller bytes are cheaper to buffer than to write apart

char* put_varint(char* next, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *next++ = char(value | 0x80);
  *next++ = char(value);
  return next;
}

}  // namespace

int64_t Encoder::varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

void Encoder::varint(uint64_t value) {
  char digits[10];
  raw({digits, size_t(put_varint(digits, value) - digits)});
}

void Encoder::raw(std::string_view bytes) {
  size_ += int64_t(bytes.size());
  if (size_ <= largest_) buffer_ += bytes;
}

void Encoder::raw(Payload payload) {
  if (!payload.pending && payload.size() < kOwnPieceFrom) return raw(payload.bytes.view());
  size_ += payload.size();
  pieces_.emplace_back(buffer_.size(), std::move(payload));
}

void Encoder::integer(uint32_t number, int64_t value) {
  tag(number, WireType::kVarint);
  varint(value);
}

void Encoder::real(uint32_t number, float value) {
  tag(number, WireType::kFixed32);
  raw({reinterpret_cast<const char*>(&value), sizeof value});
}

void Encoder::string(uint32_t number, std::string_view value) {
  tag(number, WireType::kBytes);
  varint(value.size());
  raw(value);
}

Layout Encoder::finish() const {
  if (size_ > largest_) return {{}, size_};
  int64_t between_pieces = size_;
  for (const auto& piece : pieces_) between_pieces -= piece.second.size();
  const auto blob = Blob::allocate(between_pieces);
  char* next = reinterpret_cast<char*>(blob->data());
  size_t position = 0;
  const auto copy_up_to = [&](size_t end) {
    next = std::copy(buffer_.data() + position, buffer_.data() + end, next);
    position = end;
  };

  Layout layout;
  const auto append = [&](Payload payload) {
    const int64_t offset = std::exchange(layout.size, layout.size + payload.size());
    layout.pieces.emplace_back(offset, std::move(payload));
  };
  auto length = lengths_.begin();
  for (size_t piece = 0; piece <= pieces_.size(); ++piece) {
    const char* start = next;
    for (; length != lengths_.end() && length->pieces_before == piece; ++length) {
      copy_up_to(length->position);
      next = put_varint(next, length->value);
    }
    copy_up_to(piece < pieces_.size() ? pieces_[piece].first : buffer_.size());
    append({Span::within(blob, {start, size_t(next - start)}), nullptr});
    if (piece < pieces_.size()) append(pieces_[piece].second);
  }
  return layout;
}

KeptFields::KeptFields(Encoder& out, Span old, std::initializer_list<uint32_t> replaced)
    : out_(out), old_(std::move(old)), fields_(old_.view()) {
  for (const uint32_t number : replaced) replaced_ |= 1u << number;
}

void KeptFields::before(uint32_t number) {
  for (; fields_ != nullptr && (*fields_).number < number; ++fields_) {
    const Field& field = *fields_;
    if (field.number < 32 && (replaced_ >> field.number & 1)) continue;
    if (int64_t(field.whole.size()) < kOwnPieceFrom) {
      out_.raw(field.whole);
    } else {
      out_.raw({Span::within(old_.blob, field.whole), nullptr});
    }
  }
}

}  // namespace ofn
