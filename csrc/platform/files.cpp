#include "platform/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace ofn {
namespace {

constexpr int64_t kWorthReserving = 256 << 10;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

FileInfo described(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return {S_ISREG(status.st_mode),
          S_ISLNK(status.st_mode),
          uint64_t(status.st_dev),
          status.st_ino,
          status.st_size,
          int64_t(uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec),
          {status.st_mode & 0777u, status.st_uid, status.st_gid}};
}

mode_t first_mode(const NewAccess& access) {
  if (access.predecessor) return 0600;
  mode_t mode = 0666;
  for (const Access& source : access.sources) {
    if (!(source.mode & S_IRGRP)) mode &= ~S_IRWXG;
    if (!(source.mode & S_IROTH)) mode &= ~S_IRWXO;
  }
  return mode;
}

// What one group was allowed says nothing of another, which gets no more than everybody does.
mode_t for_another_group(mode_t mode) { return mode & (~S_IRWXG | (mode & S_IRWXO) << 3); }

// A file system without owners or modes refuses these calls, and has nothing to keep.
void settle_access(const Handle& file, const NewAccess& access) {
  if (const auto& old = access.predecessor) {
    const bool keeps_group = fchown(file, old->owner, old->group) == 0 || fchown(file, uid_t(-1), old->group) == 0;
    fchmod(file, keeps_group ? old->mode : for_another_group(old->mode));
    return;
  }
  for (const Access& source : access.sources) {
    const bool is_for_its_group = (source.mode & S_IRGRP) && !(source.mode & S_IROTH);
    const auto own = is_for_its_group ? file.info() : std::nullopt;
    if (own && own->access.group != source.group) fchmod(file, for_another_group(own->access.mode));
  }
}

}  // namespace

Error io_error(std::string_view action, const fs::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return {"io", text("cannot ", action, " ", path.native(), ": ", cause)};
}

std::optional<FileInfo> file_info(const fs::path& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

std::optional<FileInfo> entry_info(const fs::path& path) {
  struct stat status;
  return lstat(path.c_str(), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

bool lists_open_files(const fs::path& folder) {
  return folder == "/dev/fd" || (folder.native().starts_with("/proc/") && folder.filename() == "fd");
}

void flush_folder(const fs::path& folder) {
  // A folder that may be written but not listed cannot be opened, and some file systems flush no folders.
  const Handle handle(open(folder.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
  if (handle.is_open() && fsync(handle) != 0 && errno != EINVAL) throw io_error("write", folder);
}

Handle::~Handle() {
  if (is_open()) close(number_);
}

std::optional<FileInfo> Handle::info() const {
  struct stat status;
  return fstat(number_, &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), handle_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const auto info = handle_.is_open() ? handle_.info() : std::nullopt;
  if (!info) throw io_error("read", path_);
  if (!info->is_regular) throw Error("io", text("cannot read ", path_.native(), ": it is not a regular file"));
  info_ = *info;
}

void InputFile::read_all(std::byte* target) const {
  int64_t done = 0;
  for (ssize_t got = 1; done < info_.size && got != 0; done += std::max<ssize_t>(got, 0)) {
    got = pread(handle_, target + done, info_.size - done, done);
    if (got < 0 && errno != EINTR) throw io_error("read", path_);
  }
  if (const auto now = handle_.info(); done < info_.size || !now || !now->is_same_version(info_))
    throw Error("io", text(path_.native(), " changed while it was read"));
}

PendingFile::PendingFile(fs::path target, const NewAccess& access, fs::path temporary)
    : target_(std::move(target)), temporary_(std::move(temporary)) {
#ifdef O_TMPFILE
  static const bool can_link_open_files = ::access("/proc/self/fd", X_OK) == 0;
  if (can_link_open_files) {
    handle_ = Handle(open(folder_of(target_).c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, first_mode(access)));
  }
#endif
  if (!handle_.is_open()) {
    handle_ = Handle(open(temporary_name().c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, first_mode(access)));
    if (!handle_.is_open()) throw io_error("write", target_);
    has_temporary_name_ = true;
  }
  settle_access(handle_, access);
}

PendingFile::~PendingFile() {
  if (has_temporary_name_) unlink(temporary_.c_str());
}

const fs::path& PendingFile::temporary_name() {
  if (temporary_.empty()) {
    std::random_device random;
    temporary_ = folder_of(target_) / text(kTemporaryPrefix, random(), "-", random(), ".tmp");
  }
  return temporary_;
}

void PendingFile::reserve([[maybe_unused]] int64_t size) const {
#ifdef __linux__
  if (size >= kWorthReserving && fallocate(handle_, 0, 0, size) != 0 && errno == ENOSPC)
    throw io_error("write", target_);
#endif
}

void PendingFile::write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(handle_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw io_error("write", target_);
    bytes.remove_prefix(written);
    offset += written;
  }
}

FileInfo PendingFile::finish(bool flush_to_disk) const {
  if (flush_to_disk && fsync(handle_) != 0 && errno != EINVAL) throw io_error("write", target_);
  // A network file system may report a full disk only on a close. Closing a file without a name would delete it, so
  // a second handle is closed.
  const int second = fcntl(handle_, F_DUPFD_CLOEXEC, 0);
  const auto info = second >= 0 && close(second) == 0 ? handle_.info() : std::nullopt;
  if (!info) throw io_error("write", target_);
  return *info;
}

bool PendingFile::link_as(const fs::path& name) const {
  const std::string own = has_temporary_name_ ? temporary_.native() : text("/proc/self/fd/", int(handle_));
  return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void PendingFile::replace_target() {
  if (!has_temporary_name_ && !link_as(temporary_name())) throw io_error("write", target_);
  has_temporary_name_ = true;
  if (rename(temporary_.c_str(), target_.c_str()) != 0) throw io_error("write", target_);
  has_temporary_name_ = false;
}

bool PendingFile::create_target() {
  if (link_as(target_)) return true;
  if (errno == EEXIST || entry_info(target_)) return false;
  replace_target();  // this file system has no hard links
  return true;
}

}  // namespace ofn
