#include "io/layout.h"

namespace ofn {
namespace {

constexpr int64_t kCopyStep = 8 << 20;  // bounds mapped memory, and the wait for a cancellation
constexpr int64_t kSharedWorkFrom = 4 << 20;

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
                 if (payload.pending) return compute(offset, *payload.pending, 1);
                 copy(offset, payload.bytes);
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

}  // namespace ofn
