// An operator between a Cast to float32 and one back to float16 takes float16 itself. That is one node fewer, or two.
#include "passes/fuse/spelling.h"

namespace ofn {
namespace {

// Null if the weights would lose digits.
const Value* in_float16(Rewriter& rewriter, const Value* weights) {
  if (const Value* narrow = before_widening(rewriter, weights); narrow != weights) return narrow;
  const TensorPtr tensor = rewriter.constant(weights);
  const auto is_exact = [](double number) { return rounded(ElemType::kFloat16, number) == number; };
  if (!tensor || !is_float(tensor->type()) || !tensor->all_of<double>(rewriter.runtime(), is_exact)) return nullptr;
  const TensorPtr halves = Tensor::of(ElemType::kFloat16, tensor->shape(), tensor->values<double>());
  rewriter.grow_file(halves->bytes() - (weights->uses == 1 && rewriter.stored(weights) ? tensor->bytes() : 0));
  return rewriter.emit_constant(halves, weights);
}

}  // namespace

// The norms keep their statistics in float32 whatever their input is.
const Value* casts_into_operator(Rewriter& rewriter, const Node& node) {
  constexpr std::string_view kOperators =
      "Gelu GroupNormalization HardSigmoid HardSwish LayerNormalization Mish RMSNormalization Swish";
  const bool narrows = rewriter.elem(node.output()) == ElemType::kFloat16;
  const Node* inner = narrows ? absorb_any(rewriter, node.input(0), kOperators) : nullptr;
  if (!inner || width(ElemType(inner->int_or("stash_type", 1))) < 4 ||
      before_widening(rewriter, inner->input(0)) == inner->input(0))
    return nullptr;
  std::vector<const Value*> inputs;
  for (const Value* input : inner->inputs) {
    inputs.push_back(in_float16(rewriter, input));
    if (!inputs.back()) return nullptr;
  }
  return rewriter.emit_successor(*inner, std::move(inputs), inner->attributes);
}

}  // namespace ofn
