// Nodes that run, and whose shape ONNX infers otherwise than ONNX Runtime computes it. Each rule says what the runtime
// does in a form on which both agree.
#include "ops/window.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

const Value* emit_with(Rewriter& rewriter, const Node& node, Attributes attributes) {
  return rewriter.replace_all_outputs(
      rewriter.emit_node({node.op_type, node.inputs, std::move(attributes), node.outputs.size()}));
}

const Value* emit_with_pads(Rewriter& rewriter, const Node& node, const Window& window, Attributes attributes) {
  return emit_with(rewriter, node,
                   with(without(std::move(attributes), "auto_pad"), Attribute::of_ints("pads", window.pads)));
}

}  // namespace

const Value* count_no_padding(Rewriter& rewriter, const Node& node) {
  const Window window(node, node.ints_or("kernel_shape").size());
  if (window.is_same() || window.pads != Ints(window.pads.size(), 0) || !node.find("count_include_pad")) return nullptr;
  return emit_with(rewriter, node, without(node.attributes, "count_include_pad"));
}

// Rounding up is rounding down with more padding at the end, but with so little that no window starts in it.
// Where it must go on rounding up, the padding of a last window that the runtime drops is cut instead.
const Value* round_pool_down(Rewriter& rewriter, const Node& node) {
  if (node.int_or("ceil_mode", 0) == 0 || !rewriter.shape(node.input(0))) return nullptr;
  const Ints kernel = node.ints_or("kernel_shape");
  const Shape& image = *rewriter.shape(node.input(0));
  Window window(node, kernel.size());
  const bool has_padding = window.is_same() || std::ranges::count(window.pads, 0) < std::ssize(window.pads);
  const bool counts_padding = has_padding && node.int_or("count_include_pad", 0) != 0;
  const Attributes rounded_down =
      without(counts_padding ? node.attributes : without(node.attributes, "count_include_pad"), "ceil_mode");
  if (window.is_same()) {
    decline_unless(window.dilations == Ints(kernel.size(), 1), "runtimes differ on the size of its result");
    // The kernel that would take over refuses the negative padding that such strides lead to.
    decline_unless(!counts_padding || std::ranges::equal(window.strides, kernel, std::less_equal{}), "it skips cells");
    return emit_with(rewriter, node, rounded_down);
  }
  Ints rounding_down = window.pads, rounding_up = window.pads;
  bool can_round_down = true, can_round_up = true;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim size = image[axis + 2], reach = window.reach(axis, kernel[axis]);
    const int64_t stride = window.strides[axis];
    decline_unless(reach.is_constant() && stride > 0 && stride <= INT32_MAX, "its window is out of range");
    const size_t end = kernel.size() + axis;
    const Dim room = window.room(axis, size, kernel[axis]);
    const Dim overhang = ceil_div(room, stride) * stride - room;
    const bool drops_last = prove_at_most(size, window.last_start(axis, room));
    if (drops_last && overhang.is_constant()) rounding_up[end] -= stride - overhang.value();
    can_round_up &= rounding_up[end] >= 0 && !prove_less(room, 0);
    if (drops_last || overhang.is(0)) continue;
    // An average that counts its padding would count the new padding too. And a size that is open may be smaller than
    // the window, where runtimes round down otherwise than ONNX.
    can_round_down &= !counts_padding && overhang.is_constant();
    if (!can_round_down) continue;
    rounding_down[end] = std::min(capped_add(window.pads[end], overhang.value()), reach.value() - 1);
    can_round_down = rounding_down[end] < kernel[axis];  // no runtime takes more
  }
  decline_unless(can_round_down || can_round_up, "no padding gives the same windows");
  window.pads = can_round_down ? rounding_down : rounding_up;
  return emit_with_pads(rewriter, node, window, can_round_down ? rounded_down : node.attributes);
}

const Value* restate_pool(Rewriter& rewriter, const Node& node) {
  return rewriter.obstacle(node).kind == Obstacle::Kind::kMisread ? round_pool_down(rewriter, node) : nullptr;
}

const Value* restate_conv_transpose(Rewriter& rewriter, const Node& node) {
  const Shape* weights = rewriter.shape(node.input(1));
  if (rewriter.obstacle(node).kind != Obstacle::Kind::kMisread || !weights) return nullptr;
  const size_t axes = weights->size() - 2;
  const Ints extra = node.ints_or("output_padding", Ints(axes, 0));
  Window window(node, axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    const Dim total = max(window.reach(axis, (*weights)[axis + 2]) + extra[axis] - window.strides[axis], 0);
    decline_unless(total.is_constant() && total.value() <= INT32_MAX, "its padding is not known");
    window.pads[axis] = (total.value() + (window.padding == "SAME_LOWER")) / 2;
    window.pads[axes + axis] = total.value() - window.pads[axis];
  }
  return emit_with_pads(rewriter, node, window, node.attributes);
}

const Value* restate_slice(Rewriter& rewriter, const Node& node) {
  auto slices = slice_arguments(rewriter.op(node));
  if (rewriter.obstacle(node).kind != Obstacle::Kind::kMisread || !slices) return nullptr;
  for (AxisSlice& slice : *slices) slice.end = has_misread_end(slice) ? Dim(INT64_MIN) : slice.end;
  return emit_slice(rewriter, node.input(0), *slices);
}

// With allowzero, the runtime takes a -1 beside a 0, and works it out from the sizes that are not 0.
const Value* restate_reshape(Rewriter& rewriter, const Node& node) {
  auto target = rewriter.op(node).ints(1);
  const Shape* input = rewriter.shape(node.input(0));
  if (!target || !input || node.int_or("allowzero", 0) == 0) return nullptr;
  if (std::ranges::count(*target, -1) != 1 || std::ranges::count(*target, 0) == 0) return nullptr;
  // The input is empty, so if only one of its sizes can be 0, that is.
  const auto may_be_zero = [](Dim size) { return !prove_less(0, size); };
  Shape own = *input, others = as_shape(*target);
  const bool has_one_suspect = std::ranges::count_if(own, may_be_zero) == 1;
  std::erase_if(own, [&](Dim size) { return size.is(0) || (has_one_suspect && may_be_zero(size)); });
  std::erase_if(others, [](Dim size) { return size.is(0) || size.is(-1); });
  const Dim rest = exact_div(product(own), product(others));
  if (!rest.is_constant()) return nullptr;
  std::ranges::replace(*target, -1, rest.value());
  return rewriter.emit("Reshape", {node.input(0), rewriter.emit_constant(*target)}, node.attributes);
}

// A loader must see which of the scales and the sizes is empty, and how long the other is.
const Value* restate_resize(Rewriter& rewriter, const Node& node) {
  if (!node.input(3)) return nullptr;
  const auto sizes = static_count(rewriter.facts(node.input(3)).type);
  const auto scales = node.input(2) ? static_count(rewriter.facts(node.input(2)).type) : 0;
  // Beside sizes, it runs only where the scales are empty.
  if (scales ? *scales > 0 : sizes.value_or(0) == 0) return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  inputs[2] = rewriter.opset() < 13 ? rewriter.emit_constant(Tensor::of(ElemType::kFloat, {0}, Ints{})) : nullptr;
  if (!sizes) {
    const Shape* data = rewriter.shape(node.input(0));
    if (!data) return nullptr;
    const size_t count = node.ints_or("axes", all_axes(data->size())).size();
    inputs[3] = rewriter.emit("Gather", {inputs[3], rewriter.emit_constant(all_axes(count))});
  }
  return rewriter.emit("Resize", std::move(inputs), node.attributes);
}

// The runtime takes a scalar for a vector.
const Value* restate_non_zero(Rewriter& rewriter, const Node& node) {
  return rewriter.emit("NonZero", {emit_view(rewriter, node.input(0), {"Unsqueeze", {0}})});
}

}  // namespace ofn
