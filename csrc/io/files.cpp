#include "io/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace ofn {
namespace {

// Below this, reading beats mapping, above all with several threads, since each unmapping stops them all.
constexpr int64_t kMapFrom = 256 << 10;

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path temporary_name(const fs::path& target) {
  std::random_device random;
  return folder_of(target) / text(kTemporaryPrefix, random(), "-", random(), ".tmp");
}

}  // namespace

Error io_error(std::string_view action, const fs::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return {"io", text("cannot ", action, " ", path.native(), ": ", cause)};
}

std::shared_ptr<const Blob> open_file(const fs::path& path) {
  Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};  // a pipe must not block us
  struct stat status;
  if (file.number < 0 || fstat(file.number, &status) != 0) throw io_error("read", path);
  if (!S_ISREG(status.st_mode)) throw Error("io", text("cannot read ", path.native(), ": it is not a regular file"));
  if (status.st_size >= kMapFrom) {
    auto blob = Blob::map(file.number, status.st_size);
    if (!blob && errno == ENOMEM) throw std::bad_alloc();
    if (!blob) throw io_error("map", path);

    return blob;
  }
  auto blob = Blob::allocate(status.st_size);
  for (int64_t done = 0; done < blob->size();) {
    const ssize_t got = read(file.number, blob->data() + done, blob->size() - done);
    if (got == 0) throw Error("io", text(path.native(), " changed while it was read"));
    if (got < 0 && errno != EINTR) throw io_error("read", path);
    done += std::max<ssize_t>(got, 0);
  }
  return blob;
}

PendingFile::PendingFile(fs::path target) : target_(std::move(target)) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open(folder_of(target_).c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, 0666);
  }
#endif
  if (descriptor_ < 0) {
    temporary_ = temporary_name(target_);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  }
  if (descriptor_ < 0) throw io_error("write", target_);
  struct stat replaced;
  if (stat(target_.c_str(), &replaced) == 0 && S_ISREG(replaced.st_mode)) fchmod(descriptor_, replaced.st_mode & 0777);
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::reserve([[maybe_unused]] int64_t size) const {
#ifdef __linux__
  if (size >= kMapFrom && fallocate(descriptor_, 0, 0, size) != 0 && errno == ENOSPC) throw io_error("write", target_);
#endif
}

void PendingFile::write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw io_error("write", target_);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void PendingFile::flush_to_disk() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw io_error("write", target_);
}

void PendingFile::publish() {
  if (temporary_.empty()) {
    const std::string self = text("/proc/self/fd/", descriptor_);
    const auto link_as = [&](const fs::path& name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_)) return;
    temporary_ = temporary_name(target_);
    if (!link_as(temporary_)) throw io_error("write", target_);
  }
  // A network file system may report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) {
    throw io_error("write", target_);
  }
  temporary_.clear();
}

}  // namespace ofn
