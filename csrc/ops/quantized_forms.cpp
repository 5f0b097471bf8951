#include "ops/quantized_forms.h"

#include "ops/layout.h"
#include "ops/registry.h"

namespace ofn {
namespace {

std::optional<Shape> in_order(const std::optional<Shape>& shape, Ints (*order_for)(size_t)) {
  if (!shape) return shape;
  Shape moved;
  for (const int64_t axis : order_for(shape->size())) moved.push_back((*shape)[axis]);
  return moved;
}

void infer_quantized(Op& op) {
  const QuantizedForm form = quantized_form(op.node);
  decline_unless(!form.operands.empty(), "an input is missing");
  const bool is_channels_last = op.node.int_or("channels_last", 0) != 0;
  std::vector<Type> types;
  if (form.condition) types.push_back(op.in(*form.condition).type);
  for (const size_t input : form.operands) types.push_back(op.in(input).type);
  if (is_channels_last) types[0].shape = in_order(types[0].shape, to_channels_first);

  const size_t zero = form.result_scale + 1;
  const ElemType elem = !op.has(form.result_scale) ? ElemType::kFloat : op.elem(op.has(zero) ? zero : form.operands[0]);
  op.set(0, elem);
  const std::optional<Shape> shape = shape_as_if(form.plain, op, types);
  op.set(0, elem, is_channels_last ? in_order(shape, to_channels_last) : shape);
}

}  // namespace

QuantizedForm quantized_form(const Node& node) {
  if (node.op_type == "QGemm") return {"Gemm", {0, 3}, 7, 6};
  const std::string_view plain = node.op_type.substr(std::string_view("QLinear").size());
  if (plain == "Conv") return {plain, {0, 3}, 6, 8};
  if (plain == "Where") return {plain, {1, 4}, 7, {}, 0};
  if (lists("Add MatMul Mul", plain)) return {plain, {0, 3}, 6};
  if (plain != "Concat") return {plain, {0}, 3};
  QuantizedForm form{plain, {}, 0};
  for (size_t input = 2; input < node.inputs.size(); input += 3) form.operands.push_back(input);
  return form;
}

void add_quantized_form_ops(OpRules& rules) {
  for (const std::string_view name :
       {"QGemm", "QLinearAdd", "QLinearAveragePool", "QLinearConcat", "QLinearConv", "QLinearGlobalAveragePool",
        "QLinearLeakyRelu", "QLinearMul", "QLinearSigmoid", "QLinearSoftmax", "QLinearWhere"}) {
    rules.push_back({name, 1, "*", infer_quantized, {}, 0, {}, kOnnxRuntimeDomain});
  }
}

}  // namespace ofn
