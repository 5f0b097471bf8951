#include "passes/simplify/transposable.h"

#include "loaders/idioms.h"

namespace ofn {
namespace {

constexpr size_t kMostOperands = 16;
constexpr size_t kAxesOfSliceAndPad = 3;

}  // namespace

std::optional<Transposable> Transposable::of(const Rewriter& rewriter, const Node& node) {
  if (!node.rule || !node.domain.empty() || node.inputs.size() > kMostOperands || node.outputs.size() > kMostOperands)
    return std::nullopt;
  if (!node.input(0) || std::ranges::count(node.outputs, nullptr) > 0) return std::nullopt;
  const std::string_view op_type = node.op_type;
  if (op_type == "Clip") return Transposable(node, Kind::kElementwise, 1);
  // Runtimes match the nodes around a quantizer, but move a Transpose past it themselves.
  if (op_type == "QuantizeLinear" || op_type == "DequantizeLinear") {
    if (node.int_or("block_size", 0) != 0) return std::nullopt;
    return Transposable(node, Kind::kScaled, 1, 1);
  }
  if (node.rule->has(kElementwise) || op_type == "PRelu")
    return Transposable(node, Kind::kElementwise, node.inputs.size());
  if (op_type == "Concat") return Transposable(node, Kind::kOneAxis, node.inputs.size());
  if (op_type == "Split") return Transposable(node, Kind::kOneAxis, 1);
  // Before opset 13 these take all the axes from the given one on.
  if (lists("Softmax LogSoftmax Hardmax", op_type) && rewriter.opset() >= 13)
    return Transposable(node, Kind::kOneAxis, 1, -1);
  if (op_type == "Slice") return Transposable(node, Kind::kSlice, 1);
  if (op_type == "Pad") return Transposable(node, Kind::kPad, 1);
  const bool picks = op_type == "ArgMax" || op_type == "ArgMin";
  if ((!picks && !op_type.starts_with("Reduce")) || is_mean_of_a_norm(node)) return std::nullopt;
  Transposable transposable(node, picks ? Kind::kOneAxis : Kind::kAxes, 1);
  transposable.drops_axes_ = node.int_or("keepdims", 1) == 0;
  return transposable;
}

std::optional<Ints> Transposable::list(const Rewriter& rewriter, std::string_view attribute, size_t input) const {
  if (node_->find(attribute)) return node_->ints_or(attribute);
  return node_->input(input) ? rewriter.op(*node_).ints(input) : std::nullopt;
}

std::optional<Ints> Transposable::axes(const Rewriter& rewriter, size_t rank) const {
  std::optional<Ints> axes;
  if (kind_ == Kind::kElementwise) return Ints{};
  if (kind_ == Kind::kScaled) {
    const auto scales = node_->input(1) ? static_count(rewriter.facts(node_->input(1)).type) : std::nullopt;
    if (scales.value_or(1) == 1) return scales ? std::optional(Ints{}) : std::nullopt;
  }
  if (kind_ == Kind::kOneAxis || kind_ == Kind::kScaled) {
    axes = Ints{node_->int_or("axis", default_axis_)};
  } else if (kind_ == Kind::kAxes) {
    axes = list(rewriter, "axes", 1);
  } else if (node_->find("axes") || node_->input(kAxesOfSliceAndPad)) {
    axes = list(rewriter, "axes", kAxesOfSliceAndPad);
  } else if (kind_ == Kind::kSlice) {
    if (const auto starts = list(rewriter, "starts", 1)) axes = all_axes(starts->size());
  } else if (const auto pads = list(rewriter, "pads", 1); pads && pads->size() == 2 * rank) {
    axes = all_axes(rank);
  }
  const auto is_in_range = [&](int64_t axis) { return axis >= -int64_t(rank) && axis < int64_t(rank); };
  if (!axes || axes->empty() || !std::ranges::all_of(*axes, is_in_range)) return std::nullopt;
  for (int64_t& axis : *axes) axis = int64_t(checked_axis(axis, rank));
  return axes;
}

bool Transposable::has_known_axes(const Rewriter& rewriter, size_t rank) const {
  return axes(rewriter, rank).has_value();
}

bool Transposable::leaves_axes_in_order(const Rewriter& rewriter, const Ints& order) const {
  Ints left = order;
  const Ints dropped = *axes(rewriter, order.size());
  for (const int64_t axis : dropped) std::erase(left, order[axis]);
  return std::ranges::is_sorted(left);
}

const Node& Transposable::emit(Rewriter& rewriter, std::vector<const Value*> inputs, const Ints& order) const {
  Ints moved = *axes(rewriter, order.size());
  for (int64_t& axis : moved) axis = order[axis];
  Attributes attributes = node_->attributes;
  const auto set_list = [&](std::string_view attribute, size_t input, const Ints& numbers) {
    if (!node_->input(1)) {
      attributes = with(std::move(attributes), Attribute::of_ints(attribute, numbers));
      return;
    }
    // A Slice without axes gets them in the type of its starts.
    const ElemType type = rewriter.elem(node_->input(node_->input(input) ? input : 1));
    inputs.resize(std::max(inputs.size(), input + 1));
    inputs[input] = rewriter.emit_constant(Tensor::of(type, {std::ssize(numbers)}, numbers));
  };
  if (kind_ == Kind::kOneAxis || kind_ == Kind::kScaled) {
    if (!moved.empty()) attributes = with(std::move(attributes), Attribute::of_int("axis", moved[0]));
  } else if (kind_ == Kind::kAxes) {
    std::ranges::sort(moved);
    set_list("axes", 1, moved);
  } else if (kind_ == Kind::kPad && !node_->input(kAxesOfSliceAndPad)) {
    const Ints old = *list(rewriter, "pads", 1);
    Ints pads(old.size());
    for (size_t index = 0; index < old.size(); ++index)
      pads[index / order.size() * order.size() + order[index % order.size()]] = old[index];
    set_list("pads", 1, pads);
  } else if (kind_ != Kind::kElementwise) {
    set_list("axes", kAxesOfSliceAndPad, moved);
  }
  return *rewriter.emit_successor(*node_, std::move(inputs), std::move(attributes))->producer;
}

}  // namespace ofn
