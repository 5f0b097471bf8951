#include "platform/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "platform/posix/access.h"

namespace ofn {
namespace {

constexpr int64_t kLargestStep = 1 << 30;  // macOS refuses more than 2 GiB at once

int descriptor(const Handle& file) { return int(file.number()); }

template <class Call>
int64_t without_interruptions(Call call) {
  int64_t result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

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

Handle open_nameless([[maybe_unused]] const fs::path& folder, [[maybe_unused]] const NewAccess& access) {
#ifdef O_TMPFILE
  static const bool can_link_open_files = ::access("/proc/self/fd", X_OK) == 0;
  if (can_link_open_files) return Handle(open(folder.c_str(), O_RDWR | O_CLOEXEC | O_TMPFILE, first_mode(access)));
#endif
  return Handle();
}

}  // namespace

fs::path path_of(std::string_view name) { return name; }
std::string name_of(const fs::path& path) { return path.native(); }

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

fs::path real_path(const fs::path& path, std::error_code& error) { return fs::canonical(path, error); }

fs::path with_one_spelling(fs::path entry) {
  const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  std::string name = entry.filename();
  const auto own = std::ranges::any_of(name, is_letter) ? entry_info(entry) : std::nullopt;
  if (!own) return entry;
  for (char& c : name) c ^= is_letter(c) ? 0x20 : 0;
  const auto other = entry_info(entry.parent_path() / name);
  if (!other || !other->is_same_file(*own)) return entry;
  // macOS answers with the name as it is stored, which settles the other alphabets too.
  std::error_code unresolved;
  if (const fs::path real = own->is_link ? entry : fs::canonical(entry, unresolved); !unresolved)
    name = real.filename();
  for (char& c : name) c |= is_letter(c) ? 0x20 : 0;
  return entry.parent_path() / name;
}

void remove_file(const fs::path& path) { unlink(path.c_str()); }

bool lists_open_files(const fs::path& folder) {
  return folder == "/dev/fd" || (folder.native().starts_with("/proc/") && folder.filename() == "fd");
}

void flush_folder(const fs::path& folder) {
  // A folder that may be written but not listed cannot be opened, and some file systems flush no folders.
  const Handle handle(open(folder.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
  if (handle.is_open() && fsync(descriptor(handle)) != 0 && errno != EINVAL) throw io_error("write", folder);
}

Handle::~Handle() {
  if (is_open()) close(descriptor(*this));
}

std::optional<FileInfo> Handle::info() const {
  struct stat status;
  return fstat(descriptor(*this), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

int64_t Handle::read_some(int64_t offset, std::byte* target, int64_t size) const {
  return without_interruptions([&] { return pread(descriptor(*this), target, std::min(size, kLargestStep), offset); });
}

int64_t Handle::write_some(int64_t offset, std::string_view bytes) const {
  const auto size = std::min<int64_t>(std::ssize(bytes), kLargestStep);
  return without_interruptions([&] { return pwrite(descriptor(*this), bytes.data(), size, offset); });
}

Handle InputFile::open(const fs::path& path) { return Handle(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)); }

void rename_over(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw io_error("write", to);
}

PendingFile::PendingFile(fs::path target, const NewAccess& access, fs::path temporary)
    : target_(std::move(target)), temporary_(std::move(temporary)) {
  handle_ = open_nameless(folder_of(target_), access);
  if (!handle_.is_open()) {
    handle_ = Handle(open(temporary_name().c_str(), O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, first_mode(access)));
    if (!handle_.is_open()) throw io_error("write", target_);
    has_temporary_name_ = true;
  }
  settle_access(handle_, access);
}

std::unique_ptr<PendingFile> PendingFile::nameless(fs::path target, const NewAccess& access) {
  Handle file = open_nameless(folder_of(target), access);
  if (!file.is_open()) return nullptr;
  settle_access(file, access);
  return std::unique_ptr<PendingFile>(new PendingFile(std::move(target), std::move(file)));
}

bool PendingFile::reserve([[maybe_unused]] int64_t size) const {
#ifdef __linux__
  constexpr int64_t kWorthReserving = 256 << 10;
  const auto old = handle_.info();
  if (!old || (old->size > size && ftruncate(descriptor(handle_), size) != 0)) throw io_error("write", target_);
  if (size < kWorthReserving) return false;
  if (fallocate(descriptor(handle_), 0, 0, size) == 0) return true;
  if (errno == ENOSPC) throw io_error("write", target_);
#endif
  return false;
}

#ifdef __linux__
bool PendingFile::clone(int64_t offset, int64_t size, const InputFile& from, int64_t from_offset) const {
  const file_clone_range range{descriptor(from.handle()), uint64_t(from_offset), uint64_t(size), uint64_t(offset)};
  return ioctl(descriptor(handle_), FICLONERANGE, &range) == 0;
}
#else
bool PendingFile::clone(int64_t, int64_t, const InputFile&, int64_t) const { return false; }
#endif

FileInfo PendingFile::finish(bool flush_to_disk) {
  if (flush_to_disk && fsync(descriptor(handle_)) != 0 && errno != EINVAL) throw io_error("write", target_);
  // A network file system may report a full disk only on a close. Closing a file without a name would delete it, so
  // a second handle is closed.
  const int second = fcntl(descriptor(handle_), F_DUPFD_CLOEXEC, 0);
  const auto info = second >= 0 && close(second) == 0 ? handle_.info() : std::nullopt;
  if (!info) throw io_error("write", target_);
  return *info;
}

bool PendingFile::link_as(const fs::path& name) const {
  const std::string own = has_temporary_name_ ? temporary_.native() : text("/proc/self/fd/", descriptor(handle_));
  return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void PendingFile::replace_target() {
  if (!has_temporary_name_ && !link_as(temporary_name())) throw io_error("write", target_);
  has_temporary_name_ = true;
  rename_over(temporary_, target_);
  has_temporary_name_ = false;
}

bool PendingFile::create_target() {
  if (link_as(target_)) {
    if (std::exchange(has_temporary_name_, false)) remove_file(temporary_);  // onnx refuses a file with two names
    return true;
  }
  if (errno == EEXIST || entry_info(target_)) return false;
  replace_target();  // this file system has no hard links
  return true;
}

}  // namespace ofn
