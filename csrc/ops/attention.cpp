// The shapes of attention and of its relatives that carry state.
#include "ops/registry.h"

namespace ofn {
namespace {

// [batch, heads, sequence, head size], also for an input whose heads are packed into its last axis.
Shape by_heads(const Op& op, size_t input, int64_t heads) {
  if (op.shape()->size() == 4) return op.shape_of_rank(input, 4);
  const Shape packed = op.shape_of_rank(input, 3);
  return {packed[0], heads, packed[1], floor_div(packed[2], heads)};
}

void infer_attention(Op& op) {
  op.keep_elem();
  op.set(2, op.elem(2));
  if (!op.shape()) return;
  const int64_t kv_heads = op.node.int_or("kv_num_heads", 0);
  const Shape q = by_heads(op, 0, op.node.int_or("q_num_heads", 0)), k = by_heads(op, 1, kv_heads),
              v = by_heads(op, 2, kv_heads);
  const Dim total = op.has(4) ? op.shape_of_rank(4, 4)[2] + k[2] : k[2];
  op.set(0, op.elem(), op.shape()->size() == 4 ? Shape{q[0], q[1], q[2], v[3]} : Shape{q[0], q[2], q[1] * v[3]});
  op.set(1, op.elem(), Shape{k[0], k[1], total, k[3]});
  op.set(2, op.elem(2), Shape{v[0], v[1], total, v[3]});
  op.set(3, op.elem(), Shape{q[0], q[1], q[2], total});
}

void infer_linear_attention(Op& op) {
  const Shape q = op.shape_of_rank(0, 3);
  const int64_t q_heads = op.node.int_or("q_num_heads", 0), stated = op.node.int_or("v_num_heads", 0);
  const int64_t v_heads = stated > 0 ? stated : op.node.int_or("kv_num_heads", 0);
  const Dim key_size = floor_div(q[2], q_heads), value_size = floor_div(op.shape_of_rank(2, 3)[2], v_heads);
  const ElemType state = op.elem(op.has(3) ? 3 : 0);
  op.set(0, op.elem(), Shape{q[0], q[1], value_size * (stated > 0 ? stated : q_heads)});
  op.set(1, state, Shape{q[0], v_heads, key_size, value_size});
  op.set(2, state, Shape{q[0], q[1], v_heads, key_size, value_size});
}

void infer_causal_conv(Op& op) {
  const Shape x = op.shape_of_rank(0, 3);
  op.set(0, op.elem(), x);
  op.set(1, op.elem(), Shape{x[0], x[1], (op.shape_of_rank(1, 3)[2] - 1) * op.node.int_or("dilation", 1)});
}

}  // namespace

void add_attention_ops(OpRules& rules) {
  rules.push_back({"Attention",
                   23,
                   "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
                   "softcap softmax_precision",
                   infer_attention,
                   {},
                   kReference});
  rules.push_back({"LinearAttention",
                   27,
                   "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
                   infer_linear_attention,
                   {},
                   kReference});
  rules.push_back({"CausalConvWithState", 27, "activation dilation", infer_causal_conv, {}, kReference});
  rules.push_back({"RotaryEmbedding", 23, "interleaved num_heads rotary_embedding_dim", same_as_input, {}, kReference});
}

}  // namespace ofn
