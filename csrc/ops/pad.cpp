// Operators that keep some elements of a tensor and fill the rest.
#include "ops/pad.h"

#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void infer_pad(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return;
  const Shape amounts = pad_amounts(op);
  Shape shape = *input;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shape[axis] + amounts[axis] + amounts[shape.size() + axis];
  op.set(0, op.elem(), std::move(shape));
}

TensorPtr pad_value(const Op& op) {
  if (op.opset < 11) {
    decline_unless(is_float(op.elem()) && is_arithmetic(op.elem()), "its type belongs to a later opset");
    return Tensor::of(op.elem(), {}, std::vector<double>{op.node.float_or("value", 0)});
  }
  if (!op.has(2)) return nullptr;
  decline_unless(op.elem(2) == op.elem() && op.constant(2)->count() == 1,
                 "its fill value is not one element of its type");
  return op.constant(2);
}

void evaluate_pad(Op& op) {
  const Ints shape = op.out_shape(), amounts = *static_shape(pad_amounts(op));
  const Strided input = Strided::dense(op.constant()->shape());
  const std::string_view mode = op.node.string_or("mode", "constant");
  const bool constant = mode == "constant", edge = mode == "edge", reflect = mode == "reflect";
  decline_unless(constant || edge || reflect || mode == "wrap", "its mode is unknown");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = input.shape[axis];
    const auto [least, most] = std::minmax(amounts[axis], amounts[shape.size() + axis]);
    decline_unless(least >= -size &&
                       (constant || (least >= 0 && (most == 0 || size > 0) && (!reflect || most == 0 || most < size))),
                   "runtimes differ on such amounts");
  }
  const auto position = [=](int64_t index) -> int64_t {
    int64_t found = 0;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      const int64_t size = input.shape[axis];
      int64_t at = index % shape[axis] - amounts[axis];
      if (at < 0 || at >= size) {
        if (constant) return -1;
        at = edge      ? std::clamp<int64_t>(at, 0, size - 1)
             : reflect ? (at < 0 ? -at : 2 * (size - 1) - at)
                       : (at % size + size) % size;
      }
      found += at * input.strides[axis];
    }
    return found;
  };
  op.produce(picked(op, op.constant(), shape, position, pad_value(op)));
}

void evaluate_trilu(Op& op) {
  const Ints shape = op.out_shape();
  require(shape.size() >= 2, "its input is no matrix");
  const auto diagonal = op.has(1) ? op.integer(1) : 0;
  decline_unless(diagonal.has_value(), "its diagonal is not one integer");
  const int64_t rows = shape[shape.size() - 2], columns = shape.back();
  op.produce(picked(op, op.constant(), shape, [=, upper = op.node.int_or("upper", 1) != 0](int64_t index) {
    const int64_t offset = index % columns - index / columns % rows;
    return (upper ? offset >= *diagonal : offset <= *diagonal) ? index : -1;
  }));
}

void infer_center_crop_pad(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return;
  const Ints axes = op.node.ints_or("axes", all_axes(input->size()));
  const Shape sizes = op.elements(1).value_or(Shape(axes.size()));
  require(sizes.size() == axes.size(), "it needs one size for each axis", WouldFail::Cause::kForm);
  Shape shape = *input;
  for (size_t i = 0; i < axes.size(); ++i) shape[checked_axis(axes[i], shape.size())] = sizes[i];
  op.set(0, op.elem(), std::move(shape));
}

}  // namespace

Shape pad_amounts(const Op& op) {
  const size_t rank = op.shape()->size();
  const auto axes = op.has(3) ? op.ints(3) : all_axes(rank);
  if (!axes) return Shape(2 * rank);
  axis_flags(*axes, rank);
  const Shape given = op.elements({"pads", 1, 11}).value_or(Shape(2 * axes->size()));
  require(given.size() == 2 * axes->size(), "it needs two amounts for each axis");
  Shape amounts(2 * rank, 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    const size_t axis = checked_axis((*axes)[i], rank);
    amounts[axis] = given[i];
    amounts[rank + axis] = given[axes->size() + i];
  }
  return amounts;
}

void add_pad_ops(OpRules& rules) {
  rules.push_back({"Pad", 2, "mode pads value", infer_pad, evaluate_pad});
  rules.push_back({"Trilu", 14, "upper", same_as_input, evaluate_trilu});
  rules.push_back({"CenterCropPad", 18, "axes", infer_center_crop_pad, {}, kReference});
}

}  // namespace ofn
