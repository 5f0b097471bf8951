// A file without a name, whose pages the system clears on another core while the graph is folded on one.
#pragma once

#include <atomic>
#include <thread>

#include "platform/memory.h"

namespace ofn {

class HeadStart {
 public:
  // Null where the system has nothing to gain from it. It never fails: the real write reports what is wrong.
  static std::unique_ptr<HeadStart> on(const fs::path& target, const NewAccess& access, int64_t likely_size);
  ~HeadStart() { stop(); }

  // The file has only zeros, and may be longer than the result.
  std::unique_ptr<PendingFile> take_file();

 private:
  void clear_pages(int64_t size);
  void stop();

  std::unique_ptr<PendingFile> file_;
  std::atomic<bool> must_stop_ = false;
  std::thread helper_;
};

}  // namespace ofn
