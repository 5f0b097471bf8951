#include "io/layout.h"

#include "io/file_filler.h"

namespace ofn {
namespace {

// A thread takes all that starts in one such stretch of the result, so that two seldom wait for the same fresh page.
// It also bounds mapped memory, and the wait for a cancellation.
constexpr int64_t kStretch = Pages::kHugePage;
constexpr int64_t kSharedWorkFrom = 2 << 20, kAllThreadsFrom = 24 << 20;

using PlacedPayload = std::pair<int64_t, Payload>;

// Hands every piece to `copy` or `compute`. A large tensor has all threads; smaller work is shared out among them.
template <class Copy, class Compute>
void run_pieces(const Layout& layout, const Runtime& runtime, bool copies_in_parallel, Copy copy, Compute compute) {
  std::vector<std::vector<PlacedPayload>> stretches;
  int64_t shared_work = 0;
  const auto share = [&](PlacedPayload piece) {
    if (stretches.empty() || stretches.back()[0].first / kStretch != piece.first / kStretch) stretches.emplace_back();
    stretches.back().push_back(std::move(piece));
  };
  const auto run_stretch = [&](int64_t index, int) {
    for (const auto& [offset, payload] : stretches[index]) {
      if (payload.pending) {
        compute(offset, *payload.pending, 1);
      } else {
        copy(offset, payload.bytes);
      }
    }
  };
  const auto run_shared = [&] {
    parallel_for(runtime, shared_work >= kSharedWorkFrom ? runtime.threads : 1, std::ssize(stretches), run_stretch);
    stretches.clear();
    shared_work = 0;
  };

  for (const auto& [offset, payload] : layout.pieces) {
    const TensorPtr& tensor = payload.pending;
    if (tensor &&
        (tensor->needs_kernel() || tensor->work() >= std::clamp(layout.size / 8, kSharedWorkFrom, kAllThreadsFrom))) {
      run_shared();
      runtime.poll();
      compute(offset, *tensor, runtime.threads);
    } else if (tensor) {
      share({offset, payload});
      shared_work += tensor->work();
    } else {
      const Span& bytes = payload.bytes;
      for (int64_t done = 0, size = 0; done < bytes.size; done += size) {
        size = std::min(kStretch - (offset + done) % kStretch, bytes.size - done);
        share({offset + done, {{bytes.blob, bytes.data + done, size}, nullptr}});
      }
      if (copies_in_parallel) shared_work += bytes.size;
    }
  }
  run_shared();
}

}  // namespace

void Layout::write_to(const PendingFile& file, const Runtime& runtime) const {
  FileFiller filler(file, *this, runtime.threads);
  // Writing from the source's mapping measures faster than copy_file_range, as the two ranges are seldom aligned alike.
  run_pieces(
      *this, runtime, filler.takes_threads_at_once(),
      [&](int64_t offset, const Span& bytes) { filler.write(offset, Lease(bytes).view()); },
      [&](int64_t offset, const Tensor& tensor, int threads) { filler.write(offset, tensor, threads); });
  filler.check();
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
