// Telling when two paths are one name.
#pragma once

#include <algorithm>

#include "platform/files.h"

namespace ofn {

// The name that a rename would replace: symlinks are followed up to its folder, and no further. Case counts only where
// it does for the file system.
fs::path entry_of(const fs::path& path);

// Every entry on the way from `entry` to the file that it leads to, both included.
std::vector<fs::path> link_chain(fs::path entry);

inline bool leads_through(const fs::path& path, const fs::path& entry) {
  return std::ranges::count(link_chain(entry_of(path)), entry) > 0;
}

}  // namespace ofn
