// Memory that comes straight from the system: fresh pages, and mapped files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "platform/files.h"

namespace ofn {

class Pages {
 public:
  static constexpr int64_t kHugePage = 2 << 20;

  explicit Pages(int64_t size);
  // Null where the file cannot be mapped. Reading a file that has shrunk since does not kill the process: it gives
  // zeros, and `is_damaged`.
  static std::unique_ptr<Pages> of(const InputFile& file);
  // The first `size` bytes of a reserved file, for writing, in huge pages if the system will. Null where that is not
  // safe. After a failure, what is written is lost, and `is_damaged`.
  static std::unique_ptr<Pages> of(const PendingFile& file, int64_t size);
  static bool suit_files_in(const fs::path& folder);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { unmap(); }

  std::byte* data() const { return data_; }
  bool is_damaged() const;
  // Lets go of a mapped file's pages in that range. They come back if they are read again.
  void release(int64_t offset, int64_t size) const;

  // Nothing may be read afterwards.
  void unmap();

  struct Watch;

 private:
  Pages(void* mapping, int64_t size) : data_(static_cast<std::byte*>(mapping)), size_(size), is_file_(true) {}
  static std::unique_ptr<Pages> watched(const Handle& file, int64_t size, bool for_writing);

  std::byte* data_;
  int64_t size_;
  bool is_file_ = false;
  Watch* watch_ = nullptr;
};

// How often it has waited for a page. Always 0 where no file is mapped for writing.
int64_t faults_of_this_thread();

}  // namespace ofn
