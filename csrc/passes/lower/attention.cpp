#include "passes/lower/attention.h"

#include <cmath>

#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

// The float next above the lowest of its type.
double above_lowest(ElemType type) {
  const FloatFormat format = float_format(type);
  return -format.largest + std::ldexp(1, format.top + 1 - format.precision);
}

// Each head of the keys or the values serves a run of the queries' heads.
Formula for_each_query_head(Formula shared, Formula queries) {
  if (shared.dim(1).is(1) || shared.dim(1) == queries.dim(1)) return shared;
  const Formula heads = queries.size(1);
  return shared.picked(1, heads.count_up() / (heads / shared.size(1)));
}

const Value* whole_bias(const Attending& form) {
  if (!form.is_visible) return form.bias;
  const Formula& like = form.queries;
  return like.with(form.is_visible).choose(form.bias ? form.bias : like.number(0), like.number(-INFINITY));
}

struct AttentionSteps {
  std::vector<const Value*> scores;  // as the modes of Attention's fourth output number them
  Formula result;
};

// A row whose bias is nowhere as high as `least_visible` gives zeros.
AttentionSteps spelled_attention(const Attending& form, std::optional<double> least_visible, ElemType softmax_type) {
  const Formula& q = form.queries;
  const Formula scale =
      form.scale ? q.number(*form.scale)
                 : (q.constant(ElemType::kFloat, {}, {1}) / q.size(3).as(ElemType::kFloat).apply("Sqrt")).as(q.type());
  const Formula scaled = q * scale;
  const Formula product = scaled.combine("MatMul", for_each_query_head(form.keys, q).transposed({0, 1, 3, 2}));
  const Formula capped = form.softcap > 0 ? (product / form.softcap).apply("Tanh") * form.softcap : product;
  const Value *bias = whole_bias(form), *row_counts = nullptr;
  const Formula biased = capped.plus_if_given(bias);
  if (least_visible) {
    const Formula is_hidden = q.with(bias).reduced("ReduceMax", {-1}).less(q.number(*least_visible));
    bias = is_hidden.choose(q.number(0), bias);
    row_counts = is_hidden.apply("Not").as(q.type());
  }
  const auto counted = [&](Formula rows) { return row_counts ? rows * row_counts : rows; };
  const Formula logits = (row_counts ? capped + bias : biased).as(softmax_type);
  const Formula weights = logits.apply("Softmax", {Attribute::of_int("axis", 3)}).as(q.type());
  const Formula result = weights.as(form.values.type()).combine("MatMul", for_each_query_head(form.values, q));
  return {{product, capped, biased, counted(weights)}, counted(result.as(q.type()))};
}

// From opset 24 on, the keys past the end of a mask are hidden.
Formula padded_to_keys(Formula bias, Formula keys) {
  if (bias.dim(-1) == keys.dim(2)) return bias;
  const Formula missing = (keys.size(2) - bias.size(-1)).unsqueezed({0});
  Rewriter& rewriter = bias.rewriter();
  const Value* pads = emit_concat(rewriter, {rewriter.emit_constant(Ints(2 * bias.rank() - 1, 0)), missing}, 0);
  return bias.with(rewriter.emit("Pad", {bias, pads, bias.number(-INFINITY)}));
}

// What the node hides by position: the future, what lies outside its window, and the padding of a cache. May be null.
const Value* visible_by_position(const Node& node, const Attending& form) {
  const Formula &q = form.queries, key = form.keys.positions(2);
  const Value* visible = nullptr;
  Formula query = q.positions(2).unsqueezed({1});
  if (node.input(4)) query = query + q.with(node.input(4)).size(2);
  if (node.input(6)) {
    const Formula filled = q.with(node.input(6)).followed_by_ones(3);
    visible = key.less(filled);
    if (!node.input(4)) query = query + (filled - q.size(2));
  }
  const int64_t behind = node.int_or("left_window_size", -1);
  const int64_t ahead = node.int_or("is_causal", 0) != 0 ? 0 : node.int_or("right_window_size", -1);
  const auto reach = [](int64_t window) { return double(std::min(window, limits::kLargestDim) + 1); };
  if (ahead >= 0) visible = and_also(visible, key.less(query + reach(ahead)));
  if (behind >= 0) visible = and_also(visible, key.greater(query - reach(behind)));
  return visible;
}

}  // namespace

Formula with_heads_apart(Formula packed, int64_t heads) {
  decline_unless(heads > 0, "it has no heads");
  const Dim size = floor_div(packed.dim(2), heads);
  return packed.reshaped({0, 0, heads, size.is_constant() && size.value() > 0 ? size.value() : -1})
      .transposed({0, 2, 1, 3});
}

Formula with_heads_packed(Formula apart) {
  const Dim size = apart.dim(1) * apart.dim(3);
  return apart.transposed({0, 2, 1, 3}).reshaped({0, 0, size.is_constant() && size.value() > 0 ? size.value() : -1});
}

Formula Attending::emit() const {
  Rewriter& rewriter = queries.rewriter();
  if (!rewriter.may_use("Attention", queries.type())) return spelled_attention(*this, {}, queries.type()).result;
  std::vector<const Value*> inputs{queries, keys, values};
  if (bias || is_visible) {
    Formula mask = queries.with(bias ? whole_bias(*this) : is_visible);
    // ONNX Runtime takes a row of the lowest number for one that is hidden, and broadcasts no mask along the queries.
    if (bias && bias_may_be_lowest) {
      const Formula is_lowest = mask.equal(mask.number(-float_format(mask.type()).largest));
      mask = is_lowest.choose(mask.number(above_lowest(mask.type())), mask);
    }
    if (mask.rank() < 2 || mask.dim(-2) != queries.dim(2))
      mask = mask.combine("Expand", emit_sizes(rewriter, {queries.dim(2), 1}, {queries}));
    inputs.push_back(mask);
  }
  Attributes attributes;
  if (scale) attributes.push_back(Attribute::of_float("scale", *scale));
  if (softcap > 0) attributes.push_back(Attribute::of_float("softcap", softcap));
  return queries.with(rewriter.emit("Attention", std::move(inputs), std::move(attributes)));
}

const Value* spell_out_attention(Rewriter& rewriter, const Node& node) {
  const Shape* given = rewriter.shape(node.input(0));
  const bool is_packed = given ? given->size() == 3 : node.find("q_num_heads") != nullptr;
  const auto operand = [&](size_t input, std::string_view heads, const Value* past) {
    const Formula own(rewriter, node.input(input));
    const Formula apart = is_packed ? with_heads_apart(own, node.int_or(heads, 0)) : own;
    return past ? own.with(emit_concat(rewriter, {past, apart}, 2)) : apart;
  };
  Attending form{operand(0, "q_num_heads", nullptr), operand(1, "kv_num_heads", node.input(4)),
                 operand(2, "kv_num_heads", node.input(5))};
  const ElemType type = form.queries.type();
  if (node.find("scale")) form.scale = node.float_or("scale", 0);
  form.softcap = node.float_or("softcap", 0);
  form.is_visible = visible_by_position(node, form);
  const int64_t opset = rewriter.op(node).opset;
  if (node.input(3)) {
    const Formula mask(rewriter, node.input(3));
    const Formula bias = mask.type() == ElemType::kBool
                             ? mask.choose(form.queries.number(0), form.queries.number(-INFINITY))
                             : mask.as(type);
    form.bias = opset >= 24 ? padded_to_keys(bias, form.keys) : bias;
  }
  // ONNX Runtime's own kernel, which it has up to opset 24, takes the lowest number for minus infinity.
  std::optional<double> least_visible;
  if (node.input(3) || node.input(6) || node.int_or("left_window_size", -1) >= 0)
    least_visible = opset <= 24 ? above_lowest(type) : -float_format(type).largest;

  const auto [scores, result] =
      spelled_attention(form, least_visible, ElemType(node.int_or("softmax_precision", int64_t(type))));
  const auto mode = size_t(node.int_or("qk_matmul_output_mode", 0));
  return rewriter.replace_outputs({is_packed ? with_heads_packed(result) : result, form.keys, form.values,
                                   mode < scores.size() ? scores[mode] : nullptr});
}

}  // namespace ofn
