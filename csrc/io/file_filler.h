// Filling a new file from several threads.
//
// A file system lets one thread at a time call write on a file, and most of a copy's time passes in that call. Threads
// can fill a mapping side by side, but a fault for each small page costs more than the call. So the mapping is used for
// as long as the system backs it with huge pages.
#pragma once

#include <atomic>

#include "io/layout.h"
#include "platform/memory.h"

namespace ofn {

class FileFiller {
 public:
  FileFiller(const PendingFile& file, const Layout& contents, int threads);

  bool takes_threads_at_once() const { return pages_ != nullptr; }
  // Each byte of the contents comes once, from any thread.
  void write(int64_t offset, std::string_view bytes);
  // The same for bytes that are yet to be computed.
  void write(int64_t offset, const Tensor& tensor, int threads);
  // Throws if a write to the mapping was lost.
  void check() const;

 private:
  void note_filled(int64_t page, int64_t size);

  const PendingFile& file_;
  std::unique_ptr<Pages> pages_;
  std::atomic<int64_t> gain_ = 0;                    // of the mapping over calls to write so far, in bytes
  std::vector<std::atomic<int64_t>> bytes_to_come_;  // for each huge page, which leaves our memory once it is full
};

}  // namespace ofn
