// From a Model to the layout of its files. What was not edited is copied, unknown fields included.
#pragma once

#include "io/tensor_writer.h"
#include "ir/graph.h"

namespace ofn {

struct ModelLayout {
  Layout model;
  std::optional<Layout> data;
  Placement placement;
  std::map<std::string_view, int64_t> left_in_place;  // the bytes that it reads in each of the source's data files

  int64_t bytes_left_in_place() const {
    int64_t total = 0;
    for (const auto& [location, bytes] : left_in_place) total += bytes;
    return total;
  }
  int64_t size() const { return model.size + (data ? data->size : 0) + bytes_left_in_place(); }
};

// With kKeep, a model past protobuf's limit moves its weights to the data file. One past `largest` is
// only measured, and cannot be written.
ModelLayout lay_out(const Model& model, Placement placement, Runtime& runtime, int64_t largest = INT64_MAX);

// A model of one node, whose inputs are initializers and whose outputs have no declared type.
Layout lay_out_call(const Node& node, int64_t opset, const std::vector<TensorPtr>& inputs, Runtime& runtime);

}  // namespace ofn
