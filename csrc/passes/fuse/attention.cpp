// Softmax(scale queries keys' + mask) values becomes an Attention, which leaves one Softmax fewer.
//
// ONNX Runtime runs no Attention on an empty batch or sequence, so the reasoning here may take them to be at least 1.
#include <cmath>

#include "passes/fuse/attention_mask.h"
#include "passes/fuse/attention_operands.h"
#include "passes/fuse/equal_sizes.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

const Ints kHeadsAfterPositions{0, 2, 1, 3};

bool puts_heads_after_positions(const Node* node) {
  return node && node->is("Transpose") && node->ints_or("perm") == kHeadsAfterPositions;
}

// The tensor whose product with constant weights the keys or the values are, or null.
const Value* projected_tensor(Rewriter& rewriter, const Value* value) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps && value->producer; ++step) {
    const Node& node = *value->producer;
    const bool is_weighted = lists("Add Gemm MatMul Mul", node.op_type) && node.input(0) && node.input(1);
    const size_t data = is_weighted && rewriter.constant(node.input(0)) ? 1 : 0;
    if (is_weighted && !rewriter.constant(node.input(1 - data))) break;
    if (is_weighted && (node.is("Gemm") || node.is("MatMul"))) return node.input(data);
    const bool moves = node.rule && (node.rule->has(kView) || lists("Gather Slice Split Transpose", node.op_type));
    if ((!is_weighted && !moves) || !node.input(data)) break;
    value = node.input(data);
  }
  return nullptr;
}

class Attention {
 public:
  Attention(Spelling& spelling, Weighting weighting, const Value* values)
      : spelling_(spelling),
        rewriter_(spelling.rewriter),
        weighting_(std::move(weighting)),
        rank_(rewriter_.shape(values)->size()),
        queries_(operand_behind(spelling, weighting_.product->input(0), false, true)),
        keys_(operand_behind(spelling, weighting_.product->input(1), true, true)),
        values_(operand_behind(spelling, values, false, false)) {
    const auto keys = ungrouped(spelling, keys_), grouped_values = keys ? ungrouped(spelling, values_) : std::nullopt;
    if (grouped_values && keys->repeats == grouped_values->repeats &&
        keys->full_shape[kHeads] == grouped_values->full_shape[kHeads]) {
      keys_ = *keys;
      values_ = *grouped_values;
    }
    for (Operand* cached : {&keys_, &values_}) refine_by_new_positions(rewriter_, *cached, queries_.shape);
    find_partners();
  }

  float scale() const { return float(weighting_.scale * queries_.scale * keys_.scale); }

  // With `heads_after_positions`, the result has its axes in that order.
  const Value* emit(bool heads_after_positions) {
    const bool is_packed =
        rank_ == 3 || (heads_after_positions && can_pack(queries_) && can_pack(keys_) && can_pack(values_));
    std::vector<const Value*> inputs;
    for (const Operand* operand : {&queries_, &keys_, &values_}) {
      const Value* input =
          is_packed ? emit_packed(*operand) : emit_transpose(rewriter_, operand->source, operand->order);
      inputs.push_back(emit_in_working_type(input));
      tensors_.push_back(inputs.back());
    }
    if (keys_may_hide_nan()) inputs[1] = emit_without_nan(inputs[1]);
    for (const Value* operand : weighting_.operands()) tensors_.push_back(operand);
    const Mask mask = emit_full_mask();
    for (size_t index = 0; const Operand* operand : {&queries_, &keys_, &values_}) {
      const Shape& shape = operand->shape;
      const Partners partners = partners_of(*operand);
      const Value*& input = inputs[index++];
      input = is_packed ? emit_broadcast(rewriter_, input, {shape[kBatch], shape[kPositions], 1},
                                         {partners[kBatch], partners[kPositions], {}}, tensors_)
                        : emit_broadcast(rewriter_, input, shape, partners, tensors_);
    }
    if (mask.bias) inputs.push_back(emit_in_working_type(mask.bias));

    const Value* result = rewriter_.emit("Attention", std::move(inputs), attributes(is_packed, mask));
    result = rewriter_.at_no_cost(true, [&] { return emit_as(rewriter_, result, rewriter_.elem(values_.source)); });
    if (rank_ == 3 || !heads_after_positions) return result;
    if (!is_packed) return emit_transpose(rewriter_, result, kHeadsAfterPositions);
    return emit_view(rewriter_, result,
                     {"Reshape", {0, 0, queries_.shape[kHeads].value(), values_.shape[kHeadSize].value()}});
  }

 private:
  // Before opset 25, ONNX Runtime keeps the scores of float16 in float16, where those of the spelling do not overflow.
  ElemType working_type() const { return rewriter_.opset() < 25 ? ElemType::kFloat : rewriter_.elem(values_.source); }

  const Value* emit_in_working_type(const Value* value) {
    return rewriter_.at_no_cost(true, [&] { return emit_as(rewriter_, value, working_type()); });
  }

  // A Where fills over the score of any key, and the operator adds its mask, which leaves a NaN. The unused part of a
  // cache may hold one. Not so keys made of the same tensor as the values, whose NaN the spelling passes on too.
  bool keys_may_hide_nan() {
    const auto fills = [](const auto& step) { return step.first->is("Where"); };
    if (std::ranges::none_of(weighting_.masking, fills)) return false;
    const Value* source = projected_tensor(rewriter_, keys_.source);
    return !source || source != projected_tensor(rewriter_, values_.source);
  }

  // Keys that are not finite, or so large that a mask would not swallow their scores, become 0.
  const Value* emit_without_nan(const Value* keys) {
    return rewriter_.at_no_cost(true, [&] {
      const Value* is_usable =
          rewriter_.emit("Less", {rewriter_.emit("Abs", {keys}), emit_number(rewriter_, working_type(), 0x1p60)});
      return rewriter_.emit("Where", {is_usable, keys, emit_number(rewriter_, working_type(), 0)});
    });
  }

  Shape in_four_axes(const Shape& shape) const {
    Shape all = of_rank(shape, rank_);
    if (rank_ == 3) all.insert(all.begin() + kHeads, 1);
    return all;
  }

  void find_partners() {
    for (const Operand* operand : {&queries_, &keys_, &values_}) {
      batches_.push_back(operand->full_shape[kBatch]);
      heads_.push_back(operand->full_shape[kHeads] * operand->repeats);
    }
    positions_ = {queries_.shape[kPositions]};
    for (const Value* operand : weighting_.operands()) {
      const Shape shape = in_four_axes(*rewriter_.shape(operand));
      batches_.push_back(shape[kBatch]);
      heads_.push_back(shape[kHeads]);
      positions_.push_back(shape[kPositions]);
    }
  }

  Partners partners_of(const Operand& operand) const {
    if (&operand == &queries_) return {batches_, heads_, positions_, {}};
    return {batches_,
            {keys_.full_shape[kHeads], values_.full_shape[kHeads]},
            {keys_.full_shape[kPositions], values_.full_shape[kPositions]},
            {operand.full_shape[kHeadSize]}};
  }

  bool can_pack(const Operand& operand) const {
    const Shape head{operand.shape[kHeads], operand.shape[kHeadSize]};
    const auto is_no_more = [&](Dim heads) { return broadcast(head[0], heads) == head[0]; };
    return operand.order == kHeadsAfterPositions && static_shape(head) && is_never_empty(&head) &&
           head[1] == operand.full_shape[kHeadSize] && std::ranges::all_of(partners_of(operand)[kHeads], is_no_more);
  }

  // As [batch, positions, heads times their size].
  const Value* emit_packed(const Operand& operand) {
    if (rank_ == 3) return emit_transpose(rewriter_, operand.source, operand.order);
    const Shape packed{operand.shape[kBatch], operand.shape[kPositions],
                       operand.shape[kHeads] * operand.shape[kHeadSize]};
    const Node* unpacking = rewriter_.peek(operand.source, "Reshape");
    if (unpacking && rewriter_.facts(unpacking->input(0)).type.shape == packed) return unpacking->input(0);
    return emit_reshape(rewriter_, operand.source, packed, {});
  }

  // ONNX Runtime broadcasts a mask over the batch and the heads alone.
  Mask emit_full_mask() {
    if (weighting_.masking.empty()) return {};
    return rewriter_.at_no_cost(is_shared(rewriter_, weighting_.operands().back()), [&] {
      const Shape key_counts = partners_of(keys_)[kPositions];
      Mask mask = emit_mask(spelling_, weighting_, queries_.shape[kPositions], values_.full_shape[kPositions]);
      if (!mask.bias) return mask;
      const Shape given = *rewriter_.shape(mask.bias);
      const Shape shape = given.size() <= 2 ? of_rank(given, 2) : in_four_axes(given);
      Partners partners(shape.size() - 2);
      partners.insert(partners.end(), {positions_, key_counts});
      mask.bias = emit_broadcast(rewriter_, emit_reshape(rewriter_, mask.bias, shape, {}), shape, partners, tensors_);
      return mask;
    });
  }

  Attributes attributes(bool is_packed, const Mask& mask) const {
    Attributes all;
    if (mask.is_causal) all.push_back(Attribute::of_int("is_causal", 1));
    if (is_packed) {
      all.push_back(Attribute::of_int("kv_num_heads", keys_.shape[kHeads].value()));
      all.push_back(Attribute::of_int("q_num_heads", queries_.shape[kHeads].value()));
    }
    all.push_back(Attribute::of_float("scale", scale()));
    if (weighting_.softmax_type == ElemType::kFloat && working_type() != ElemType::kFloat)
      all.push_back(Attribute::of_int("softmax_precision", int64_t(weighting_.softmax_type)));
    return all;
  }

  Spelling& spelling_;
  Rewriter& rewriter_;
  const Weighting weighting_;
  const size_t rank_;
  Operand queries_, keys_, values_;
  Shape batches_, heads_, positions_;  // all that the spelling broadcasts along those axes of the scores
  std::vector<const Value*> tensors_;  // to read sizes from
};

// Whether nothing that the walk has passed reads the value, which can then be defined later.
bool is_only_read_from(Rewriter& rewriter, const Value& value, const Node& node) {
  return value.all_uses([&](const Use& use) {
    if (!use.node) return value.is_output;
    return use.node == &node ? use.input() < 3 : use.node->graph == node.graph && !rewriter.has_passed(*use.node);
  });
}

}  // namespace

const Value* fuse_attention(Rewriter& rewriter, const Node& node) {
  // The operator can also do the Transpose that follows, so the rule waits for that.
  const bool ends_in_transpose = puts_heads_after_positions(&node);
  if (node.is("MatMul") ? puts_heads_after_positions(sole_reader(*node.output())) : !ends_in_transpose) return nullptr;
  const Node* product = ends_in_transpose ? rewriter.absorb(node.input(0), "MatMul") : &node;
  const Shape* shape = product ? rewriter.shape(product->output()) : nullptr;
  if (!shape || shape->size() < 3 || shape->size() > 4) return nullptr;
  const size_t rank = shape->size();
  Spelling spelling(rewriter, node);
  const auto weighting = weighting_behind(spelling, product->input(0));
  if (!weighting) return nullptr;
  for (const Value* operand : {weighting->product->input(0), weighting->product->input(1), product->input(1)}) {
    if (!rewriter.shape(operand) || rewriter.shape(operand)->size() != rank) return nullptr;
    if (is_surely_empty(rewriter.facts(operand).type)) return nullptr;
  }
  if (!std::ranges::all_of(weighting->operands(), [&](const Value* mask) { return rewriter.shape(mask); }))
    return nullptr;
  Attention attention(spelling, *weighting, product->input(1));
  const bool has_usable_scale = attention.scale() > 0 && std::isnormal(attention.scale());
  if (!has_usable_scale || !rewriter.can_fuse_into("Attention", rewriter.elem(node.output()))) return nullptr;
  return attention.emit(ends_in_transpose);
}

// The two Concats that append to a cache go into the operator.
const Value* cache_into_attention(Rewriter& rewriter, const Node& node) {
  if (node.inputs.size() < 3 || node.inputs.size() > 4 || node.outputs.size() > 1) return nullptr;
  const auto depends_on_positions = [](const Attribute& one) {
    return one.name.ends_with("window_size") || (one.name == "is_causal" && one.integer != 0);
  };
  const Node *keys = appending_to_cache(rewriter, node.input(1)), *values = appending_to_cache(rewriter, node.input(2));
  const Shape* queries = rewriter.shape(node.input(0));
  if (!keys || !values || keys == values || !queries || queries->size() != 4 ||
      std::ranges::any_of(node.attributes, depends_on_positions))
    return nullptr;
  for (const Node* concat : {keys, values}) {
    Shape past = *rewriter.shape(concat->input(0)), added = *rewriter.shape(concat->input(1));
    const Dim count = past[kPositions] = added[kPositions];
    const bool adds_some = count == (*queries)[kPositions] || prove_less(0, count);
    if (past != added || !adds_some || count != (*rewriter.shape(keys->input(1)))[kPositions]) return nullptr;
    if (node.input(0) == concat->output() || !is_only_read_from(rewriter, *concat->output(), node) ||
        !rewriter.take_over(*concat))
      return nullptr;
  }
  const auto results = rewriter.emit_node(
      {"Attention",
       {node.input(0), keys->input(1), values->input(1), node.input(3), keys->input(0), values->input(0)},
       node.attributes,
       3});
  rewriter.replace(keys->output(), results[1]);
  rewriter.replace(values->output(), results[2]);
  return results[0];
}

}  // namespace ofn
