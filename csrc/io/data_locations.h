// Which data files a file names. Unlike the model reader, this takes any bytes, since a model that we would refuse
// still needs its weights.
#pragma once

#include <set>
#include <string>

#include "platform/files.h"

namespace ofn {

struct DataLocations {
  std::set<std::string> names;
  bool may_be_more = false;
  bool is_binary_model = false;
};

// Whether the name ends as those of models do, in the binary form or a text format.
bool is_named_as_a_model(const fs::path& file);

// Of a model in protobuf's binary form or in a text format. No weight is read.
DataLocations data_locations(const fs::path& file);

// Whether a tensor in this GraphProto has external data.
bool names_a_data_file(std::string_view graph);

}  // namespace ofn
