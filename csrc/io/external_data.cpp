#include "io/external_data.h"

#include <algorithm>

namespace ofn {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) {
  return bytes.size() < 1024 && bytes.starts_with("version https://git-lfs");
}

std::shared_ptr<const Blob> DataFiles::open(std::string_view location) {
  const auto refuse = [&](const char* why) {
    return Error("unsafe_path", text("the data location '", location, "' is refused: ", why));
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != location.npos) throw refuse("it is not a file name");
  if (relative.is_absolute()) throw refuse("it is an absolute path");
  if (*relative.begin() == "..") throw refuse("it leads outside the model's folder");

  const fs::path folder = fs::canonical(fs::absolute(model_).parent_path());
  std::error_code missing;
  const fs::path real = fs::canonical(folder / location, missing);
  if (missing) throw Error("missing_data", text("the data file '", location, "' is missing: ", missing.message()));
  // A Hugging Face cache keeps the files of a snapshot as symlinks into one folder.
  const fs::path store = fs::canonical(model_).parent_path();
  const bool in_cache = store.filename() == "blobs" && real.parent_path() == store;
  if (!in_cache && !is_within(real, folder)) throw refuse("a symlink leads outside the model's folder");

  auto& blob = by_path_[real];
  if (!blob) blob = open_file(real);
  if (is_lfs_pointer(blob->view())) {
    throw Error("lfs_pointer", text("the data file '", location, "' is a Git LFS pointer; run `git lfs pull`"));
  }
  return blob;
}

int64_t DataFiles::total_size() const {
  int64_t total = 0;
  for (const auto& [path, blob] : by_path_) total += blob->size();
  return total;
}

Span DataFiles::range(std::string_view location, int64_t offset, int64_t size, std::string_view tensor) {
  auto& blob = opened_[location];
  if (!blob) blob = open(location);
  if (offset > blob->size() || size > blob->size() - offset) {
    throw Error("short_data", text("the data file '", location, "' is too short: tensor '", tensor, "' needs ", size,
                                   " bytes at offset ", offset, ", and the file has ", blob->size()));
  }
  return {blob, blob->data() + offset, size};
}

}  // namespace ofn
