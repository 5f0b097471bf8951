// Putting a model and its data file on disk, so that at every moment the target is the old model or the new one.
#pragma once

#include "io/model_writer.h"

namespace ofn {

struct Saved {
  int64_t bytes = 0;
  std::string data_file;  // its name, if there is one
};

// The name that a data file gets when nothing is in its way.
std::string usual_data_name(const fs::path& target);

// `source` is where the model was read from, if that was a file.
Saved save_model(const Model& model, ModelLayout layout, const fs::path& target, const fs::path& source,
                 Runtime& runtime);

}  // namespace ofn
