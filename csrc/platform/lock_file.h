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
  std::string notes() const;
  void add_note(std::string_view note) const;

 private:
  fs::path path_;
  Handle handle_;
};

}  // namespace ofn
