// The lock is a handle that shares nothing.
#include "platform/lock_file.h"

#include "platform/windows/system.h"

namespace ofn {

LockFile::LockFile(fs::path path, const fs::path& purpose, const std::function<void()>& while_waiting)
    : path_(std::move(path)) {
  // While its last holder removes it, the file is refused just as one that we may not write.
  constexpr int kMostRefusals = 200;
  for (int refusals = 0;; Sleep(2)) {
    handle_ = open_file(path_, GENERIC_READ | GENERIC_WRITE | DELETE, 0, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT);
    if (handle_.is_open()) return;
    const DWORD error = GetLastError();
    refusals = error == ERROR_SHARING_VIOLATION ? 0 : refusals + 1;
    if (refusals > (error == ERROR_ACCESS_DENIED ? kMostRefusals : 0)) throw io_error("write", purpose);
    while_waiting();
  }
}

LockFile::~LockFile() {
  FILE_DISPOSITION_INFO removal{TRUE};
  SetFileInformationByHandle(native(handle_), FileDispositionInfo, &removal, sizeof removal);
}

}  // namespace ofn
