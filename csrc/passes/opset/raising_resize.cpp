// How Resize changed, upwards.
#include <bit>
#include <cmath>
#include <numeric>

#include "passes/opset/steps.h"

namespace ofn {
namespace {

constexpr size_t kScales = 2, kSizes = 3;

// What is known of the ratio by which one axis grows.
struct Ratio {
  bool is_one = false;
  // The middle of each new element is exactly on a border between old ones, or too far from it for rounding to matter.
  bool is_clear = false;
};

Ratio ratio_of_scale(double scale) { return {scale == 1, scale * 64 == std::floor(scale * 64)}; }

Ratio ratio_of_sizes(Dim from, Dim to) {
  if (from == to) return {true, true};
  if (!from.is_constant() || !to.is_constant() || from.value() < 1 || to.value() < 1) return {};
  const int64_t common = std::gcd(from.value(), to.value()), divisor = from.value() / common;
  const bool is_small = capped_multiply(from.value(), to.value() / common) < 1 << 20;
  return {false, is_small && (divisor % 2 == 1 || std::has_single_bit(uint64_t(divisor)))};
}

std::vector<Ratio> ratios_of(const Restatement& step) {
  const auto& shape = step.data().type.shape;
  const bool has_sizes = step.input(kSizes);
  const Facts& given = step.facts(step.input(has_sizes ? kSizes : kScales));
  const int64_t rank = shape ? std::ssize(*shape) : static_count(given.type).value_or(-1);
  decline_unless(rank >= 0 && rank <= int64_t{limits::kRank}, "newer opsets lack its coordinate mode");
  std::vector<Ratio> ratios(rank);
  const bool is_constant = given.constant && given.constant->count() == rank && is_real(given.type.elem);
  if (!has_sizes && is_constant)
    std::ranges::transform(given.constant->values<double>(), ratios.begin(), ratio_of_scale);
  const auto sizes = has_sizes && is_constant ? as_shape(given.constant->values<int64_t>()) : given.elements;
  if (has_sizes && shape && sizes && std::ssize(*sizes) == rank)
    std::ranges::transform(*shape, *sizes, ratios.begin(), ratio_of_sizes);
  return ratios;
}

// The places that one axis is read at, in the float32 steps in which ONNX Runtime works them out.
const Value* emit_nearest_places(Restatement& step, int64_t axis) {
  const auto number = [&](double value) { return step.emit_floats({}, {value}); };
  const auto cast = [&](const Value* value, ElemType to) {
    return step.emit("Cast", {value}, {Attribute::of_int("to", int64_t(to))});
  };
  const auto entry_of = [&](const Value* list) {
    const Value* index = step.emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{axis}));
    return cast(step.emit("Gather", {list, index}), ElemType::kFloat);
  };
  const Value *from = entry_of(step.emit("Shape", {step.input(0)})), *sizes = step.input(kSizes);
  const Value* given = entry_of(sizes ? sizes : step.input(kScales));
  const Value* scale = sizes ? step.emit("Div", {given, from}) : given;
  const Value* to = sizes ? given : step.emit("Floor", {step.emit("Mul", {from, scale})});
  const Value* middles = step.emit("Range", {number(0.5), to, number(1)});
  const Value* last = step.emit("Sub", {from, number(1)});
  return cast(step.emit("Min", {step.emit("Div", {middles, scale}), last}), ElemType::kInt64);
}

// TensorFlow takes the element under the middle of the new one. That is the nearest by half_pixel, but for rounding.
void state_tensorflow_mode(Restatement& step) {
  decline_unless(step.string_or("mode", "nearest") == "nearest" && step.string_or("nearest_mode", "") == "floor",
                 "newer opsets lack its coordinate mode");
  const std::vector<Ratio> ratios = ratios_of(step);
  if (std::ranges::all_of(ratios, &Ratio::is_clear)) {
    step.set(Attribute::of_string("coordinate_transformation_mode", "half_pixel"));
    return step.set(Attribute::of_string("nearest_mode", "round_prefer_ceil"));
  }
  NewNode gather;
  for (int64_t axis = 0; axis < std::ssize(ratios); ++axis) {
    if (ratios[axis].is_one) continue;
    const Value* data = gather.inputs.empty() ? step.input(0) : step.emit("Gather", gather.inputs, gather.attributes);
    gather = {"Gather", {data, emit_nearest_places(step, axis)}, {Attribute::of_int("axis", axis)}};
  }
  step.form = std::move(gather);
}

}  // namespace

// Before opset 11, the nearest element was the one before where an axis grows, and the one after where it shrinks.
void state_old_resizing(Restatement& step) {
  decline_unless(step.form.inputs.size() == 2 && step.form.inputs[1], "an input is missing");
  const Value *data = step.form.inputs[0], *scales = step.form.inputs[1];
  const Value* region = step.target < 13 ? step.emit_floats({0}, {}) : nullptr;
  step.set(Attribute::of_string("coordinate_transformation_mode", "asymmetric"));
  if (step.string_or("mode", "nearest") == "nearest") {
    const TensorPtr& known = step.facts(scales).constant;
    const bool is_known = known && is_float(known->type()) && known->count() <= int64_t{limits::kRank};
    const std::vector<double> possible = is_known ? known->values<double>() : std::vector{0.5, 2.0};
    const bool grows = std::ranges::any_of(possible, [](double scale) { return scale > 1; });
    const bool shrinks =
        step.node.op_type != "Upsample" && std::ranges::any_of(possible, [](double scale) { return scale < 1; });
    if (grows && shrinks) {
      const Value* one = step.emit_floats({}, {1});
      data = step.emit("Resize", {data, region, step.emit("Min", {scales, one})},
                       with(step.form.attributes, Attribute::of_string("nearest_mode", "ceil")));
      scales = step.emit("Max", {scales, one});
    }
    step.set(Attribute::of_string("nearest_mode", shrinks && !grows ? "ceil" : "floor"));
  }
  step.form.inputs = {data, region, scales};
}

void drop_what_resize_lost(Restatement& step) {
  for (size_t input = 1; input < step.form.inputs.size(); ++input) {
    const Value* value = step.form.inputs[input];
    if (value && static_count(step.facts(value).type) == 0) step.set_input(input, nullptr);
  }
  if (step.string_or("coordinate_transformation_mode", "") == "tf_half_pixel_for_nn") state_tensorflow_mode(step);
}

}  // namespace ofn
