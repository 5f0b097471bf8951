// What a file will hold, and where, before any weight is read or computed.
#pragma once

#include "ir/tensor.h"
#include "platform/files.h"

namespace ofn {

// Bytes that exist, or a tensor whose bytes are yet to be computed.
struct Payload {
  Span bytes;
  TensorPtr pending;
  int64_t size() const { return pending ? pending->bytes() : bytes.size; }
};

struct Layout {
  std::vector<std::pair<int64_t, Payload>> pieces;  // by offset; gaps are zeros
  int64_t size = 0;
  bool has_clones = false;  // then some gaps are in the file already

  static Layout of(Span bytes) { return {{{0, {bytes, nullptr}}}, bytes.size}; }

  void write_to(const PendingFile& file, const Runtime& runtime) const;
  std::shared_ptr<Blob> write_to_memory(const Runtime& runtime) const;
};

}  // namespace ofn
