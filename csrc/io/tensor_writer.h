// TensorProto and SparseTensorProto, and the choice of where their bytes go.
#pragma once

#include <map>

#include "io/encoder.h"

namespace ofn {

enum class ExternalData { kKeep, kInline, kAlways, kShare };

// Whether those who load the model can read this tensor from a data file.
using MayBeOutside = std::function<bool(const Tensor&)>;

// Where bytes lie in a data file of the source.
struct DataPlace {
  std::string_view location;
  int64_t offset;
};
using FindPlace = std::function<std::optional<DataPlace>(const Span&)>;

struct Placement {
  ExternalData mode = ExternalData::kInline;
  bool new_tensors_go_outside = false;  // for kKeep
  std::string location;                 // the data file's name
  MayBeOutside may_be_outside;
  FindPlace stays_at = {};        // if given, what it finds is not copied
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
  std::map<std::string_view, int64_t> left_in_place;  // the bytes that are read in each of the source's data files

 private:
  bool goes_outside(const Tensor& tensor) const;
  Payload raw_bytes(const TensorPtr& tensor) const;
  void write_sparse(const TensorSource& source, std::optional<std::string_view> name);
  std::optional<DataPlace> old_place(const TensorPtr& tensor) const;
  void write_place(const DataPlace& place, int64_t size);
  void write_outside(Payload payload);

  Encoder& out_;
  const Placement& placement_;
  Runtime& runtime_;
};

}  // namespace ofn
