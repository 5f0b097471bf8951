// The shapes of ONNX Runtime's own operators, but for those of quantized_forms.cpp. An output that a rule does not
// set is treated like that of an unknown operator.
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
  std::optional<Shape> statistics = op.in(0).type.shape;
  if (statistics && !statistics->empty()) statistics->back() = 1;
  for (const size_t output : {1, 2}) op.set(output, ElemType::kFloat, statistics);
}

void infer_simplified_normalization(Op& op) {
  op.set(0, op.elem(1), op.in(0).type.shape);
  op.set(1, ElemType(op.node.int_or("stash_type", 1)));
}

void infer_fused_layer(Op& op, std::string_view plain) {
  op.keep_elem();
  op.set(0, op.elem(), shape_as_if(plain, op, {op.in(0).type, op.in(1).type}));
}

void infer_gather_of_blocks(Op& op) {
  op.set(0, op.elem(2));
  if (!op.shape(0) || !op.shape(1)) return;
  Shape data = *op.shape();
  const size_t axis = checked_axis(op.node.int_or("gather_axis", 0), data.size());
  // A byte holds several numbers.
  if (op.elem() == ElemType::kUint8) data.back() = exact_div(data.back() * 8, op.node.int_or("bits", 4));
  op.set(0, op.elem(2), joined(joined(part(data, 0, axis), *op.shape(1)), part(data, axis + 1, data.size())));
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
  if (!op.has(4) || op.node.int_or("past_present_share_buffer", 0) != 0) return;
  Shape cache = op.shape_of_rank(4, 5);
  cache[3] = cache[3] + op.shape_of_rank(0, 3)[1];
  op.set(1, op.elem(), cache);
}

void infer_multi_head_attention(Op& op) {
  const Shape *query = op.shape(), *value = op.has(2) ? op.shape(2) : nullptr;
  if (!query || query->size() < 3) return op.set(0, op.elem(), Shape(3));
  const Dim hidden = !value               ? Dim()
                     : value->size() == 3 ? (*value)[2]
                     : value->size() == 4 ? (*value)[1] * (*value)[3]
                                          : Dim();
  op.set(0, op.elem(), Shape{(*query)[0], (*query)[1], hidden});
  if (!value || value->size() != 3 || op.has(8)) return;
  for (const size_t output : {1, 2}) {
    if (!op.has(5 + output)) continue;
    Shape cache = op.shape_of_rank(5 + output, 4);
    cache[2] = cache[2] + (*value)[1];
    op.set(output, op.elem(), cache);
  }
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
    // The cache grows, unless it has room already.
    const Dim length =
        op.node.int_or("sliding_window_cache", 0) == 0 && op.has(6) ? max(past[2], op.element(6)) : Dim();
    op.set(cache - 2, op.elem(), Shape{queries[0], key_heads, length, head_size});
  }
}

void infer_fused_matmul(Op& op) {
  op.keep_elem();
  if (!op.shape(0) || !op.shape(1)) return;
  const auto operand = [&](size_t input) {
    Shape shape;
    for (const int64_t axis : fused_matmul_order(op.node, input, op.shape(input)->size()))
      shape.push_back((*op.shape(input))[axis]);
    return shape;
  };
  const Shape a = operand(0), b = operand(1);
  op.set(0, op.elem(), matmul_shape(&a, &b));
}

}  // namespace

Ints fused_matmul_order(const Node& node, size_t input, size_t rank) {
  Ints order = all_axes(rank);
  if (rank < 2) return order;
  if (node.int_or(input == 0 ? "transBatchA" : "transBatchB", 0) != 0)
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (node.int_or(input == 0 ? "transA" : "transB", 0) != 0) std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

void add_contrib_ops(OpRules& rules) {
  const auto add = [&](std::string_view name, Rule infer) {
    rules.push_back({name, 1, "*", std::move(infer), {}, 0, {}, kOnnxRuntimeDomain});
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
  add("FusedConv", [](Op& op) { infer_fused_layer(op, "Conv"); });
  add("FusedGemm", [](Op& op) { infer_fused_layer(op, "Gemm"); });
  add("GatherBlockQuantized", infer_gather_of_blocks);
  add("MatMulNBits", [](Op& op) { set_last_axis(op, op.node.int_or("N", -1)); });
  add("DynamicQuantizeMatMul", [](Op& op) { op.set(0, op.elem(), matmul_shape(op.shape(0), op.shape(1))); });
  add("MatMulIntegerToFloat", [](Op& op) { op.set(0, op.elem(2), matmul_shape(op.shape(0), op.shape(1))); });
  // ONNX Runtime defines this one in the default domain.
  rules.push_back({"SimplifiedLayerNormalization", 1, "*", infer_simplified_normalization});
}

}  // namespace ofn
