// TensorProto and SparseTensorProto, and the choice of where their bytes go.
#pragma once

#include "io/encoder.h"

namespace ofn {

enum class ExternalData { kKeep, kInline, kAlways };

// Whether those who load the model can read this tensor from a data file.
using MayBeOutside = std::function<bool(const Tensor&)>;

struct Placement {
  ExternalData mode = ExternalData::kInline;
  bool new_tensors_go_outside = false;  // for kKeep
  std::string location;                 // the data file's name
  MayBeOutside may_be_outside;
  int64_t page_aligned_from = 0;  // smaller tensors are only aligned for their elements
};

class TensorWriter {
 public:
  TensorWriter(Encoder& out, const Placement& placement, Runtime& runtime)
      : out_(out), placement_(placement), runtime_(runtime) {}

  // Writes the fields of one message. Without a name, the tensor keeps the one that it had.
  void write(const TensorPtr& tensor, std::optional<std::string_view> name = std::nullopt);

  std::optional<Layout> data;  // of the data file, if any tensor needs one
  int64_t padding = 0;

 private:
  bool goes_outside(const Tensor& tensor) const;
  Payload raw_bytes(const TensorPtr& tensor) const;
  void write_sparse(const TensorSource& source, std::optional<std::string_view> name);
  void write_outside(Payload payload);

  Encoder& out_;
  const Placement& placement_;
  Runtime& runtime_;
};

}  // namespace ofn
