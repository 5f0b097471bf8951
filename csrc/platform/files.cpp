// What is the same on every system. posix/ and windows/ have the rest.
#include "platform/files.h"

#include <random>

namespace ofn {

InputFile::InputFile(fs::path path) : path_(std::move(path)), handle_(open(path_)) {
  const auto info = handle_.is_open() ? handle_.info() : std::nullopt;
  if (!info) throw io_error("read", path_);
  if (!info->is_regular) throw Error("io", text("cannot read ", name_of(path_), ": it is not a regular file"));
  info_ = *info;
}

void InputFile::read_all(std::byte* target) const {
  int64_t done = 0;
  for (int64_t got = 1; done < info_.size && got != 0; done += got) {
    got = handle_.read_some(done, target + done, info_.size - done);
    if (got < 0) throw io_error("read", path_);
  }
  if (const auto now = handle_.info(); done < info_.size || !now || !now->is_same_version(info_))
    throw Error("io", text(name_of(path_), " changed while it was read"));
}

PendingFile::~PendingFile() {
  handle_ = Handle();
  if (has_temporary_name_) remove_file(temporary_);
}

const fs::path& PendingFile::temporary_name() {
  if (temporary_.empty()) {
    std::random_device random;
    temporary_ = folder_of(target_) / path_of(text(kTemporaryPrefix, random(), "-", random(), ".tmp"));
  }
  return temporary_;
}

void PendingFile::write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const int64_t written = handle_.write_some(offset, bytes);
    if (written < 0) throw io_error("write", target_);
    bytes.remove_prefix(size_t(written));
    offset += written;
  }
}

}  // namespace ofn
