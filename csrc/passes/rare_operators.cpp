#include "passes/rare_operators.h"

#include "ir/limits.h"

namespace ofn {
namespace {

// The reference is plain Python, and several of its operators take time in the product of two sizes.
void charge_reference(Session& session, const Op& op) {
  Ints counts{0, 0};
  for (const Facts* input : op.inputs) {
    if (!input) continue;
    const Tensor& tensor = *input->constant;
    const bool are_few_strings = tensor.type() == ElemType::kString && tensor.count() <= limits::kReferenceElements;
    counts.push_back(are_few_strings ? stored_size(tensor) : tensor.count());
  }
  for (size_t output = 0; output < op.outputs.size() && !op.node.rule->has(kSizedByValues); ++output) {
    if (op.node.outputs[output]) counts.push_back(*element_count(op.out_shape(output)));
  }
  std::ranges::sort(counts, std::greater{});
  const int64_t window = element_count(op.node.ints_or("kernel_shape")).value_or(INT64_MAX);
  const int64_t work = capped_add(capped_multiply(counts[0], std::max<int64_t>(window, 2)), 1024);
  if (counts[0] > limits::kReferenceElements || counts[0] * counts[1] > 4096 * limits::kReferenceElements ||
      work > limits::kReferenceWork) {
    throw Declined{"it is too large for the reference evaluator", true};
  }
  if (work > session.reference_work_left) {
    session.runtime.work_ran_out = true;
    throw Declined{"the reference evaluator's share of work is spent", true};
  }
  session.reference_work_left -= work;
}

}  // namespace

void evaluate_in_reference(Analysis& analysis, Node& node, Op& op) {
  constexpr const char* kNotTrusted = "the reference evaluator is not trusted with this form";
  decline_unless(!node.gave_up, kNotTrusted);
  charge_reference(analysis.session, op);
  std::vector<TensorPtr> inputs;
  for (const Facts* input : op.inputs) {
    if (input) input->constant->read();  // pays for it
    inputs.push_back(input ? input->constant->view(input->constant->shape()) : nullptr);
  }
  const std::vector<TensorPtr> results = analysis.session.reference(node, op.opset, inputs);
  bool agrees = results.size() == op.outputs.size();
  for (size_t index = 0; agrees && index < results.size(); ++index) {
    if (!node.outputs[index]) continue;
    agrees = results[index]->type() == op.out_elem(index) &&
             (node.rule->has(kSizedByValues) || results[index]->shape() == op.out_shape(index));
  }
  if (!agrees && analysis.is_general()) node.gave_up = true;
  decline_unless(agrees, kNotTrusted);
  for (size_t index = 0; index < results.size(); ++index) op.produce(results[index], index);
}

}  // namespace ofn
