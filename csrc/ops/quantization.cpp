// The shapes of operators on quantized and packed numbers.
#include "ops/matmul.h"
#include "ops/registry.h"

namespace ofn {
namespace {

ElemType output_dtype_or(const Op& op, ElemType fallback) {
  const int64_t stated = op.node.int_or("output_dtype", 0);
  return stated != 0 ? ElemType(stated) : fallback;
}

void infer_quantize(Op& op) {
  op.set(0, op.has(2) ? op.elem(2) : output_dtype_or(op, ElemType::kUint8), op.in(0).type.shape);
}
void infer_dequantize(Op& op) { op.set(0, output_dtype_or(op, op.elem(1)), op.in(0).type.shape); }

void infer_dynamic_quantize(Op& op) {
  op.set(0, ElemType::kUint8, op.in(0).type.shape);
  op.set(1, ElemType::kFloat, Shape{});
  op.set(2, ElemType::kUint8, Shape{});
}

void infer_dequantize_packed(Op& op) {
  op.set(0, output_dtype_or(op, ElemType::kFloat), as_shape(op.node.ints_or("shape")));
}

void set_with_axis(Op& op, ElemType elem, const std::function<Dim(Dim)>& resize) {
  std::optional<Shape> shape = op.in(0).type.shape;
  if (shape) {
    Dim& size = (*shape)[checked_axis(op.node.int_or("axis", -1), shape->size())];
    size = resize(size);
  }
  op.set(0, elem, std::move(shape));
}

void infer_pack(Op& op) {
  const auto word = ElemType(op.node.int_or("output_type", int64_t(ElemType::kUint8)));
  set_with_axis(op, word, [&](Dim codes) {
    return op.node.find("bits") ? ceil_div(codes * op.node.int_or("bits", 0), info(word).bits) : Dim();
  });
}

void infer_unpack(Op& op) {
  set_with_axis(op, ElemType::kUint8, [&](Dim) { return op.element(1); });
}

}  // namespace

void add_quantization_ops(OpRules& rules) {
  for (const std::string_view domain : {std::string_view(), kOnnxRuntimeDomain}) {
    const int64_t since = domain.empty() ? 10 : 1;
    rules.push_back({"QuantizeLinear", since, "*", infer_quantize, {}, kQuantizes, {}, domain});
    rules.push_back({"DequantizeLinear", since, "*", infer_dequantize, {}, kQuantizes, {}, domain});
  }
  rules.push_back({"DynamicQuantizeLinear", 11, "", infer_dynamic_quantize});
  rules.push_back({"DequantizePacked", 29, "format output_dtype shape", infer_dequantize_packed, {}, kQuantizes});
  rules.push_back({"MatMulInteger",
                   10,
                   "",
                   [](Op& op) { op.set(0, ElemType::kInt32, matmul_shape(op.shape(0), op.shape(1))); },
                   {},
                   kReference});
  rules.push_back(
      {"QLinearMatMul", 10, "", [](Op& op) { op.set(0, op.elem(7), matmul_shape(op.shape(0), op.shape(3))); }});
  rules.push_back({"Pack", 29, "axis bits group_size output_type radix", infer_pack, {}, kReference});
  rules.push_back({"Unpack", 29, "axis bits group_size radix", infer_unpack, {}, kReference});
}

}  // namespace ofn
