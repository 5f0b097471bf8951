// From the bytes of a ModelProto to a Model whose nodes are sorted and whose names are resolved.
#pragma once

#include "io/tensor_reader.h"
#include "ir/graph.h"

namespace ofn {

std::unique_ptr<Model> read_model(std::shared_ptr<const Blob> input, const FindData& find_data, Runtime& runtime);

// Each is a FunctionProto.
struct UsersFunctions {
  std::vector<std::string> definitions;
  std::vector<std::pair<std::string, std::string>> rules;
};

// They must outlive the model.
void read_users_functions(Model& model, const UsersFunctions& functions, Runtime& runtime);

}  // namespace ofn
