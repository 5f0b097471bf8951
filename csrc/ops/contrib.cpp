// The shapes of ONNX Runtime's own operators that transformer exports hold. An output that a rule does not set, such
// as a cache of keys, is treated like that of an unknown operator.
#include "ops/matmul.h"
#include "ops/registry.h"

namespace ofn {
namespace {

void set_last_axis(Op& op, Dim size) {
  std::optional<Shape> shape = op.in(0).type.shape;
  if (shape && !shape->empty()) shape->back() = size;
  op.set(0, op.elem(), std::move(shape));
}

void infer_skip_normalization(Op& op) {
  op.set_like(0, 0);
  op.set_like(3, 0);
}

void infer_embed_layer_normalization(Op& op) {
  const Shape ids = op.shape_of_rank(0, 2), embedded{ids[0], ids[1], op.shape_of_rank(2, 2)[1]};
  op.set(0, op.elem(2), embedded);
  op.set(1, ElemType::kInt32, Shape{ids[0]});
  op.set(2, op.elem(2), embedded);
}

void infer_packed_attention(Op& op) {
  const Ints sizes = op.node.ints_or("qkv_hidden_sizes");
  set_last_axis(op, sizes.size() == 3 ? Dim(sizes[2]) : floor_div(op.shape_of_rank(1, 2)[1], 3));
}

void infer_multi_head_attention(Op& op) {
  const Shape *query = op.shape(), *value = op.has(2) ? op.shape(2) : nullptr;
  if (!query || query->size() < 3) return op.set(0, op.elem(), Shape(3));
  const Dim hidden = !value               ? Dim()
                     : value->size() == 3 ? (*value)[2]
                     : value->size() == 4 ? (*value)[1] * (*value)[3]
                                          : Dim();
  op.set(0, op.elem(), Shape{(*query)[0], (*query)[1], hidden});
}

void infer_group_query_attention(Op& op) {
  const int64_t heads = op.node.int_or("num_heads", 0), key_heads = op.node.int_or("kv_num_heads", 0);
  const Shape queries = op.shape_of_rank(0, 3);
  const bool is_packed = !op.has(1);
  const Dim head_size = exact_div(queries[2], is_packed ? Dim(heads) + Dim(key_heads) * 2 : heads);
  set_last_axis(op, is_packed ? head_size * heads : queries[2]);
  for (const size_t cache : {3, 4}) {
    // A quantized cache may hold two numbers in an element.
    if (!op.has(cache) || op.elem(cache) != op.elem()) continue;
    const Shape past = op.shape_of_rank(cache, 4);
    op.demand_equal(past[0], queries[0]);
    op.demand_equal(past[1], key_heads);
    op.demand_equal(past[3], head_size);
  }
}

void infer_fused_matmul(Op& op) {
  op.keep_elem();
  if (!op.shape(0) || !op.shape(1) || op.node.int_or("transBatchA", 0) != 0 || op.node.int_or("transBatchB", 0) != 0)
    return;
  const auto operand = [&](size_t input, std::string_view flag) {
    Shape shape = *op.shape(input);
    if (shape.size() >= 2 && op.node.int_or(flag, 0) != 0) std::swap(shape[shape.size() - 2], shape.back());
    return shape;
  };
  const Shape a = operand(0, "transA"), b = operand(1, "transB");
  op.set(0, op.elem(), matmul_shape(&a, &b));
}

}  // namespace

void add_contrib_ops(OpRules& rules) {
  const auto add = [&](std::string_view name, Rule infer) {
    rules.push_back({name, 1, "*", std::move(infer), {}, 0, {}, "com.microsoft"});
  };
  for (const std::string_view name : {"Gelu", "FastGelu", "BiasGelu", "QuickGelu", "RotaryEmbedding"}) {
    add(name, same_as_input);
  }
  add("SkipLayerNormalization", infer_skip_normalization);
  add("SkipSimplifiedLayerNormalization", infer_skip_normalization);
  add("EmbedLayerNormalization", infer_embed_layer_normalization);
  add("Attention", infer_packed_attention);
  add("MultiHeadAttention", infer_multi_head_attention);
  add("GroupQueryAttention", infer_group_query_attention);
  add("FusedMatMul", infer_fused_matmul);
  add("MatMulNBits", [](Op& op) { set_last_axis(op, op.node.int_or("N", -1)); });
  add("DynamicQuantizeMatMul", [](Op& op) { op.set(0, op.elem(), matmul_shape(op.shape(0), op.shape(1))); });
  add("MatMulIntegerToFloat", [](Op& op) { op.set(0, op.elem(2), matmul_shape(op.shape(0), op.shape(1))); });
  // ONNX Runtime defines this one in the default domain.
  rules.push_back({"SimplifiedLayerNormalization", 1, "*", [](Op& op) { op.set(0, op.elem(1), op.in(0).type.shape); }});
}

}  // namespace ofn
