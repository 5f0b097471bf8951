#include "passes/rare_operators.h"

namespace ofn {

// The reference is plain Python, and several of its operators take time in the product of two sizes.
void RareOperators::charge(const Op& op) {
  Ints counts{0, 0};
  for (const Facts* input : op.inputs) {
    if (!input) continue;
    const Tensor& tensor = *input->constant;
    const bool are_few_strings = tensor.type() == ElemType::kString && tensor.count() <= limits::kReferenceElements;
    counts.push_back(are_few_strings ? stored_size(tensor) : tensor.count());
  }
  for (size_t output = 0; output < op.outputs.size() && !op.node.rule->has(kSizedByValues); ++output) {
    // A loss's second result is its first input once more, and multiplies no work.
    const bool repeats_input = output > 0 && op.node.op_type == "SoftmaxCrossEntropyLoss";
    if (op.node.outputs[output] && !repeats_input) counts.push_back(*element_count(op.out_shape(output)));
  }
  std::ranges::sort(counts, std::greater{});
  const int64_t window = element_count(op.node.ints_or("kernel_shape")).value_or(INT64_MAX);
  const int64_t work = capped_add(capped_multiply(counts[0], std::max<int64_t>(window, 2)), 1024);
  if (counts[0] > limits::kReferenceElements || counts[0] * counts[1] > 4096 * limits::kReferenceElements ||
      work > limits::kReferenceWork) {
    throw Declined{"it is too large for the reference evaluator", true};
  }
  if (work > work_left_) {
    op.runtime.work_ran_out = true;
    throw Declined{"the reference evaluator's share of work is spent", true};
  }
  work_left_ -= work;
}

void RareOperators::evaluate(Op& op) {
  const Node& node = op.node;
  constexpr const char* kNotTrusted = "the reference evaluator is not trusted with this form";
  decline_unless(!analysis_.gave_up_on(node), kNotTrusted);
  charge(op);
  std::vector<TensorPtr> inputs;
  for (const Facts* input : op.inputs) {
    if (input) input->constant->read();  // pays for it
    inputs.push_back(input ? input->constant->view(input->constant->shape()) : nullptr);
  }
  const std::vector<TensorPtr> results = reference_(node, op.opset, inputs);
  bool agrees = results.size() == op.outputs.size();
  for (size_t index = 0; agrees && index < results.size(); ++index) {
    if (!node.outputs[index]) continue;
    agrees = results[index]->type() == op.out_elem(index) &&
             (node.rule->has(kSizedByValues) || results[index]->shape() == op.out_shape(index));
  }
  if (!agrees) analysis_.give_up_on(node);
  decline_unless(agrees, kNotTrusted);
  for (size_t index = 0; index < results.size(); ++index) op.produce(results[index], index);
}

}  // namespace ofn
