// The same operator in a plainer form. Each rule is tried on a node whose form a converter refuses, and the gate lets
// it through only if the new form breaks fewer clauses.
#include <cmath>

#include "ops/pad.h"
#include "passes/opset/steps.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

const Value* restated(Rewriter& rewriter, const Node& node, const std::function<void(Restatement&)>& change) {
  Restatement step(rewriter, node);
  change(step);
  return step.has_changed() ? step.finish() : nullptr;
}

const Value* zeros_in_shape_of(Formula like, ElemType type) {
  const auto sizes = static_shape(like.shape());
  const auto count = sizes ? element_count(*sizes) : std::nullopt;
  decline_unless(count && *count <= limits::kLoweredNodes && is_real(type), "its zeros cannot be stored");
  return like.constant(type, *sizes, std::vector<double>(*count, 0));
}

void state_axes_and_steps(Restatement& step) {
  const auto count = step.input(1) ? static_count(step.facts(step.input(1)).type) : std::nullopt;
  if (!count || size_t(*count) > limits::kRank) return;
  if (!step.input(3))
    step.set_input(3, step.operand(0).with(step.emit_list(all_axes(*count))).as(step.operand(1).type()));
  if (!step.input(4))
    step.set_input(4, step.operand(1).constant(step.operand(1).type(), {*count}, std::vector<double>(*count, 1)));
}

void state_sizes_of_outputs(Restatement& step) {
  if (step.input(1) || step.node.find("split")) return;
  Shape sizes;
  for (const Value* output : step.node.outputs)
    sizes.push_back(step.operand(0).with(output).dim(step.node.int_or("axis", 0)));
  step.take_int("num_outputs", 0);
  if (step.rewriter.opset() >= 13) return step.set_input(1, emit_sizes(step.rewriter, sizes, {step.input(0)}));
  if (const auto fixed = static_shape(sizes)) step.set(Attribute::of_ints("split", *fixed));
}

void state_zeros(Restatement& step) {
  if (step.input(2)) return;
  const Value* typed_like = step.node.is("QuantizeLinear") ? step.node.output() : step.input(0);
  step.set_input(2, zeros_in_shape_of(step.operand(1), step.rewriter.elem(typed_like)));
}

// Every `step`th element is the first of a row, once the axis is cut into rows of that length.
Formula every_nth(Formula x, size_t axis, int64_t first, int64_t count, int64_t step) {
  const int64_t length = x.dim(int64_t(axis)).value();
  const int64_t rows = std::min(count, length / step), start = std::min(first, length - rows * step);
  Shape cut = x.shape(), result = cut;
  cut[axis] = step;
  cut.insert(cut.begin() + axis, result[axis] = rows);
  const Formula table = x.sliced(axis, start, start + rows * step).in_shape(cut);
  const Formula column = table.sliced(axis + 1, first - start, first - start + 1).in_shape(result);
  if (rows == count) return column;
  const int64_t last = first + rows * step;
  return x.with(emit_concat(x.rewriter(), {column, x.sliced(axis, last, last + 1)}, int64_t(axis)));
}

}  // namespace

const Value* state_optional_inputs(Rewriter& rewriter, const Node& node) {
  return restated(rewriter, node,
                  node.is("Slice")   ? state_axes_and_steps
                  : node.is("Split") ? state_sizes_of_outputs
                                     : state_zeros);
}

const Value* state_all_outputs(Rewriter& rewriter, const Node& node) {
  const size_t all = node.is("LSTM") ? 3 : 2;
  return rewriter.replace_all_outputs(rewriter.emit_node({node.op_type, node.inputs, node.attributes, all}));
}

const Value* list_all_axes(Rewriter& rewriter, const Node& node) {
  if (!node.is("Pad") && !node.find("axes")) return nullptr;
  return restated(rewriter, node, node.is("Pad") ? pad_all_axes : resize_all_axes);
}

// Where each element is repeated a whole number of times, the middle of a new one is never near the edge of an old one.
const Value* repeat_by_flooring(Rewriter& rewriter, const Node& node) {
  const bool rounds_the_middle =
      lists("half_pixel pytorch_half_pixel", node.string_or("coordinate_transformation_mode", "half_pixel")) &&
      node.string_or("nearest_mode", "round_prefer_floor").starts_with("round");
  if (rewriter.opset() < 11 || node.string_or("mode", "nearest") != "nearest" || !rounds_the_middle) return nullptr;
  const auto from = static_shape(Formula(rewriter, node.input(0)).shape());
  const auto to = static_shape(Formula(rewriter, node.output()).shape());
  const auto is_repeated = [](int64_t old, int64_t now) { return old > 0 && now % old == 0 && now <= 1 << 16; };
  const auto is_whole = [](double scale) { return scale == std::floor(scale); };
  const TensorPtr scales = node.input(2) ? rewriter.constant(node.input(2)) : Tensor::list({});
  if (!from || !to || !std::ranges::equal(*from, *to, is_repeated) || !scales ||
      !scales->all_of<double>(rewriter.runtime(), is_whole) ||
      node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch")
    return nullptr;
  return restated(rewriter, node, [](Restatement& step) {
    step.set(Attribute::of_string("coordinate_transformation_mode", "asymmetric"));
    step.set(Attribute::of_string("nearest_mode", "floor"));
  });
}

const Value* raise_to_a_float(Rewriter& rewriter, const Node& node) {
  return restated(rewriter, node, give_power_one_type);
}

// Max and Min.
const Value* take_two_at_a_time(Rewriter& rewriter, const Node& node) {
  if (node.inputs.size() <= 2) return nullptr;
  Formula result(rewriter, node.input(0));
  for (const Value* other : std::span(node.inputs).subspan(1)) result = result.combine(node.op_type, other);
  return result;
}

const Value* multiply_matrices_only(Rewriter& rewriter, const Node& node) {
  const Formula a(rewriter, node.input(0)), b(rewriter, node.input(1));
  const bool is_row = a.rank() == 1, is_column = b.rank() == 1;
  if (!is_row && !is_column) return nullptr;
  const Formula left = is_row ? a.unsqueezed({0}) : a,
                product = left.combine("MatMul", is_column ? b.unsqueezed({1}) : b);
  Ints added;
  if (is_row) added.push_back(int64_t(product.rank()) - 2);
  if (is_column) added.push_back(int64_t(product.rank()) - 1);
  return product.squeezed(added);
}

// For a converter whose Cast rounds to the nearest integer. The last Floor only shows that the numbers are whole.
const Value* cast_whole_numbers(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  if (!is_float(x.type()) || !is_integer(rewriter.elem(node.output()))) return nullptr;
  const Formula magnitude = x.apply("Abs").apply("Floor");
  return (magnitude * x.apply("Sign")).apply("Floor").apply("Cast", node.attributes);
}

const Value* slice_without_steps(Rewriter& rewriter, const Node& node) {
  const auto slices = slice_arguments(rewriter.op(node));
  if (!slices || std::ranges::all_of(*slices, [](const AxisSlice& one) { return one.step.is(1); })) return nullptr;
  Formula x(rewriter, node.input(0));
  for (const AxisSlice& one : *slices) {
    const Dim length = x.dim(int64_t(one.axis));
    const auto [first, count] = slice_extent(one, length);
    if (one.step.is(1)) {
      x = x.with(emit_slice(rewriter, x, {one}, {node.input(1), node.input(2)}));
    } else if (!static_shape({length, first, count}) || !one.step.is_constant() || one.step.value() < 1) {
      return nullptr;
    } else if (count.value() <= 1) {
      x = x.sliced(one.axis, first, first + count);
    } else {
      x = every_nth(x, one.axis, first.value(), count.value(), one.step.value());
    }
  }
  return x;
}

const Value* state_sizes_of_target(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const auto sizes = static_shape(x.with(node.output()).shape());
  return sizes && std::ranges::count(*sizes, 0) == 0 ? x.reshaped(*sizes) : static_cast<const Value*>(nullptr);
}

// A sequence is an image of one row.
const Value* add_a_height(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  if (x.rank() != 3 || node.find("axes") || node.find("output_shape") ||
      node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  inputs[0] = x.unsqueezed({2});
  if (node.op_type.starts_with("Conv")) inputs[1] = x.with(node.input(1)).unsqueezed({2});
  for (size_t input = rewriter.opset() < 11 ? 1 : 2; node.is("Resize") && input < inputs.size(); ++input) {
    if (!inputs[input] || static_count(rewriter.facts(inputs[input]).type) == 0) continue;
    const Formula list = x.with(inputs[input]);
    inputs[input] =
        emit_concat(rewriter, {list.sliced(0, 0, 2), list.constant(list.type(), {1}, {1}), list.sliced(0, 2, 3)}, 0);
  }
  Attributes attributes = node.attributes;
  for (Attribute& attribute : attributes) {
    if (attribute.kind != Attribute::Kind::kInts) continue;
    const int64_t neutral = lists("output_padding pads", attribute.name) ? 0 : 1;
    Ints numbers;
    for (const int64_t number : attribute.ints) numbers.insert(numbers.end(), {neutral, number});
    attribute = Attribute::of_ints(attribute.name, std::move(numbers));
  }
  return x.with(rewriter.emit(node.op_type, std::move(inputs), std::move(attributes))).squeezed({2});
}

const Value* crop_before_padding(Rewriter& rewriter, const Node& node) {
  Formula x(rewriter, node.input(0));
  const size_t rank = x.rank();
  auto amounts = static_shape(pad_amounts(rewriter.op(node)));
  if (!amounts || rewriter.opset() < 11 || node.string_or("mode", "constant") != "constant") return nullptr;
  std::vector<AxisSlice> crops;
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t &front = (*amounts)[axis], &back = (*amounts)[rank + axis];
    const int64_t cut_in_front = std::min<int64_t>(front, 0), cut_behind = std::min<int64_t>(back, 0);
    if (std::min(front, back) >= 0) continue;
    if (std::min(front, back) < -limits::kLargestDim ||
        !prove_at_most(-cut_in_front - cut_behind, x.dim(int64_t(axis))))
      return nullptr;
    crops.push_back({axis, -cut_in_front, back < 0 ? back : INT64_MAX, 1});
    front -= cut_in_front;
    back -= cut_behind;
  }
  if (crops.empty()) return nullptr;
  std::vector<const Value*> inputs{emit_slice(rewriter, x, crops), rewriter.emit_constant(*amounts)};
  if (node.input(2)) inputs.push_back(node.input(2));
  return rewriter.emit("Pad", inputs, node.attributes);
}

}  // namespace ofn
