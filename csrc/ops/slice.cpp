#include "ops/slice.h"

#include "ir/limits.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

// An index that counts from the front, or unknown where its sign is. One far outside comes back as -1 or `size`.
Dim from_front(Dim index, Dim size) {
  const Bounds range = bounds(index);
  const int64_t largest = size.is_constant() ? size.value() : limits::kLargestDim;
  if (range.low >= largest) return size;
  if (range.high < -largest) return -1;
  if (range.low >= 0) return index;
  return range.high < 0 ? index + size : Dim();
}

void infer_slice(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return;
  const auto slices = slice_arguments(op);
  Shape shape = slices ? *input : Shape(input->size());
  for (const AxisSlice& slice : slices.value_or(std::vector<AxisSlice>{})) {
    shape[slice.axis] = slice_extent(slice, (*input)[slice.axis]).count;
  }
  op.set(0, op.elem(), std::move(shape));
}

void evaluate_slice(Op& op) {
  const Ints shape = op.out_shape();
  Strided form = Strided::dense(op.constant()->shape());
  for (const AxisSlice& slice : slice_arguments(op).value_or(std::vector<AxisSlice>{})) {
    if (shape[slice.axis] > 0)
      form.offset += slice_extent(slice, form.shape[slice.axis]).first.value() * form.strides[slice.axis];
    if (shape[slice.axis] > 1) form.strides[slice.axis] *= slice.step.value();
  }
  form.shape = shape;
  op.produce(rearranged(op, op.constant(), form, shape, true));
}

}  // namespace

std::optional<std::vector<AxisSlice>> slice_arguments(const Op& op) {
  constexpr Op::Argument kStarts{"starts", 1, 10}, kEnds{"ends", 2, 10}, kAxes{"axes", 3, 10}, kSteps{"steps", 4, 10};
  const auto starts = op.elements(kStarts), ends = op.elements(kEnds), steps = op.elements(kSteps);
  const auto axes = op.ints(kAxes);
  if (!op.shape() || !starts || !ends || !steps || !axes) return std::nullopt;
  const size_t count = starts->size(), rank = op.shape()->size();
  require(
      ends->size() == count && (!op.has(kAxes) || axes->size() == count) && (!op.has(kSteps) || steps->size() == count),
      "its arguments differ in length");
  axis_flags(*axes, rank);
  std::vector<AxisSlice> slices;
  for (size_t i = 0; i < count; ++i) {
    const Dim step = steps->empty() ? Dim(1) : (*steps)[i];
    require(!step.is(0), "its step is 0");
    slices.push_back({checked_axis(axes->empty() ? int64_t(i) : (*axes)[i], rank), (*starts)[i], (*ends)[i], step});
  }
  return slices;
}

bool has_misread_end(const AxisSlice& slice) {
  return prove_less(slice.step, 0) && (slice.end.is(INT32_MAX) || slice.end.is(INT64_MAX));
}

SliceExtent slice_extent(const AxisSlice& slice, Dim size) {
  if (!slice.step.is_constant()) return {};
  const int64_t step = std::max(slice.step.value(), -INT64_MAX);
  const Dim start = max(from_front(slice.start, size), 0), end = from_front(slice.end, size);
  if (step > 0) return {start, max(ceil_div(min(end, size) - start, step), 0)};
  if (has_misread_end(slice)) return {};
  const Dim first = min(start, size - 1);
  return {first, max(ceil_div(first - max(end, -1), -step), 0)};
}

void add_slice_ops(OpRules& rules) {
  rules.push_back({"Slice", 1, "starts ends axes", infer_slice, evaluate_slice, kMovesFirst});
}

}  // namespace ofn
