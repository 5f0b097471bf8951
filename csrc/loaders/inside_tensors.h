// The tensors that must be in the model's own file, because those who load it do not look for them in a data file.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace ofn {

// Whether shape inference reads the value of this input, though it may be long or not of integers.
bool inference_reads(std::string_view op_type, size_t input);

class InsideTensors {
 public:
  // The model is searched at the first question, which most results never raise.
  explicit InsideTensors(const Model& model) : model_(&model) {}

  // Whether the tensor may be in a data file.
  bool operator()(const Tensor& tensor);

 private:
  void search(const Graph& root);
  void note_read(const Value* value);
  void leave_in_place(const Tensor& tensor);

  const Model* model_;
  bool searched_ = false;
  std::unordered_set<const Value*> read_by_inference_;
  std::unordered_set<const Tensor*> inside_;
};

}  // namespace ofn
