// Two elementwise nodes become one, with the same result bit for bit.
#include <cmath>

#include "passes/simplify/simplify.h"

namespace ofn {
namespace {

// What Relu, Clip, and Min or Max with a constant all do.
struct Clamp {
  const Value* input;
  double low = -INFINITY, high = INFINITY;
};

std::optional<double> scalar_bound(Rewriter& rewriter, const Value* bound, const Value* input) {
  const TensorPtr& tensor = rewriter.constant(bound);
  if (!tensor || tensor->count() != 1) return std::nullopt;
  const Shape* shape = rewriter.shape(input);
  if (tensor->shape().size() > (shape ? shape->size() : 0)) return std::nullopt;
  return tensor->values<double>()[0];
}

std::optional<Clamp> clamp_of(Rewriter& rewriter, const Node& node) {
  const ElemType type = rewriter.elem(node.output());
  if (!is_float(type) || is_narrow(type)) return std::nullopt;
  if (node.is("Relu")) return Clamp{node.input(0), 0};
  if (node.is("Clip")) {
    // Without a bound, Clip still makes an infinity finite.
    const double largest = float_format(rewriter.opset() < 11 ? ElemType::kFloat : type).largest;
    const auto bound = [&](size_t input, std::string_view name, double fallback) -> std::optional<double> {
      if (node.find(name)) return node.float_or(name, 0);
      return node.input(input) ? scalar_bound(rewriter, node.input(input), node.input(0)) : fallback;
    };
    const auto low = bound(1, "min", -largest), high = bound(2, "max", largest);
    return low && high ? std::optional(Clamp{node.input(0), *low, *high}) : std::nullopt;
  }
  if ((!node.is("Min") && !node.is("Max")) || node.inputs.size() != 2) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const auto bound = scalar_bound(rewriter, node.input(1 - side), node.input(side));
    if (bound) return node.is("Max") ? Clamp{node.input(side), *bound} : Clamp{node.input(side), -INFINITY, *bound};
  }
  return std::nullopt;
}

const Value* emit_clamp(Rewriter& rewriter, const Clamp& clamp) {
  const ElemType type = rewriter.elem(clamp.input);
  const auto scalar = [&](double bound) { return rewriter.emit_constant(Tensor::of(type, {}, std::vector{bound})); };
  if (clamp.high == INFINITY && clamp.low == 0) return rewriter.emit("Relu", {clamp.input});
  if (clamp.high == INFINITY) return rewriter.emit("Max", {clamp.input, scalar(clamp.low)});
  if (clamp.low == -INFINITY) return rewriter.emit("Min", {clamp.input, scalar(clamp.high)});
  if (rewriter.opset() >= 11) return rewriter.emit("Clip", {clamp.input, scalar(clamp.low), scalar(clamp.high)});
  decline_unless(type == ElemType::kFloat, "the attributes of Clip are float32");
  return rewriter.emit("Clip", {clamp.input},
                       {Attribute::of_float("max", float(clamp.high)), Attribute::of_float("min", float(clamp.low))});
}

}  // namespace

const Value* merge_clamps(Rewriter& rewriter, const Node& node) {
  const auto outer = clamp_of(rewriter, node);
  const Node* before = outer && outer->input ? outer->input->producer : nullptr;
  if (!before || !lists("Relu Clip Min Max", before->op_type) || !rewriter.absorb(outer->input)) return nullptr;
  const auto inner = clamp_of(rewriter, *before);
  if (!inner || rewriter.elem(inner->input) != rewriter.elem(node.output())) return nullptr;
  if (!(inner->low <= inner->high) || !(outer->low <= outer->high)) return nullptr;
  return emit_clamp(rewriter, {inner->input, std::clamp(inner->low, outer->low, outer->high),
                               std::clamp(inner->high, outer->low, outer->high)});
}

const Value* absorb_not(Rewriter& rewriter, const Node& node) {
  const Node* negation = rewriter.peek(node.input(0), "Not");
  if (!negation) return nullptr;
  return node.is("Not") ? negation->input(0)
                        : rewriter.emit("Where", {negation->input(0), node.input(2), node.input(1)});
}

}  // namespace ofn
