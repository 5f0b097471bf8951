// Conv, AveragePool and the products take over a neighbour's work through their attributes and inputs, which saves a
// node each time.
#include "ops/pad.h"
#include "ops/window.h"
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

// Converters take only even padding, and runtimes none that fills a window or that surrounds nothing. They also differ
// on what they count in a window that overhangs the padded input.
bool can_count_padding(const Node& pool, const Shape& input, const Ints& pads) {
  const Ints own = pool.ints_or("pads"), kernel = pool.ints_or("kernel_shape");
  const bool counts_its_own = pool.int_or("count_include_pad", 0) != 0 || std::ranges::count(own, 0) == std::ssize(own);
  if (!counts_its_own || pool.int_or("ceil_mode", 0) != 0 || 2 * kernel.size() != pads.size()) return false;
  Window window(pool, kernel.size());
  window.pads = pads;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t amount = pads[axis];
    if (amount != pads[kernel.size() + axis] || amount >= kernel[axis]) return false;
    if (2 * amount >= kernel[axis] && !prove_less(0, input[axis + 2])) return false;
    const bool may_overhang = !prove_at_most(0, window.room(axis, input[axis + 2], kernel[axis]));
    if (may_overhang && window.strides[axis] > 1) return false;
  }
  return true;
}

}  // namespace

const Value* pad_into_window(Rewriter& rewriter, const Node& node) {
  const Node* pad = rewriter.peek(node.input(0), "Pad");
  const std::string_view padding = node.string_or("auto_pad", "NOTSET");
  if (!pad || !rewriter.shape(pad->input(0)) || (padding != "NOTSET" && padding != "VALID")) return nullptr;
  if (pad->string_or("mode", "constant") != "constant" || pad->float_or("value", 0) != 0) return nullptr;
  const auto amounts = static_shape(pad_amounts(rewriter.op(*pad)));
  if (!amounts || (pad->input(2) && !is_filled_with(rewriter, pad->input(2), 0))) return nullptr;

  const size_t rank = amounts->size() / 2;
  if (rank < 3) return nullptr;
  Ints pads = node.ints_or("pads", Ints(2 * (rank - 2), 0));
  for (size_t index = 0; index < amounts->size(); ++index) {
    const int64_t amount = (*amounts)[index];
    if (amount < 0 || amount > INT32_MAX || (index % rank < 2 && amount != 0)) return nullptr;
    if (index % rank < 2) continue;
    int64_t& own = pads[index / rank * (rank - 2) + index % rank - 2];
    if (own < 0) return nullptr;
    own = capped_add(own, amount);
  }
  Attributes attributes = with(without(node.attributes, "auto_pad"), Attribute::of_ints("pads", pads));
  if (node.is("AveragePool")) {
    if (!can_count_padding(node, *rewriter.shape(pad->input(0)), pads)) return nullptr;
    attributes = with(std::move(attributes), Attribute::of_int("count_include_pad", 1));
  }
  std::vector<const Value*> inputs = node.inputs;
  inputs[0] = pad->input(0);
  return rewriter.emit(node.op_type, std::move(inputs), std::move(attributes));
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

// MatMul takes any number of leading axes, so they need not be merged for it.
const Value* multiply_without_reshapes(Rewriter& rewriter, const Node& node) {
  enum { kData, kRows, kWeight, kProduct };
  static const Pattern kProductOfRows =
      Pattern("MatMul", {Pattern("Reshape Flatten", {any(kData)}).as(kRows).shared(), any(kWeight)}).as(kProduct);
  static const Pattern kFormula("Reshape", {kProductOfRows});
  const auto found = match(rewriter, node, kFormula, [&](const Match& m) {
    const Shape *data = rewriter.shape(m[kData]), *rows = rewriter.shape(m[kRows]),
                *weight = rewriter.shape(m[kWeight]);
    if (!data || !rows || !weight || data->empty() || rows->empty() || weight->size() != 2) return false;
    return data->back() == rows->back() &&
           rewriter.facts(node.output()).type.shape == joined(part(*data, 0, data->size() - 1), {weight->back()});
  });
  return found ? rewriter.emit_successor(found->node(kProduct), {(*found)[kData], (*found)[kWeight]}, {}) : nullptr;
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
