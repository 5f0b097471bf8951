// Finding a model's data files, and only those.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/files.h"

namespace ofn {

bool is_lfs_pointer(std::string_view bytes);

class DataFiles {
 public:
  explicit DataFiles(fs::path model) : model_(std::move(model)) {}

  // `size` bytes at `offset` of the file that `location` names.
  Span range(std::string_view location, int64_t offset, int64_t size, std::string_view tensor);
  int64_t total_size() const;

 private:
  std::shared_ptr<const Blob> open(std::string_view location);

  fs::path model_;
  std::map<std::string_view, std::shared_ptr<const Blob>> opened_;
  std::map<fs::path, std::shared_ptr<const Blob>> by_path_;
};

}  // namespace ofn
