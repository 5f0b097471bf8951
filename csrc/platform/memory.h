// Memory that comes straight from the system: fresh pages, and mapped files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "platform/files.h"

namespace ofn {

class Pages {
 public:
  explicit Pages(int64_t size);
  // Reading a file that has shrunk since it was mapped does not kill the process. It gives zeros, and `is_damaged`.
  explicit Pages(const InputFile& file);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  bool is_damaged() const;
  // Lets go of a mapped file's pages in that range. They come back if they are read again.
  void release(int64_t offset, int64_t size) const;

  struct Watch;

 private:
  std::byte* data_;
  int64_t size_;
  Watch* watch_ = nullptr;
};

}  // namespace ofn
