// The newer activations, as exporters spell them at older opsets. Runtimes and converters know those spellings.
#include "passes/lower/activations.h"

#include <cmath>
#include <numbers>

namespace ofn {

Formula emit_gelu(Formula x, bool by_tanh) {
  if (x.rewriter().may_use("Gelu", x.type()))
    return by_tanh ? x.apply("Gelu", {Attribute::of_string("approximate", "tanh")}) : x.apply("Gelu");
  const Formula half = x * 0.5;
  if (!by_tanh) return half * ((x / std::numbers::sqrt2).apply("Erf") + 1);
  const Formula cubic = x + x * (x * x) * 0.044715;
  return half * ((cubic * std::sqrt(2 / std::numbers::pi)).apply("Tanh") + 1);
}

Formula emit_hard_swish(Formula x) {
  if (x.rewriter().may_use("HardSwish", x.type())) return x.apply("HardSwish");
  return x * x.apply("HardSigmoid", {Attribute::of_float("alpha", 1.0f / 6), Attribute::of_float("beta", 0.5f)});
}

Formula emit_swish(Formula x, float alpha) { return x * (alpha == 1 ? x : x * alpha).apply("Sigmoid"); }

const Value* clip_for_hard_sigmoid(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  if (!is_known(x.type())) return rewriter.replace_outputs(rewriter.emit_definition());
  const Formula line = x * node.float_or("alpha", 0.2f) + node.float_or("beta", 0.5f);
  if (rewriter.opset() < 11) return line.apply("Clip", {Attribute::of_float("min", 0), Attribute::of_float("max", 1)});
  return rewriter.emit("Clip", {line, x.number(0), x.number(1)});
}

// Gelu, HardSwish, Mish and Swish.
const Value* spell_out_activation(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  if (!is_known(x.type()) && !node.is("Mish")) return rewriter.replace_outputs(rewriter.emit_definition());
  if (node.is("Gelu")) return emit_gelu(x, node.string_or("approximate", "none") == "tanh");
  if (node.is("Mish")) return x * x.apply("Softplus").apply("Tanh");
  return node.is("Swish") ? emit_swish(x, node.float_or("alpha", 1)) : emit_hard_swish(x);
}

}  // namespace ofn
