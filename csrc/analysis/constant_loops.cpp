// Running a Loop or a Scan on constants, by analysing its body once for each iteration.
#include "analysis/control_flow.h"
#include "ir/limits.h"
#include "ops/concat.h"

namespace ofn {
namespace {

Facts counter(const Declaration& input, ElemType elem, int64_t value) {
  return Facts::of(Tensor::of(elem, Ints(input.type.shape && !input.type.shape->empty(), 1), Ints{value}));
}

std::optional<bool> truth(const Facts& facts) {
  const TensorPtr& tensor = facts.constant;
  if (!tensor || tensor->type() != ElemType::kBool || tensor->count() != 1) return std::nullopt;
  return tensor->values<int64_t>()[0] != 0;
}

size_t scanned_axis(const Op& op, const LoopParts& parts, size_t index) {
  decline_unless(op.constant(parts.carried + index) != nullptr, "it scans what is no tensor");
  return checked_axis(parts.setting("scan_input_axes", index), op.shape(parts.carried + index)->size());
}

int64_t trip_count(const Op& op, const LoopParts& parts) {
  if (!parts.is_scan) {
    const auto count = op.has(0) ? op.integer(0) : INT64_MAX;
    const auto starts = op.has(1) ? truth(op.in(1)) : true;
    decline_unless(count && starts, "its trip count or its condition is not one value");
    return *starts ? *count : 0;
  }
  Dim length;
  for (size_t index = 0; index < parts.scanned; ++index) {
    const size_t axis = scanned_axis(op, parts, index);
    length = agree(length, (*op.shape(parts.carried + index))[axis]);
  }
  return length.value();
}

Facts scanned_slice(const Op& op, const LoopParts& parts, size_t index, int64_t iteration) {
  const TensorPtr& whole = op.constant(parts.carried + index);
  const size_t axis = scanned_axis(op, parts, index);
  Ints shape = whole->shape();
  const int64_t at = parts.setting("scan_input_directions", index) == 0 ? iteration : shape[axis] - 1 - iteration;
  shape.erase(shape.begin() + axis);
  return Facts::of(cut(op, whole, axis, at, 1)->view(std::move(shape)));
}

}  // namespace

std::optional<std::vector<Facts>> evaluate_loop(Analysis& analysis, const Op& op, const LoopParts& parts) {
  if (!std::ranges::all_of(op.inputs, [](const Facts* input) { return !input || input->is_known(); }))
    return std::nullopt;
  const int64_t count = trip_count(op, parts);
  std::vector<Facts> outputs;
  for (size_t index = 0; index < parts.carried; ++index)
    outputs.push_back(exported(op, op.in(parts.first_input + index)));
  std::vector<std::vector<TensorPtr>> collected(parts.collected);
  bool from_shapes = false;
  const DimPool::Scope scope(analysis.dims());

  for (int64_t iteration = 0; iteration < count; ++iteration) {
    if (iteration == limits::kLoopIterations || analysis.ran_out_of_visits())
      throw Declined{"it runs for longer than the limit allows", true};
    if (!parts.is_scan) {
      analysis.assign_as_is(parts.body_input(0), counter(*parts.body.inputs[0], ElemType::kInt64, iteration));
      analysis.assign_as_is(parts.body_input(1), counter(*parts.body.inputs[1], ElemType::kBool, 1));
    }
    for (size_t index = 0; index < parts.carried; ++index)
      analysis.assign_as_is(parts.body_input(parts.first_input + index), outputs[index]);
    for (size_t index = 0; index < parts.scanned; ++index)
      analysis.assign_as_is(parts.body_input(parts.carried + index), scanned_slice(op, parts, index, iteration));
    analysis.try_body(parts.body);

    for (size_t index = 0; index < parts.body.outputs.size(); ++index) {
      const Facts& result = analysis.result(parts.body, index);
      from_shapes |= result.from_shapes;
      if (index < parts.first_result) continue;
      const size_t output = index - parts.first_result;
      if (output < parts.carried ? !result.is_known() : !result.constant) return std::nullopt;
      if (output < parts.carried) {
        outputs[output] = exported(op, result);
      } else {
        collected[output - parts.carried].push_back(result.constant);
      }
    }
    const auto goes_on = parts.is_scan ? true : truth(analysis.result(parts.body, 0));
    if (!goes_on) return std::nullopt;
    if (*goes_on) continue;
    decline_unless(op.has(1) || iteration + 1 == count, "runtimes differ on whether its body's condition counts");
    break;
  }

  for (size_t index = 0; index < parts.collected; ++index) {
    std::vector<TensorPtr>& steps = collected[index];
    if (steps.empty()) return std::nullopt;
    if (parts.setting("scan_output_directions", index) != 0) std::ranges::reverse(steps);
    const size_t axis = checked_axis(parts.setting("scan_output_axes", index), steps[0]->shape().size() + 1);
    decline_unless(steps[0]->shape().size() < limits::kRank &&
                       capped_multiply(steps[0]->bytes(), std::ssize(steps)) <= op.runtime.value_bytes_limit,
                   "its result is larger than the limit");
    outputs.push_back(Facts::of(stacked(op, std::move(steps), axis)));
  }
  for (Facts& output : outputs) output.from_shapes |= from_shapes;
  return outputs;
}

}  // namespace ofn
