// Whole files in, and whole files out.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "ir/blob.h"
#include "ir/errors.h"

namespace ofn {

namespace fs = std::filesystem;

// Says what could not be done to `path`, and why according to errno.
Error io_error(std::string_view action, const fs::path& path);

// Maps a regular file, or reads it if that is cheaper.
std::shared_ptr<const Blob> open_file(const fs::path& path);

// Starts the name of a file between its writing and its renaming.
constexpr std::string_view kTemporaryPrefix = ".onnxfold-";

// A file that has no name until it is whole. Where the system allows, not even a kill leaves any of it behind.
class PendingFile {
 public:
  explicit PendingFile(fs::path target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // Threads may write to different ranges at once.
  void reserve(int64_t size) const;
  void write(int64_t offset, std::string_view bytes) const;

  void flush_to_disk() const;
  // Takes the place of whatever has the target's name. A symlink is replaced, not followed.
  void publish();

 private:
  fs::path target_, temporary_;
  int descriptor_ = -1;
};

}  // namespace ofn
