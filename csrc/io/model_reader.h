// From the bytes of a ModelProto to a Model whose nodes are sorted and whose names are resolved.
#pragma once

#include "io/tensor_reader.h"
#include "ir/graph.h"

namespace ofn {

std::unique_ptr<Model> read_model(std::shared_ptr<const Blob> input, const FindData& find_data, Runtime& runtime);

}  // namespace ofn
