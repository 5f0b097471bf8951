#include "io/layout.h"

#include <bit>

#include "ir/checked.h"

namespace ofn {
namespace {

constexpr int64_t kOwnPieceFrom = 32 << 10;  // smaller bytes are cheaper to buffer than to write apart
constexpr int64_t kCopyStep = 8 << 20;       // bounds mapped memory, and the wait for a cancellation
constexpr int64_t kSharedWorkFrom = 4 << 20;

char* put_varint(char* next, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *next++ = char(value | 0x80);
  *next++ = char(value);
  return next;
}

// Hands every piece to `copy` or `compute`. A large tensor has all threads; smaller work is shared out among them.
template <class Copy, class Compute>
void run_pieces(const Layout& layout, const Runtime& runtime, bool copies_in_parallel, Copy copy, Compute compute) {
  std::vector<std::pair<int64_t, Payload>> small;
  int64_t shared_work = 0;
  for (const auto& [offset, payload] : layout.pieces) {
    const TensorPtr& tensor = payload.pending;
    if (tensor && (tensor->needs_kernel() || tensor->work() >= kSharedWorkFrom)) {
      runtime.poll();
      compute(offset, *tensor, runtime.threads);
    } else if (tensor) {
      small.emplace_back(offset, payload);
      shared_work += tensor->work();
    } else {
      const Span& bytes = payload.bytes;
      for (int64_t done = 0; done < bytes.size; done += kCopyStep) {
        small.push_back(
            {offset + done, {{bytes.blob, bytes.data + done, std::min(kCopyStep, bytes.size - done)}, nullptr}});
      }
      if (copies_in_parallel) shared_work += bytes.size;
    }
  }
  parallel_for(runtime, shared_work >= kSharedWorkFrom ? runtime.threads : 1, int64_t(small.size()),
               [&](int64_t index, int) {
                 const auto& [offset, payload] = small[index];
                 payload.pending ? compute(offset, *payload.pending, 1) : copy(offset, payload.bytes);
               });
}

}  // namespace

void Layout::write_to(const PendingFile& file, const Runtime& runtime) const {
  file.reserve(size);
  // Writing from the mapping measures faster than copy_file_range, as the two ranges are seldom aligned alike.
  // File systems let one thread at a time write to a file, so only computing gains from more.
  run_pieces(
      *this, runtime, false, [&](int64_t offset, const Span& bytes) { file.write(offset, Lease(bytes).view()); },
      [&](int64_t offset, const Tensor& tensor, int threads) {
        tensor.stream(threads, [&](int64_t within, std::string_view bytes) { file.write(offset + within, bytes); });
      });
}

std::shared_ptr<Blob> Layout::write_to_memory(const Runtime& runtime) const {
  const auto blob = Blob::allocate(size);
  run_pieces(
      *this, runtime, true,
      [&](int64_t offset, const Span& bytes) { std::memcpy(blob->data() + offset, bytes.data, bytes.size); },
      [&](int64_t offset, const Tensor& tensor, int threads) { tensor.compute_into(blob->data() + offset, threads); });
  return blob;
}

int64_t Encoder::varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

void Encoder::varint(uint64_t value) {
  char digits[10];
  raw({digits, size_t(put_varint(digits, value) - digits)});
}

void Encoder::raw(std::string_view bytes) {
  buffer_ += bytes;
  size_ += int64_t(bytes.size());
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

void Encoder::string(uint32_t number, std::string_view value) {
  tag(number, WireType::kBytes);
  varint(value.size());
  raw(value);
}

Layout Encoder::finish() const {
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
