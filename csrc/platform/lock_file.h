// A lock between threads and processes, which the system lifts when its holder dies.
#pragma once

#include <functional>
#include <string>

#include "platform/files.h"

namespace ofn {

// The file exists while the lock is held, and after a kill. What its holder wrote in it then reaches the next one.
class LockFile {
 public:
  // Calls `while_waiting`, which may throw, until the lock is free. Errors name `purpose`.
  LockFile(fs::path path, const fs::path& purpose, const std::function<void()>& while_waiting);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  // False on a file system that has no locks. It then holds no notes either.
  bool is_held() const { return handle_.is_open(); }
  std::string notes() const {
    std::string notes(1 << 14, 0);
    const int64_t size = handle_.read_some(0, reinterpret_cast<std::byte*>(notes.data()), std::ssize(notes));
    return notes.substr(0, size < 0 ? 0 : size_t(size));
  }
  // Without the note, a kill leaves a file too many, and nothing worse.
  void add_note(std::string_view note) const {
    if (const auto file = handle_.info()) handle_.write_some(file->size, note);
  }

 private:
  fs::path path_;
  Handle handle_;
};

}  // namespace ofn
