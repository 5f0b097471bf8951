#include "platform/lock_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

namespace ofn {
namespace {

Handle open_lock(const fs::path& path) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const int number = open(path.c_str(), kFlags | O_RDWR | O_APPEND | O_CREAT, 0666);
  // Another user's file can still be locked.
  return Handle(number < 0 && errno == EACCES ? open(path.c_str(), kFlags | O_RDONLY | O_CREAT, 0666) : number);
}

// False if the file system has no locks.
bool wait_for_lock(const Handle& file, const std::function<void()>& while_waiting) {
  using namespace std::chrono_literals;
  for (auto pause = 100us; flock(int(file.number()), LOCK_EX | LOCK_NB) != 0; pause = std::min(2 * pause, 5'000us)) {
    if (errno != EWOULDBLOCK && errno != EINTR) return false;
    while_waiting();
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace

LockFile::LockFile(fs::path path, const fs::path& purpose, const std::function<void()>& while_waiting)
    : path_(std::move(path)) {
  while (!is_held()) {
    Handle file = open_lock(path_);
    if (!file.is_open()) throw io_error("write", purpose);
    if (!wait_for_lock(file, while_waiting)) return;
    // The last holder removed the file before it let go, and a lock on a removed file excludes nobody.
    const auto locked = file.info(), named = entry_info(path_);
    if (locked && named && locked->is_same_file(*named)) {
      handle_ = std::move(file);
    } else {
      while_waiting();
    }
  }
}

LockFile::~LockFile() {
  unlink(path_.c_str());
  if (is_held()) flock(int(handle_.number()), LOCK_UN);  // closing is not enough if a forked child has the file too
}

}  // namespace ofn
