// The steps of the table of changes, downwards.
#include "ops/cast.h"
#include "ops/network.h"
#include "ops/pad.h"
#include "ops/schemas.h"
#include "passes/opset/steps.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

Ints constant_list(Restatement& step, size_t input, const char* why_not) {
  const Value* given = step.input(input);
  if (!given || static_count(step.facts(given).type) == 0) return {};
  const TensorPtr& known = step.facts(given).constant;
  decline_unless(known && is_integer(known->type()) && known->count() <= limits::kLoweredNodes, why_not);
  return known->values<int64_t>();
}

// A list for all axes from one for `axes` alone. It has `rounds` numbers for each axis, and `neutral` for the others.
Formula for_all_axes(Formula list, const Ints& axes, size_t rank, size_t rounds, Formula neutral) {
  Ints places = all_axes(rounds * rank);
  for (int64_t& place : places) place += int64_t(rounds * axes.size());
  for (size_t index = 0; index < rounds * axes.size(); ++index)
    places[index / axes.size() * rank + checked_axis(axes[index % axes.size()], rank)] = int64_t(index);
  return list.with(emit_concat(list.rewriter(), {list, neutral}, 0)).picked(0, list.rewriter().emit_constant(places));
}

}  // namespace

void state_axes(Restatement& step) {
  const Ints axes = constant_list(step, 1, "its axes are computed");
  step.set_input(1, nullptr);
  const bool leaves_all_axes = step.take_int("noop_with_empty_axes", 0) != 0 || step.form.op_type == "Unsqueeze";
  if (!axes.empty()) return step.set(Attribute::of_ints("axes", axes));
  if (!leaves_all_axes) return;
  if (lists("ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Unsqueeze", step.form.op_type))
    return step.become(step.operand(0));
  step.become(step.operand(0).unsqueezed({0}).reduced(step.form.op_type, {0}, false));
}

void state_sizes_of_parts(Restatement& step) {
  const int64_t parts = step.take_int("num_outputs", 0);
  if (parts == 0) return;
  const Formula x = step.operand(0);
  const int64_t axis = step.node.int_or("axis", 0);
  if (!exact_div(x.dim(axis), parts).is_unknown()) return;
  decline_unless(size_t(parts) == step.form.outputs, "it has another number of outputs than it states");
  const Formula whole = x.size(axis).unsqueezed({0}), each = (whole + double(parts - 1)) / double(parts);
  std::vector<const Value*> sizes(parts, each);
  sizes.back() = whole - each * double(parts - 1);
  step.set_input(1, emit_concat(x.rewriter(), sizes, 0));
}

void state_split(Restatement& step) {
  if (!step.input(1) || step.facts(step.input(1)).constant) {
    if (const Ints sizes = constant_list(step, 1, "its sizes are no integers"); !sizes.empty())
      step.set(Attribute::of_ints("split", sizes));
    return step.set_input(1, nullptr);
  }
  const Formula sizes = step.operand(1);
  const Value* axes = step.emit_list({step.node.int_or("axis", 0)});
  Formula start = sizes.with(step.emit_list({0}));
  std::vector<const Value*> parts;
  while (parts.size() < step.form.outputs) {
    const Formula end = start + sizes.picked(0, step.emit_list({std::ssize(parts)}));
    parts.push_back(step.emit("Slice", {step.input(0), std::exchange(start, end), end, axes}));
  }
  step.become(parts);
}

// The older one takes all the axes from `axis` on as one.
void state_softmax_on_last_axis(Restatement& step) {
  const int64_t given = step.take_int("axis", -1);
  const Formula x = step.operand(0);
  if (given == -1 && !step.data().type.shape) return step.set(Attribute::of_int("axis", -1));
  const size_t axis = checked_axis(given, x.rank());
  if (product(part(x.shape(), axis + 1, x.rank())).is(1)) return step.set(Attribute::of_int("axis", int64_t(axis)));
  Ints order = all_axes(x.rank());
  std::swap(order[axis], order.back());
  step.become(x.transposed(order)
                  .apply(step.form.op_type, {Attribute::of_int("axis", int64_t(x.rank()) - 1)})
                  .transposed(order));
}

void slice_the_shape(Restatement& step) {
  const int64_t start = step.take_int("start", 0), end = step.take_int("end", INT64_MAX);
  if (start != 0 || end != INT64_MAX) step.become(step.operand(0).apply("Shape").sliced(0, start, end));
}

void keep_zeros_without_allowzero(Restatement& step) {
  if (step.take_int("allowzero", 0) == 0) return;
  Rewriter& rewriter = step.rewriter;
  const auto target = elements_of(step.facts(step.input(1)));
  if (target && zero_copies_a_zero(rewriter.shape(step.input(0)), *target)) return;
  // The specification allows no 0 beside a -1.
  if (target && std::ranges::count(*target, Dim(-1)) > 0) return;
  step.become(emit_reshape_to(rewriter, step.input(0), step.input(1)));
}

void pad_all_axes(Restatement& step) {
  if (!step.input(3)) return;
  const Ints axes = constant_list(step, 3, "its axes are computed");
  const size_t rank = step.operand(0).rank();
  step.set_input(1,
                 for_all_axes(step.operand(1), axes, rank, 2, step.operand(1).with(step.emit_list(Ints(2 * rank, 0)))));
  step.set_input(3, nullptr);
}

void wrap_by_slices(Restatement& step) {
  if (step.string_or("mode", "") != "wrap") return;
  Formula x = step.operand(0);
  const size_t rank = x.rank();
  const auto amounts = static_shape(pad_amounts(x.rewriter().op(step.node)));
  decline_unless(amounts.has_value(), "it wraps by amounts that are computed");
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t front = (*amounts)[axis], back = (*amounts)[rank + axis];
    decline_unless(std::min(front, back) >= 0 && std::max(front, back) <= limits::kLargestDim,
                   "it wraps by a negative amount");
    if (front + back == 0) continue;
    if (prove_at_most(std::max(front, back), x.dim(int64_t(axis)))) {
      const Formula tail = x.sliced(axis, front > 0 ? -front : INT64_MAX, INT64_MAX);
      x = x.with(emit_concat(x.rewriter(), {tail, x, x.sliced(axis, 0, back)}, int64_t(axis)));
    } else {
      const Formula size = x.size(int64_t(axis));
      x = x.picked(int64_t(axis), ((size + double(front + back)).count_up() - double(front)).combine("Mod", size));
    }
  }
  step.become(x);
}

void resize_all_axes(Restatement& step) {
  step.drop("antialias", step.string_or("mode", "nearest") == "nearest" ? step.node.int_or("antialias", 0) : 0);
  step.drop("keep_aspect_ratio_policy", "stretch");
  const auto axes = step.take("axes", Attribute::Kind::kInts);
  if (!axes) return;
  const Formula x = step.operand(0);
  const size_t rank = x.rank();
  for (const size_t input : {1, 2, 3}) {
    if (!step.input(input) || static_count(step.facts(step.input(input)).type) == 0) continue;
    const Formula list = step.operand(input);
    const size_t rounds = input == 1 ? 2 : 1;  // a region has its starts and then its ends
    std::vector<double> whole(rounds * rank, 1);
    std::fill(whole.begin(), whole.end() - rank, 0);
    const Formula neutral = input == 3 ? x.apply("Shape") : x.constant(list.type(), {std::ssize(whole)}, whole);
    step.set_input(input, for_all_axes(list, axes->ints, rank, rounds, neutral));
  }
}

void give_resize_empty_inputs(Restatement& step) {
  for (const size_t input : {1, 2}) {
    if (!step.input(input)) step.set_input(input, step.emit_floats({0}, {}));
  }
}

void state_older_sampling_mode(Restatement& step) {
  const auto& shape = step.data().type.shape;
  if (shape && shape->size() != 4) return step.lower_by(gather_for_grid_sample);
  const std::string_view mode = step.string_or("mode", "");
  if (mode == "linear" || mode == "cubic")
    step.set(Attribute::of_string("mode", mode == "linear" ? "bilinear" : "bicubic"));
}

void state_axis_of_dft(Restatement& step) {
  const Ints axis = constant_list(step, 2, "its axis is computed");
  step.set_input(2, nullptr);
  step.set(Attribute::of_int("axis", int64_t(checked_axis(axis.empty() ? -2 : axis[0], step.operand(0).rank()))));
}

void drop_unit_dilations(Restatement& step) {
  const auto given = step.take("dilations", Attribute::Kind::kInts);
  decline_unless(!given || given->ints == Ints(given->ints.size(), 1), "its window is dilated");
}

void drop_inputs_of_dropout(Restatement& step) {
  decline_unless(is_inference_dropout(step.rewriter.op(step.node)), "it may be training");
  decline_unless(!is_read(step.node.output(1)), "the older opset does not define its mask");
  step.form = {"Dropout", {step.input(0)}, {}};
}

void state_constant_as_tensor(Restatement& step) {
  if (step.node.find("value") || step.node.find("sparse_value")) return;
  const TensorPtr& known = step.facts(step.node.output()).constant;
  decline_unless(known != nullptr, "its value is not known");
  step.form.attributes = {Attribute::of_tensor("value", known->view(known->shape()))};
}

void quantize_whole_tensor(Restatement& step) {
  step.take("axis", Attribute::Kind::kInt);
  for (const size_t input : {1, 2}) {
    if (!step.input(input)) continue;
    decline_unless(static_count(step.facts(step.input(input)).type) == 1, "it has a scale for each channel");
    step.set_input(input, step.operand(input).reshaped({}));
  }
}

void state_type_by_zero_point(Restatement& step) {
  const auto type = ElemType(step.take_int("output_dtype", 0));
  if (!is_known(type) || type == ElemType::kUint8 || step.input(2)) return;
  decline_unless(is_real(type), "its type is no number");
  const Formula scale = step.operand(1);
  step.set_input(2, scale.constant(type, {}, {0}).combine("Expand", scale.apply("Shape")));
}

void divide_in_float32(Restatement& step) {
  const auto precision = ElemType(step.take_int("precision", 0));
  decline_unless((is_known(precision) ? precision : step.operand(1).type()) == ElemType::kFloat,
                 "it divides in another type than float32");
}

void spell_out_newer_attention(Restatement& step) {
  const auto length_of = [&](size_t input, int64_t axis) {
    return step.input(input) ? step.operand(input).dim(axis) : Dim(0);
  };
  const bool mask_is_full = !step.input(3) || length_of(3, -1) == length_of(1, -2) + length_of(4, -2);
  if (step.input(6) || !mask_is_full) step.lower_by(spell_out_attention);
}

void spell_out_windowed_attention(Restatement& step) {
  const int64_t behind = step.take_int("left_window_size", -1), ahead = step.take_int("right_window_size", -1);
  if (behind >= 0 || ahead >= 0) step.lower_by(spell_out_attention);
}

void drop_old_coefficients(Restatement& step) {
  decline_unless(step.node.float_or("alpha", 0) == kOldHammingAlpha && step.node.float_or("beta", 0) == kOldHammingBeta,
                 "the older window has other coefficients");
  step.form.attributes = without(without(std::move(step.form.attributes), "alpha"), "beta");
}

void compare_for_integer_extremes(Restatement& step) {
  const std::string_view op_type = step.form.op_type;
  if (!is_integer(step.data().type.elem)) return;
  Formula x = step.operand(0).computable();
  if (op_type == "Relu") x = x.at_least(x.number(0));
  for (size_t input = 1; input < step.form.inputs.size(); ++input) {
    if (!step.input(input)) continue;
    const Formula other = step.operand(input).computable();
    x = op_type == "Max" || (op_type == "Clip" && input == 1) ? x.at_least(other) : x.at_most(other);
  }
  step.become(x.as(step.data().type.elem));
}

void give_power_one_type(Restatement& step) {
  const ElemType base = step.data().type.elem;
  if (!is_float(base) || !is_known(step.operand(1).type())) return;
  const TensorPtr& exponent = step.facts(step.input(1)).constant;
  const auto is_kept = [&](double number) { return rounded(base, number) == number; };
  const bool loses_nothing = exponent ? exponent->all_of<double>(step.rewriter.runtime(), is_kept)
                                      : holds_all_of(base, step.operand(1).type());
  if (loses_nothing) return step.set_input(1, step.operand(1).as(base));
  const Formula wide = step.operand(0).as(ElemType::kDouble);
  step.become(wide.combine("Pow", step.operand(1).as(ElemType::kDouble)).as(base));
}

void compute_small_numbers_in_int32(Restatement& step) {
  const ElemType type = step.data().type.elem;
  if (!(is_integer(type) || type == ElemType::kBool) || width(type) > 2) return;
  const Schema* older = find_schema(step.form.op_type, step.target);
  if (older && older->types_of('a').contains(TypeSet::of(Type::tensor(type)))) return;
  for (size_t input = 0; input < step.form.inputs.size(); ++input) {
    if (step.input(input) && step.operand(input).type() == type)
      step.set_input(input, step.operand(input).as(ElemType::kInt32));
  }
  step.result_type = step.facts(step.node.output()).type.elem;
}

}  // namespace ofn
