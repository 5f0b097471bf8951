// A file system without owners, modes or lists refuses these calls, and has nothing to keep.
#include "platform/posix/access.h"

#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include <algorithm>

namespace ofn {
namespace {

#ifdef __linux__
constexpr const char* kListName = "system.posix_acl_access";

std::string list_of(const fs::path& path) {
  std::string list(size_t(std::max<ssize_t>(getxattr(path.c_str(), kListName, nullptr, 0), 0)), 0);
  // A list that has just grown stays all zeros, which no file takes, so its successors are private.
  if (!list.empty()) getxattr(path.c_str(), kListName, list.data(), list.size());
  return list;
}
// This sets the mode too.
void set_list(int file, const std::string& list) { fsetxattr(file, kListName, list.data(), list.size(), 0); }
// A new file starts with the default list of its folder.
void remove_list(int file) { fremovexattr(file, kListName); }
#else
std::string list_of(const fs::path&) { return {}; }
void set_list(int, const std::string&) {}
void remove_list(int) {}
#endif

// What one group was allowed says nothing of another, which gets no more than everybody does.
mode_t for_another_group(mode_t mode) { return mode & (~S_IRWXG | (mode & S_IRWXO) << 3); }

bool has_access_list(const Access& access) { return !access.list.empty(); }

void succeed(int file, const Access& old) {
  const bool keeps_group = fchown(file, old.owner, old.group) == 0 || fchown(file, uid_t(-1), old.group) == 0;
  remove_list(file);
  if (!has_access_list(old)) {
    fchmod(file, keeps_group ? old.mode : for_another_group(old.mode));
  } else if (keeps_group) {
    set_list(file, old.list);
  }
}

}  // namespace

Access whole_access(const fs::path& path, const FileInfo& info) {
  Access access = info.access;
  access.list = list_of(path);
  return access;
}

// A list may shut out someone whom the mode lets in, so the file is private until it has that list.
mode_t first_mode(const NewAccess& access) {
  if (access.predecessor || std::ranges::any_of(access.sources, has_access_list)) return 0600;
  mode_t mode = 0666;
  for (const Access& source : access.sources) {
    if (!(source.mode & S_IRGRP)) mode &= ~S_IRWXG;
    if (!(source.mode & S_IROTH)) mode &= ~S_IRWXO;
  }
  return mode;
}

void settle_access(const Handle& handle, const NewAccess& access) {
  const int file = int(handle.number());
  if (access.predecessor) return succeed(file, *access.predecessor);
  const auto is_public = [](const Access& source) { return (source.mode & S_IROTH) && !has_access_list(source); };
  const auto own = std::ranges::all_of(access.sources, is_public) ? std::nullopt : handle.info();
  if (!own) return;
  remove_list(file);
  const auto has_our_group = [&](const Access& source) {
    return is_public(source) || source.group == own->access.group;
  };
  if (!std::ranges::all_of(access.sources, has_our_group)) {
    fchmod(file, for_another_group(own->access.mode));
  } else if (const auto listed = std::ranges::find_if(access.sources, has_access_list);
             listed != access.sources.end()) {
    const auto agrees = [&](const Access& source) { return is_public(source) || source.list == listed->list; };
    if (std::ranges::all_of(access.sources, agrees)) set_list(file, listed->list);
  }
}

}  // namespace ofn
