// TensorProto and SparseTensorProto. Sizes are checked at once; bytes are decoded when something reads them.
#pragma once

#include <functional>

#include "ir/tensor.h"

namespace ofn {

// Finds (location, offset, size, the tensor's name). The span has no blob where external data is not loaded.
using FindData = std::function<Span(std::string_view, int64_t, int64_t, std::string_view)>;

struct NamedTensor {
  std::string_view name;
  TensorPtr tensor;
};

NamedTensor read_tensor(const Span& message, const FindData& find_data, Runtime& runtime);
NamedTensor read_sparse_tensor(const Span& message, const FindData& find_data, Runtime& runtime);

void check_rank(size_t rank);

}  // namespace ofn
