// Gelu, HardSwish, Swish and Mish are x times a gate of x. Each rule leaves fewer nodes.
#include <cmath>
#include <numbers>

#include "passes/fuse/spelling.h"

namespace ofn {
namespace {

// x times the gate is `factor` times this operator of x.
struct Activation {
  std::string_view op_type;
  double factor;
  Attributes attributes = {};
};

bool is_close(const Spelling& spelling, const std::optional<Polynomial>& found, const Polynomial& wanted) {
  return found && std::ranges::equal(*found, wanted, [&](double a, double b) { return spelling.is_close(a, b); });
}

Attributes hard_sigmoid(double alpha, double beta) {
  return {Attribute::of_float("alpha", float(alpha)), Attribute::of_float("beta", float(beta))};
}

std::optional<Activation> gelu(Spelling& spelling, const Node& curve, const Value* x) {
  const auto inside = spelling.polynomial(curve.input(0), x);
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (curve.is("Erf") && is_close(spelling, inside, {0, std::sqrt(0.5)})) return Activation{"Gelu", 2};
  if (curve.is("Tanh") && is_close(spelling, inside, {0, slope, 0, slope * 0.044715}))
    return Activation{"Gelu", 2, {Attribute::of_string("approximate", "tanh")}};
  return std::nullopt;
}

std::optional<Activation> activation_of(Spelling& spelling, const Node& gate, const Value* x) {
  if (gate.is("Tanh")) {
    const Node* softplus = spelling.rewriter.absorb(gate.input(0), "Softplus");
    return softplus && softplus->input(0) == x ? std::optional(Activation{"Mish", 1}) : std::nullopt;
  }
  const auto inside = spelling.polynomial(gate.input(0), x);
  if (!inside || (*inside)[2] != 0 || (*inside)[3] != 0) return std::nullopt;
  const double offset = (*inside)[0], slope = (*inside)[1];
  if (gate.is("Sigmoid")) {
    if (offset != 0 || !std::isnormal(float(slope))) return std::nullopt;
    return Activation{"Swish", 1, slope == 1 ? Attributes{} : Attributes{Attribute::of_float("alpha", float(slope))}};
  }
  if (gate.is("HardSigmoid")) {
    const double alpha = gate.float_or("alpha", 0.2f), beta = gate.float_or("beta", 0.5f);
    const bool fits = is_close(spelling, Polynomial{alpha * offset + beta, alpha * slope}, {0.5, 1. / 6});
    return fits ? std::optional(Activation{"HardSwish", 1}) : std::nullopt;
  }
  const auto clamp = gate.is("Clip") ? spelling.clamp_of(gate) : std::nullopt;
  const bool fits = clamp && clamp->low == 0 && clamp->high > 0 && std::isfinite(clamp->high) &&
                    is_close(spelling, inside, {clamp->high / 2, clamp->high / 6});
  return fits ? std::optional(Activation{"HardSwish", clamp->high}) : std::nullopt;
}

std::optional<Activation> activation_of(Spelling& spelling, const Value* gate, const Value* x) {
  const Line line = spelling.line(gate);
  const Node* curve = absorb_any(spelling.rewriter, line.data, "Clip Erf HardSigmoid Sigmoid Tanh");
  if (!curve || (line.offset != 0 && line.offset != line.slope)) return std::nullopt;
  auto found = line.offset == 0 ? activation_of(spelling, *curve, x) : gelu(spelling, *curve, x);
  if (found) found->factor *= line.slope;
  return found;
}

// An optimizer may have moved the last scale of an idiom into the layer that follows, where it can go again.
bool has_lost_its_scale(const Node& root, const Product& product) {
  const Node* reader = sole_reader(*root.output());
  return product.factor == 1 && reader && lists("Conv ConvTranspose Gemm MatMul", reader->op_type);
}

}  // namespace

const Value* fuse_activation(Rewriter& rewriter, const Node& node) {
  Spelling spelling(rewriter, node);
  const ElemType type = rewriter.elem(node.output());
  const Product product = is_float(type) ? spelling.product_of(node) : Product{};
  for (size_t side = 0; side < 2 && product.parts.size() == 2; ++side) {
    const Value *x = product.parts[side], *gate = product.parts[1 - side];
    const auto found = activation_of(spelling, gate, x);
    if (!found || !spelling.adds_no_axis(x)) continue;
    const double factor = product.factor * found->factor;
    const bool is_whole = spelling.is_close(factor, 1);
    if (!is_whole && !has_lost_its_scale(node, product)) continue;
    const Value* result = nullptr;
    if (rewriter.can_fuse_into(found->op_type, type)) {
      result = rewriter.emit(found->op_type, {x}, found->attributes);
    } else if (found->op_type == "HardSwish" && found->factor != 1 && rewriter.can_fuse_into("HardSigmoid", type)) {
      result = rewriter.emit("Mul", {x, rewriter.emit("HardSigmoid", {x}, hard_sigmoid(1. / 6, 0.5))});
    }
    return is_whole || !result ? result : rewriter.emit("Mul", {result, emit_number(rewriter, type, factor)});
  }
  return nullptr;
}

// Clip(a x + b, 0, k) / k. Where a layer has taken over a and b, the Clip and the division are all that is left.
const Value* fuse_hard_sigmoid(Rewriter& rewriter, const Node& node) {
  Spelling spelling(rewriter, node);
  const ElemType type = rewriter.elem(node.output());
  const auto scale = node.is("Clip") ? Line{node.output()} : spelling.step_of(node);
  const Node* clip = node.is("Clip") ? &node : scale ? rewriter.absorb(scale->data, "Clip") : nullptr;
  const auto clamp = clip && is_float(type) ? spelling.clamp_of(*clip) : std::nullopt;
  if (!clamp || clamp->low != 0 || clamp->high <= 0 || !spelling.is_close(clamp->high * scale->slope, 1))
    return nullptr;
  const Line line = spelling.line(clamp->data);
  const bool is_only_a_clip = clip == &node && line.data == clamp->data;
  if (is_only_a_clip || !spelling.adds_no_axis(line.data) || !rewriter.can_fuse_into("HardSigmoid", type))
    return nullptr;
  return rewriter.emit("HardSigmoid", {line.data}, hard_sigmoid(line.slope / clamp->high, line.offset / clamp->high));
}

}  // namespace ofn
