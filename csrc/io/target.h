// Saving a model, by these rules:
//
// 1. At every moment the target is the old model or the new one, whole, with its data.
// 2. Writers of one target take turns.
// 3. The target is a regular file or a symlink to one, and no model's data.
// 4. A data file is removed or replaced only if it is the target's own, and no other model reads it. It is the target's
//    own if it has one of the target's data names and the model being replaced read it, or a killed writer noted it.
// 5. A replaced file keeps its access, and a new one is no more readable than its source.
// 6. Nothing is published if the source changed while it was read.
#pragma once

#include "io/head_start.h"
#include "io/layout.h"
#include "io/neighbours.h"
#include "io/source.h"
#include "io/turn.h"

namespace ofn {

struct Saved {
  int64_t bytes = 0;
  std::string data_file;                     // its name, if one was written
  std::vector<std::string> kept_files = {};  // the source's data files that the result reads
};

// Whether the path leads to a pipe, a device, a folder or one of a process's open files.
bool is_special_file(const fs::path& path);

class Target {
 public:
  // `data_stem` starts the names of its data files, and is UTF-8. Neighbours has the meaning of `batch`.
  Target(fs::path path, std::string data_stem, std::shared_ptr<Neighbours> neighbours, uint64_t batch,
         std::function<void()> stop_if_asked);

  // In place, this takes the turn. It comes before the source is opened, so that no writer undoes another's work.
  void expect_source(const fs::path& source);
  bool is_in_place() const { return in_place_; }
  bool is_beside(const Source& source) const;
  // For a job with a core to spare, before it folds.
  void take_head_start(const Source& source, int64_t likely_size);
  // Ends the turn, and lets go of a file that was begun and not saved.
  void close();

  // Number 0 is the name that the data file gets when nothing is in its way.
  std::string data_name(int number) const;

  // Lays the model out for a data file of that name.
  using ModelReading = std::function<Layout(const std::string& data_name)>;
  // `source` may be null. In place, nothing of it may be read afterwards. The model goes on reading the source's data
  // files at the locations `kept`.
  Saved save(const ModelReading& model_reading, const std::optional<Layout>& data, Source* source,
             const Runtime& runtime, const std::vector<std::string>& kept = {});

 private:
  class Replacement;

  void refuse_special_file() const;
  void take_turn();
  void hold_data_of(const Source& source);
  int first_free_number() const;
  std::optional<Saved> create(const ModelReading& model_reading, const std::optional<Layout>& data,
                              const Source* source, const Runtime& runtime);

  fs::path path_;
  std::string data_stem_;
  std::shared_ptr<Neighbours> neighbours_;
  uint64_t batch_;
  std::function<void()> stop_if_asked_;
  bool in_place_ = false;
  std::string_view usual_ending_ = ".data";
  std::optional<Turn> turn_, sources_turn_;
  std::unique_ptr<HeadStart> head_start_;
};

}  // namespace ofn
