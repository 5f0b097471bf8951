#include "loaders/inside_tensors.h"

#include "ir/limits.h"

namespace ofn {
namespace {

bool is_external(const Tensor& tensor) { return tensor.source && tensor.source->external; }

// Shape inference reads shapes, sizes and axes for many operators, and may follow them through arithmetic.
bool may_be_sizes(const Tensor& tensor) {
  const bool is_list =
      (tensor.type() == ElemType::kInt64 || tensor.type() == ElemType::kInt32) && tensor.shape().size() <= 1;
  const int64_t longest = is_external(tensor) ? 2 * int64_t{limits::kRank} : (64 << 10) / width(ElemType::kInt64) - 1;
  return is_list && tensor.count() <= longest;
}

}  // namespace

bool inference_reads(std::string_view op_type, size_t input) {
  if (op_type == "Split" || op_type == "SplitToSequence" || op_type == "Resize" || op_type == "Upsample")
    return input > 0;
  return op_type == "Range" || (op_type == "OneHot" && input < 2);
}

bool InsideTensors::operator()(const Tensor& tensor) {
  if (!std::exchange(searched_, true)) {
    for (auto function = model_->callers_first.rbegin(); function != model_->callers_first.rend(); ++function) {
      search(*(*function)->body);
      for (const Attribute& attribute : (*function)->defaults) {
        for (const TensorPtr& fallback : attribute.tensors) leave_in_place(*fallback);
      }
    }
    search(*model_->graph);
  }
  return !may_be_sizes(tensor) && !inside_.contains(&tensor);
}

// For the places in which onnx or a runtime does not expect external data. What was there already is no worse.
void InsideTensors::leave_in_place(const Tensor& tensor) {
  if (!is_external(tensor)) inside_.insert(&tensor);
  if (!tensor.is_sparse()) return;
  leave_in_place(*tensor.source->sparse_values);
  if (tensor.source->sparse_indices) leave_in_place(*tensor.source->sparse_indices);
}

void InsideTensors::note_read(const Value* value) {
  while (value && read_by_inference_.insert(value).second) {
    if (value->initializer) inside_.insert(value->initializer.get());
    const Node* producer = value->producer;
    if (producer && producer->op_type == "Constant") {
      for (const Attribute& attribute : producer->attributes) {
        for (const TensorPtr& tensor : attribute.tensors) inside_.insert(tensor.get());
      }
    }
    // A runtime removes an Identity, and then infers again.
    value = producer && producer->op_type == "Identity" ? producer->input(0) : nullptr;
  }
}

// A function comes before its callers, so it is known which of its inputs are read.
void InsideTensors::search(const Graph& root) {
  for_each_graph(root, [&](const Graph& graph) {
    for (const Value* value : graph.initializers) {
      if (value->initializer->is_sparse()) leave_in_place(*value->initializer);
    }
  });
  for_each_node(root, [&](const Node& node) {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const bool is_passed_on = node.callee && input < node.callee->body->inputs.size() &&
                                read_by_inference_.contains(node.callee->body->inputs[input]->value);
      if (is_passed_on || inference_reads(node.op_type, input)) note_read(node.inputs[input]);
    }
    for (const Attribute& attribute : node.attributes) {
      for (const TensorPtr& tensor : attribute.tensors) {
        if (node.op_type != "Constant" || tensor->is_sparse()) leave_in_place(*tensor);
      }
    }
  });
}

}  // namespace ofn
