// The files that a model is read from: its own, and its data files.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/tensor_writer.h"
#include "ir/blob.h"
#include "platform/files.h"

namespace ofn {

bool is_lfs_pointer(std::string_view bytes);

class Source {
 public:
  explicit Source(fs::path model);

  const fs::path& path() const { return model_.path(); }
  const std::shared_ptr<const Blob>& contents() const { return contents_; }

  // `size` bytes at `offset` of the file that `location` names. If another writer has replaced the model, that file
  // may belong to the new one, and the error's kind is "replaced".
  Span range(std::string_view location, int64_t offset, int64_t size, std::string_view tensor);
  // Nothing for other bytes, and for a file behind a symlink, which onnx would refuse.
  std::optional<DataPlace> place_of(const Span& bytes) const;
  // Gives `file` the unchanged weights that the file system can share with it, and answers with what is left to write.
  Layout clone_into(const PendingFile& file, const Layout& contents) const;
  int64_t data_size() const;
  bool reads(const fs::path& entry) const;
  const std::vector<Access>& access() const { return access_; }

  // Throws if a file was written to since it was opened, as nothing that was read of it can then be trusted.
  void check_unchanged() const;
  bool is_replaced() const;
  bool data_is_replaced() const;
  // Closes and unmaps the files, where they would else be in the way. Nothing of the model may be read afterwards.
  void let_go();

 private:
  struct DataFile {
    FileInfo info;
    std::shared_ptr<const Blob> contents;
  };

  bool clone_range(const PendingFile& file, int64_t offset, const Span& bytes) const;
  std::shared_ptr<const Blob> open(std::string_view location);

  InputFile model_;  // stays open, so that no new file can be taken for it
  std::shared_ptr<const Blob> contents_;
  std::vector<Access> access_;  // of each file
  std::map<std::string, std::shared_ptr<const Blob>, std::less<>> by_location_;
  std::map<fs::path, DataFile> by_real_path_;
  std::map<const Blob*, std::string> plain_locations_;
};

}  // namespace ofn
