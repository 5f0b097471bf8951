// Files as the operating system has them: what is known of one, reading it, and putting a new one in its place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "platform/error.h"

namespace ofn {

namespace fs = std::filesystem;

// The core holds names as UTF-8, or as whatever bytes a POSIX system gave it. Only these two may convert them, since
// on Windows the library's own conversions use a legacy code page.
fs::path path_of(std::string_view name);
std::string name_of(const fs::path& path);

inline fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Says what could not be done to `path`, and why according to the last call to the system.
Error io_error(std::string_view action, const fs::path& path);

// Who may use a file.
struct Access {
  uint32_t mode = 0, owner = 0, group = 0;
  fs::path like = {};     // on Windows, the file whose list of users holds
  std::string list = {};  // on Linux, the access list. The mode then tells only the most that it grants.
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

// The access of the file at `path`, with the list that `info` leaves out.
Access whole_access(const fs::path& path, const FileInfo& info);

// The absolute path of what is there, without links.
fs::path real_path(const fs::path& path, std::error_code& error);
// One spelling for all the names of an entry, where the file system ignores case. Its folder is real.
fs::path with_one_spelling(fs::path entry);
// A file that cannot be removed stays.
void remove_file(const fs::path& path);

// Whether the real folder `folder` lists a process's open files, as the one behind /dev/stdout does.
bool lists_open_files(const fs::path& folder);

// Makes the renames so far outlast a power cut.
void flush_folder(const fs::path& folder);

// An open file, which is closed with its owner.
class Handle {
 public:
  explicit Handle(intptr_t number = -1) : number_(number) {}
  Handle(Handle&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Handle();

  intptr_t number() const { return number_; }
  bool is_open() const { return number_ != -1; }
  std::optional<FileInfo> info() const;
  // These move as many bytes as they can at once, and answer with how many, or with -1.
  int64_t read_some(int64_t offset, std::byte* target, int64_t size) const;
  int64_t write_some(int64_t offset, std::string_view bytes) const;

 private:
  intptr_t number_;
};

// Refuses what is not a regular file, and never blocks on a pipe.
class InputFile {
 public:
  explicit InputFile(fs::path path);

  const fs::path& path() const { return path_; }
  const FileInfo& info() const { return info_; }  // when it was opened
  const Handle& handle() const { return handle_; }
  void read_all(std::byte* target) const;
  void close() { handle_ = Handle(); }

 private:
  static Handle open(const fs::path& path);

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

// Takes the place of whatever has the name `to`. A symlink is replaced, not followed.
void rename_over(const fs::path& from, const fs::path& to);
// Windows replaces and removes no file that is open or mapped.
#ifdef _WIN32
constexpr bool kReplacesOpenFiles = false;
#else
constexpr bool kReplacesOpenFiles = true;
#endif

// A file that does not have its name until it is whole. Where the system allows, it has no name at all until then.
class PendingFile {
 public:
  // Otherwise it has the name `temporary`, in the same folder, or a random one. A kill leaves that behind.
  PendingFile(fs::path target, const NewAccess& access, fs::path temporary);
  // Null where the file would need a name.
  static std::unique_ptr<PendingFile> nameless(fs::path target, const NewAccess& access);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const fs::path& target() const { return target_; }
  const Handle& handle() const { return handle_; }

  // Answers whether the file now has exactly that size, with room on the disk for all of it.
  bool reserve(int64_t size) const;
  // Lets that range share the blocks of another file until either is written to. False where the file system cannot.
  bool clone(int64_t offset, int64_t size, const InputFile& from, int64_t from_offset) const;
  // Threads may write to different ranges at once.
  void write(int64_t offset, std::string_view bytes) const;

  // Ends the writing, and reports the errors that a file system keeps for last.
  FileInfo finish(bool flush_to_disk);
  // Takes the place of whatever has the target's name.
  void replace_target();
  // Takes the target's name, and answers false if something has it.
  bool create_target();

 private:
  PendingFile(fs::path target, Handle nameless) : target_(std::move(target)), handle_(std::move(nameless)) {}

  const fs::path& temporary_name();
  bool link_as(const fs::path& name) const;

  fs::path target_, temporary_;
  bool has_temporary_name_ = false;
  Handle handle_;
};

}  // namespace ofn
