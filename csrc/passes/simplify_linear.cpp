// Conv and Gemm take over a neighbour's work through their attributes and inputs, which saves a node each time.
#include "ops/pad.h"
#include "passes/simplify.h"

namespace ofn {
namespace {

// Gemm needs matrices, and in most runtimes floats. A MatMul on dequantized inputs is a pattern that runtimes match.
bool can_be_gemm(const Node& node) {
  if (node.inputs.size() < 2) return false;
  return std::all_of(node.inputs.begin(), node.inputs.begin() + 2, [](const Value* operand) {
    const ElemType elem = operand->facts.type.elem;
    const bool dequantized = operand->producer && operand->producer->rule && operand->producer->rule->has(kQuantizes);
    return shape_of(operand) && shape_of(operand)->size() == 2 && !dequantized &&
           (elem == ElemType::kFloat || elem == ElemType::kDouble || elem == ElemType::kFloat16);
  });
}

bool broadcasts_to(const Shape* bias, const Shape* result) {
  return bias && result && bias->size() <= result->size() &&
         std::equal(bias->rbegin(), bias->rend(), result->rbegin(),
                    [](Dim own, Dim wanted) { return own.is(1) || own == wanted; });
}

}  // namespace

Value* pad_into_conv(Driver& driver, Node& node) {
  const Node* pad = producer_of(node.input(0), "Pad");
  const std::string_view padding = node.string_or("auto_pad", "NOTSET");
  if (!pad || !shape_of(pad->input(0)) || (padding != "NOTSET" && padding != "VALID")) return nullptr;
  if (pad->string_or("mode", "constant") != "constant" || pad->float_or("value", 0) != 0) return nullptr;
  const auto amounts = static_shape(pad_amounts(driver.op(*pad)));
  if (!amounts || (pad->input(2) && !is_filled_with(driver.session.runtime, pad->input(2), 0))) return nullptr;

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
  Node conv = node;
  conv.inputs[0] = pad->input(0);
  conv.remove("auto_pad");
  conv.set(Attribute::of_ints("pads", std::move(pads)));
  return driver.emit("Conv", std::move(conv.inputs), std::move(conv.attributes));
}

Value* transpose_into_gemm(Driver& driver, Node& node) {
  if (!can_be_gemm(node) || (node.is("MatMul") && driver.opset() < 11)) return nullptr;
  for (const size_t operand : {0, 1}) {
    const Node* transpose = producer_of(node.input(operand), "Transpose");
    // A weight that folding will transpose is left to it.
    if (!transpose || transpose->will_fold() || transpose->ints_or("perm", {1, 0}) != Ints{1, 0}) continue;
    const std::string_view flag = operand == 0 ? "transA" : "transB";
    Node gemm = node;
    gemm.inputs[operand] = transpose->input(0);
    if (!can_be_gemm(gemm)) continue;
    gemm.set(Attribute::of_int(flag, node.int_or(flag, 0) == 0));
    return driver.emit("Gemm", std::move(gemm.inputs), std::move(gemm.attributes));
  }
  return nullptr;
}

Value* add_into_gemm(Driver& driver, Node& node) {
  for (const size_t side : {0, 1}) {
    Value *product = node.input(side), *bias = node.input(1 - side);
    const Node* matmul = producer_of(product, "MatMul") ? product->producer : producer_of(product, "Gemm");
    if (!matmul || matmul->input(2) || matmul->foldable || product->uses != 1 || !can_be_gemm(*matmul)) continue;
    if (!broadcasts_to(shape_of(bias), shape_of(product))) continue;
    Node gemm = *matmul;
    gemm.remove("beta");
    return driver.emit("Gemm", {matmul->input(0), matmul->input(1), bias}, std::move(gemm.attributes));
  }
  return nullptr;
}

}  // namespace ofn
