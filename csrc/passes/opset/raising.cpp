// The steps of the table of changes, upwards. Where the specification is silent, ONNX Runtime decides.
#include <cfloat>

#include "passes/opset/steps.h"

namespace ofn {
namespace {

const Value* in_the_type_of_the_data(Restatement& step, const Value* number) {
  const ElemType type = step.data().type.elem;
  if (!number || type == ElemType::kFloat) return number;
  if (is_known(type)) return step.emit("Cast", {number}, {Attribute::of_int("to", int64_t(type))});
  decline_unless(step.target >= 15, "the type of its input is unknown, which needs opset 15");
  return step.emit("CastLike", {number, step.form.inputs[0]});
}

// At opset 13, where no Reshape gives an empty tensor back its shape.
void spell_softmax_out(Restatement& step, const Ints& axes) {
  const Value* x = step.form.inputs[0];
  const Value* shifted = step.emit("Sub", {x, step.emit("ReduceMax", {x}, {Attribute::of_ints("axes", axes)})});
  const Value* powers = step.emit("Exp", {shifted});
  const Value* sum = step.emit("ReduceSum", {powers, step.emit_list(axes)});
  step.form = step.form.op_type == "Softmax" ? NewNode{"Div", {powers, sum}, {}}
                                             : NewNode{"Sub", {shifted, step.emit("Log", {sum})}, {}};
}

}  // namespace

void move_axes(Restatement& step) {
  // An empty attribute meant all axes, and runtimes differ on an empty input.
  const Attribute* given = step.node.find("axes", Attribute::Kind::kInts);
  if (given && given->reference.empty() && given->ints.empty() && step.form.op_type != "Unsqueeze") {
    step.take("axes", Attribute::Kind::kInts);
  } else {
    step.set_input(1, step.take_as_value("axes", Attribute::Kind::kInts));
  }
}

void move_bounds_of_slice(Restatement& step) {
  for (size_t input = 1; const std::string_view name : {"starts", "ends", "axes"})
    step.set_input(input++, step.take_as_value(name, Attribute::Kind::kInts));
}

void move_k(Restatement& step) {
  if (const Attribute* given = step.node.find("k"); given && !given->reference.empty())
    return step.set_input(1,
                          step.emit("Reshape", {step.take_as_value("k", Attribute::Kind::kInt), step.emit_list({1})}));
  step.set_input(1, step.emit_list({step.take_int("k", 0)}));
}

void move_limits(Restatement& step) {
  for (size_t input = 1; const auto& [name, unstated] : {std::pair("min", -FLT_MAX), std::pair("max", FLT_MAX)}) {
    const Value* limit = step.take_as_value(name, Attribute::Kind::kFloat);
    // The defaults were the extremes of float32, and are now those of the data's type.
    if (!limit && step.data().type.elem != ElemType::kFloat) limit = step.emit_floats({}, {unstated});
    step.set_input(input++, in_the_type_of_the_data(step, limit));
  }
}

void move_pads(Restatement& step) {
  step.set_input(1, step.take_as_value("pads", Attribute::Kind::kInts));
  const Attribute* filler = step.node.find("value", Attribute::Kind::kFloat);
  if (filler && filler->reference.empty() && filler->real == 0) step.take("value", Attribute::Kind::kFloat);
  step.set_input(2, in_the_type_of_the_data(step, step.take_as_value("value", Attribute::Kind::kFloat)));
}

void move_split(Restatement& step) {
  const Attribute* given = step.node.find("split", Attribute::Kind::kInts);
  if (given && given->reference.empty() && given->ints.empty()) step.take("split", Attribute::Kind::kInts);
  if (const Value* sizes = step.take_as_value("split", Attribute::Kind::kInts)) step.set_input(1, sizes);
}

void count_outputs(Restatement& step) {
  if (step.form.inputs.size() >= 2 && step.form.inputs[1]) return;
  step.set_input(1, nullptr);
  step.set(Attribute::of_int("num_outputs", int64_t(step.form.outputs)));
}

void drop_mask(Restatement& step) {
  const Value* mask = step.node.output(1);
  decline_unless(!mask || (!is_read(mask) && !mask->keeps_name), "its old opset does not define its mask");
  step.form.outputs = std::min<size_t>(step.form.outputs, 1);
}

// Without a training mode, which it cannot have had, the ratio does nothing.
void drop_ratio(Restatement& step) {
  drop_mask(step);
  step.form.attributes = without(std::move(step.form.attributes), "ratio");
}

// Without `spatial`, each place of each channel has parameters of its own, as a channel of the flattened input has.
void drop_spatial(Restatement& step) {
  if (step.take_int("spatial", 1) != 0) return;
  decline_unless(step.form.inputs.size() == 5 && step.form.outputs == 1, "it trains, and is not spatial");
  if (const auto& scale = step.facts(step.form.inputs[1]).type.shape; scale && scale->size() == 1) return;
  const Value* x = step.form.inputs[0];
  std::vector inputs{step.emit("Flatten", {x})};
  for (const Value* parameter : std::span(step.form.inputs).subspan(1))
    inputs.push_back(step.emit("Reshape", {parameter, step.emit_list({-1})}));
  step.form = {"Reshape", {step.emit("BatchNormalization", inputs, step.form.attributes), step.emit("Shape", {x})}, {}};
}

void drop_statistics(Restatement& step) {
  for (size_t output = 1; output < step.form.outputs; ++output)
    decline_unless(!step.node.output(output), "it trains, and newer opsets give other statistics");
  step.form.outputs = std::min<size_t>(step.form.outputs, 1);
}

// It took all the axes from `axis` on as one.
void state_old_softmax(Restatement& step) {
  const auto& shape = step.data().type.shape;
  int64_t axis = step.take_int("axis", 1);
  step.set(Attribute::of_int("axis", -1));
  if (axis == -1) return;
  Ints long_axes;
  bool may_lose_a_zero = !shape;
  if (shape && axis >= -std::ssize(*shape) && axis < std::ssize(*shape)) {
    axis += axis < 0 ? std::ssize(*shape) : 0;
    for (int64_t other = 0; other < std::ssize(*shape); ++other) {
      if (other >= axis && !(*shape)[other].is(1)) long_axes.push_back(other);
      const bool is_copied_rightly = other == 0 ? axis > 0 : other == 1 && axis <= 1;
      may_lose_a_zero |= !is_copied_rightly && !prove_less(0, (*shape)[other]);
    }
    if (long_axes.size() <= 1) return step.set(Attribute::of_int("axis", long_axes.empty() ? axis : long_axes[0]));
  }
  if (may_lose_a_zero && step.target < 14) {
    decline_unless(shape && step.form.op_type != "Hardmax", "an axis may be empty, which needs opset 14");
    return spell_softmax_out(step, long_axes);
  }
  const Value* x = step.form.inputs[0];
  const Value* rows = step.emit("Flatten", {x}, {Attribute::of_int("axis", axis)});
  step.form = {"Reshape", {step.emit(step.form.op_type, {rows}, step.form.attributes), step.emit("Shape", {x})}, {}};
  if (step.target >= 14) step.set(Attribute::of_int("allowzero", 1));
}

void rename_sampling_mode(Restatement& step) {
  const std::string_view mode = step.string_or("mode", "");
  if (mode == "bilinear" || mode == "bicubic") step.set(Attribute::of_string("mode", mode.substr(2)));
}

void move_axis_of_dft(Restatement& step) {
  const Value* axis = step.take_as_value("axis", Attribute::Kind::kInt);
  step.set_input(2, axis ? axis : step.emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{1})));
}

// The scale and the bias had a number for each group, and now have one for each channel.
void repeat_for_each_channel(Restatement& step) {
  decline_unless(step.form.inputs.size() == 3 && std::ranges::count(step.form.inputs, nullptr) == 0,
                 "an input is missing");
  const auto [data, scale] = std::pair(step.form.inputs[0], step.form.inputs[1]);
  const Value* channels = step.emit("Shape", {data}, {Attribute::of_int("end", 2), Attribute::of_int("start", 1)});
  const Value* in_a_group = step.emit("Div", {channels, step.emit("Shape", {scale})});
  for (const size_t input : {1, 2}) {
    const Value* column = step.emit("Unsqueeze", {step.form.inputs[input], step.emit_list({1})});
    step.set_input(input, step.emit("Reshape", {step.emit("Expand", {column, in_a_group}), step.emit_list({-1})}));
  }
}

// A short mask was broadcast, and is now padded.
void check_mask(Restatement& step) {
  const Value* mask = step.node.input(3);
  const auto shape = mask ? step.facts(mask).type.shape : std::nullopt;
  if (!shape || !(shape->empty() || shape->back().is(1))) return;
  const auto& keys = step.facts(step.node.input(1)).type.shape;
  decline_unless(keys && keys->size() >= 3 && (*keys)[keys->size() - 2].is(1) && !step.node.input(4),
                 "newer opsets do not broadcast its mask along the keys");
}

// The division was in float32, and is now in the type of the scale.
void state_precision(Restatement& step) {
  const ElemType scale = step.facts(step.node.input(1)).type.elem;
  if (scale != ElemType::kFloat) step.set(Attribute::of_int("precision", int64_t(ElemType::kFloat)));
}

void state_old_window(Restatement& step) {
  step.set(Attribute::of_float("alpha", kOldHammingAlpha));
  step.set(Attribute::of_float("beta", kOldHammingBeta));
}

}  // namespace ofn
