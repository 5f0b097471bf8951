// Files as the operating system has them: what is known of one, reading it, and putting a new one in its place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "platform/error.h"

namespace ofn {

namespace fs = std::filesystem;

// Says what could not be done to `path`, and why according to the last call to the system.
Error io_error(std::string_view action, const fs::path& path);

// Who may use a file.
struct Access {
  uint32_t mode = 0, owner = 0, group = 0;
};

struct FileInfo {
  bool is_regular = false, is_link = false;
  uint64_t device = 0, number = 0;
  int64_t size = 0, modified = 0;  // nanoseconds since 1970
  Access access;

  bool is_same_file(const FileInfo& other) const { return device == other.device && number == other.number; }
  bool is_same_version(const FileInfo& other) const {
    return is_same_file(other) && size == other.size && modified == other.modified;
  }
};

// Nothing if there is no such file, or if it is out of reach.
std::optional<FileInfo> file_info(const fs::path& path);
// The same, but of a symlink itself.
std::optional<FileInfo> entry_info(const fs::path& path);

// Whether the real folder `folder` lists a process's open files, as the one behind /dev/stdout does.
bool lists_open_files(const fs::path& folder);

// Makes the renames so far outlast a power cut.
void flush_folder(const fs::path& folder);

// An open file, which is closed with its owner.
class Handle {
 public:
  explicit Handle(int number = -1) : number_(number) {}
  Handle(Handle&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Handle();

  operator int() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  std::optional<FileInfo> info() const;

 private:
  int number_;
};

// Refuses what is not a regular file, and never blocks on a pipe.
class InputFile {
 public:
  explicit InputFile(fs::path path);

  const fs::path& path() const { return path_; }
  const FileInfo& info() const { return info_; }  // when it was opened
  const Handle& handle() const { return handle_; }
  void read_all(std::byte* target) const;

 private:
  fs::path path_;
  Handle handle_;
  FileInfo info_;
};

// Starts the names of temporary files and of locks.
constexpr std::string_view kTemporaryPrefix = ".onnxfold-";

// A new file takes the access of the file that it succeeds. Without one, it is no more readable than any source.
struct NewAccess {
  std::optional<Access> predecessor;
  std::vector<Access> sources;
};

// A file that does not have its name until it is whole. Where the system allows, it has no name at all until then.
class PendingFile {
 public:
  // Otherwise it has the name `temporary`, in the same folder, or a random one.
  PendingFile(fs::path target, const NewAccess& access, fs::path temporary = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // Threads may write to different ranges at once.
  void reserve(int64_t size) const;
  void write(int64_t offset, std::string_view bytes) const;

  // Ends the writing, and reports the errors that a file system keeps for last.
  FileInfo finish(bool flush_to_disk) const;
  // Takes the place of whatever has the target's name. A symlink is replaced, not followed.
  void replace_target();
  // Takes the target's name, and answers false if something has it.
  bool create_target();

 private:
  const fs::path& temporary_name();
  bool link_as(const fs::path& name) const;

  fs::path target_, temporary_;
  bool has_temporary_name_ = false;
  Handle handle_;
};

}  // namespace ofn
