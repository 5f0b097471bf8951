// Conv and Gemm take over a neighbour's work through their attributes and inputs, which saves a node each time.
#include "ops/pad.h"
#include "passes/simplify/simplify.h"
#include "rewrite/matcher.h"

namespace ofn {
namespace {

// Gemm needs matrices. A MatMul on dequantized inputs is a pattern that runtimes match.
bool can_be_gemm(Rewriter& rewriter, const std::vector<const Value*>& operands) {
  if (operands.size() < 2) return false;
  return std::all_of(operands.begin(), operands.begin() + 2, [&](const Value* operand) {
    const Shape* shape = rewriter.shape(operand);
    const Node* source = operand->producer;
    return shape && shape->size() == 2 && !(source && source->rule && source->rule->has(kQuantizes));
  });
}

bool broadcasts_to(const Shape* bias, const Shape* result) {
  return bias && result && bias->size() <= result->size() &&
         std::equal(bias->rbegin(), bias->rend(), result->rbegin(),
                    [](Dim own, Dim wanted) { return own.is(1) || own == wanted; });
}

}  // namespace

const Value* pad_into_conv(Rewriter& rewriter, const Node& node) {
  const Node* pad = rewriter.peek(node.input(0), "Pad");
  const std::string_view padding = node.string_or("auto_pad", "NOTSET");
  if (!pad || !rewriter.shape(pad->input(0)) || (padding != "NOTSET" && padding != "VALID")) return nullptr;
  if (pad->string_or("mode", "constant") != "constant" || pad->float_or("value", 0) != 0) return nullptr;
  const auto amounts = static_shape(pad_amounts(rewriter.op(*pad)));
  if (!amounts || (pad->input(2) && !is_filled_with(rewriter, pad->input(2), 0))) return nullptr;

  const size_t rank = amounts->size() / 2;
  Ints pads = node.ints_or("pads", Ints(2 * (rank - 2), 0));
  for (size_t index = 0; index < amounts->size(); ++index) {
    const int64_t amount = (*amounts)[index];
    if (amount < 0 || amount > INT32_MAX || (index % rank < 2 && amount != 0)) return nullptr;
    if (index % rank < 2) continue;
    int64_t& own = pads[index / rank * (rank - 2) + index % rank - 2];
    if (own < 0) return nullptr;
    own = capped_add(own, amount);
  }
  std::vector<const Value*> inputs = node.inputs;
  inputs[0] = pad->input(0);
  return rewriter.emit("Conv", std::move(inputs),
                       with(without(node.attributes, "auto_pad"), Attribute::of_ints("pads", std::move(pads))));
}

const Value* transpose_into_gemm(Rewriter& rewriter, const Node& node) {
  if (!can_be_gemm(rewriter, node.inputs)) return nullptr;
  for (const size_t operand : {0, 1}) {
    const Node* transpose = rewriter.peek(node.input(operand), "Transpose");
    // A weight that folding will transpose is left to it.
    if (!transpose || rewriter.will_fold(*transpose) || transpose->ints_or("perm", {1, 0}) != Ints{1, 0}) continue;
    std::vector<const Value*> inputs = node.inputs;
    inputs[operand] = transpose->input(0);
    if (!can_be_gemm(rewriter, inputs)) continue;
    const std::string_view flag = operand == 0 ? "transA" : "transB";
    return rewriter.emit("Gemm", std::move(inputs),
                         with(node.attributes, Attribute::of_int(flag, node.int_or(flag, 0) == 0)));
  }
  return nullptr;
}

const Value* add_into_gemm(Rewriter& rewriter, const Node& node) {
  enum { kA, kB, kProduct, kBias };
  static const Pattern kFormula = Pattern("MatMul Gemm", {any(kA), any(kB)}).as(kProduct) + any(kBias);
  const auto found = match(rewriter, node, kFormula, [&](const Match& m) {
    return !m.node(kProduct).input(2) && can_be_gemm(rewriter, {m[kA], m[kB]}) &&
           broadcasts_to(rewriter.shape(m[kBias]), rewriter.shape(m[kProduct]));
  });
  if (!found) return nullptr;
  const Match& m = *found;
  return rewriter.emit("Gemm", {m[kA], m[kB], m[kBias]}, without(m.node(kProduct).attributes, "beta"));
}

}  // namespace ofn
