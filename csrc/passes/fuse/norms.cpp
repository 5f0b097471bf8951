// A norm is fused in steps, each of which leaves fewer nodes: first its statistics, with a scale of ones, and then the
// scale, the bias and the Reshapes around it.
#include "passes/fuse/statistics.h"
#include "passes/simplify/simplify.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr std::string_view kNorms = "GroupNormalization LayerNormalization RMSNormalization";
constexpr int64_t kMostWeights = 1 << 20;

const Value* emit_weights(Rewriter& rewriter, ElemType type, Ints shape, const std::vector<double>& numbers) {
  const TensorPtr weights = Tensor::of(type, std::move(shape), numbers);
  rewriter.grow_file(weights->bytes());
  return rewriter.emit_constant(weights);
}

bool is_stored_as_all(Rewriter& rewriter, const Value* value, double number) {
  return rewriter.stored(value) && is_filled_with(rewriter, value, number);
}

bool has_no_bias(Rewriter& rewriter, const Node& norm) {
  return !norm.input(2) || is_stored_as_all(rewriter, norm.input(2), 0);
}

bool has_no_weights(Rewriter& rewriter, const Node& norm) {
  return is_stored_as_all(rewriter, norm.input(1), 1) && has_no_bias(rewriter, norm);
}

// The axes [first, last) of its input that a norm's weights run along.
std::pair<size_t, size_t> weighted_axes(const Node& norm, size_t rank) {
  if (norm.is("GroupNormalization")) return {1, 2};
  return {checked_axis(norm.int_or("axis", -1), rank), rank};
}

// Whether the Reshape gives its input the shape of `tensor`.
bool restores_shape_of(Rewriter& rewriter, const Node& reshape, const Value* tensor) {
  const Shape* shape = rewriter.shape(tensor);
  return shape &&
         (rewriter.facts(reshape.output()).type.shape == *shape || rewriter.facts(reshape.input(1)).elements == *shape);
}

// A norm over the last axis of [batch, groups, rest].
struct GroupStatistics {
  const Value* grouped;
  float epsilon;
  const Value *scale = nullptr, *bias = nullptr;  // for each group
};

std::optional<GroupStatistics> group_statistics(Rewriter& rewriter, const Value* value) {
  const Node* node = absorb_any(rewriter, value, "Div InstanceNormalization LayerNormalization Mul");
  if (!node || !rewriter.shape(value) || rewriter.shape(value)->size() != 3) return std::nullopt;
  if (node->is("InstanceNormalization"))
    return GroupStatistics{node->input(0), node->float_or("epsilon", 1e-5f), node->input(1), node->input(2)};
  if (node->is("LayerNormalization")) {
    if (weighted_axes(*node, 3).first != 2 || !has_no_weights(rewriter, *node)) return std::nullopt;
    return GroupStatistics{node->input(0), node->float_or("epsilon", 1e-5f)};
  }
  const auto found = normalization_in(rewriter, *node);
  if (!found || !found->is_centred || found->axis != 2 || !found->scales.empty()) return std::nullopt;
  return GroupStatistics{found->data, float(found->epsilon)};
}

const Value* for_each_channel(Rewriter& rewriter, const Value* by_group, double unstated, ElemType type,
                              int64_t channels) {
  decline_unless(!by_group || rewriter.constant(by_group), "its weights are not constant");
  const std::vector<double> numbers = by_group ? rewriter.constant(by_group)->values<double>() : std::vector{unstated};
  std::vector<double> repeated(channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    repeated[channel] = numbers[channel * numbers.size() / channels];
  return emit_weights(rewriter, type, {channels}, repeated);
}

// PyTorch's older exporter works out the deviation of float16 in double, and rounds the quotient to float16 again.
bool is_rounded_to_float16(Rewriter& rewriter, const Node& node, const Normalization& found) {
  const Node* reader = sole_reader(*node.output());
  return rewriter.elem(found.data) == ElemType::kFloat16 && found.scales.empty() && !found.bias && reader &&
         reader->is("Cast") && reader->int_or("to", 0) == int64_t(ElemType::kFloat16);
}

}  // namespace

const Value* fuse_norm(Rewriter& rewriter, const Node& node) {
  const auto found = normalization_in(rewriter, node);
  if (!found) return nullptr;
  const Shape& shape = *rewriter.shape(found->data);
  const auto sizes = static_shape(part(shape, found->axis, shape.size()));
  const int64_t count = sizes ? element_count(*sizes).value_or(0) : 0;
  const ElemType spelled = rewriter.elem(node.output());
  const bool is_narrowed = spelled == ElemType::kDouble && is_rounded_to_float16(rewriter, node, *found);
  const ElemType type = is_narrowed ? ElemType::kFloat16 : spelled;
  const std::string_view op_type = found->is_centred ? "LayerNormalization" : "RMSNormalization";
  if (count == 0 || count > kMostWeights || !rewriter.can_fuse_into(op_type, type)) return nullptr;
  const Value* ones = emit_weights(rewriter, type, *sizes, std::vector<double>(count, 1));
  const Value* result = rewriter.emit(
      op_type, {emit_as(rewriter, found->data, type), ones},
      {Attribute::of_int("axis", -std::ssize(*sizes)), Attribute::of_float("epsilon", float(found->epsilon))});
  for (const Value* scale : found->scales) result = rewriter.emit("Mul", {result, scale});
  return found->bias ? rewriter.emit("Add", {result, found->bias}) : emit_as(rewriter, result, spelled);
}

const Value* fuse_group_norm(Rewriter& rewriter, const Node& node) {
  const Node* narrowing = rewriter.absorb(node.input(0), "Cast");
  const auto found = group_statistics(rewriter, narrowing ? narrowing->input(0) : node.input(0));
  const Node* grouping = found ? rewriter.peek(before_widening(rewriter, found->grouped), "Reshape") : nullptr;
  const Shape* result = rewriter.shape(node.output());
  if (!grouping || !result || result->size() < 3) return nullptr;
  const Value* x = grouping->input(0);
  const ElemType type = rewriter.elem(node.output());
  const bool is_as_before = restores_shape_of(rewriter, node, x);
  const Shape shape = is_as_before ? *rewriter.shape(x) : *result, grouped = *rewriter.shape(grouping->output());
  if (shape[0] != grouped[0] || !shape[1].is_constant() || !grouped[1].is_constant()) return nullptr;
  const int64_t channels = shape[1].value(), groups = grouped[1].value();
  const bool keeps_precision = !narrowing || (type == ElemType::kFloat16 && rewriter.elem(x) == type && !found->scale);
  if (groups < 1 || channels < 1 || channels > kMostWeights || channels % groups != 0 || !keeps_precision)
    return nullptr;
  if (found->scale && !(rewriter.constant(found->scale) && rewriter.constant(found->scale)->count() == groups &&
                        rewriter.constant(found->bias) && rewriter.constant(found->bias)->count() == groups))
    return nullptr;
  if (!rewriter.can_fuse_into("GroupNormalization", type)) return nullptr;
  // ONNX Runtime takes the variance as mean(x x) - mean(x) mean(x). In float32 that is negative on a flat group.
  return rewriter.emit("GroupNormalization",
                       {emit_as(rewriter, is_as_before ? x : emit_reshape(rewriter, x, shape, {x}), type),
                        for_each_channel(rewriter, found->scale, 1, type, channels),
                        for_each_channel(rewriter, found->bias, 0, type, channels)},
                       {Attribute::of_float("epsilon", found->epsilon), Attribute::of_int("num_groups", groups),
                        Attribute::of_int("stash_type", int64_t(ElemType::kDouble))});
}

const Value* weights_into_norm(Rewriter& rewriter, const Node& node) {
  for (const size_t side : {0, 1}) {
    const Node* norm = absorb_any(rewriter, node.input(side), kNorms);
    const Value* weights = node.input(1 - side);
    const Shape *data = norm ? rewriter.shape(norm->output()) : nullptr,
                *given = data ? rewriter.shape(weights) : nullptr;
    if (!given || given->size() > data->size() || (norm->is("GroupNormalization") && rewriter.opset() < 21)) continue;
    const bool has_room = node.is("Mul") ? has_no_weights(rewriter, *norm)
                                         : !norm->is("RMSNormalization") && has_no_bias(rewriter, *norm);
    const auto [first, last] = weighted_axes(*norm, data->size());
    if (!has_room || last > data->size() || rewriter.elem(norm->input(0)) != rewriter.elem(weights)) continue;
    const Shape wanted = part(*data, first, last);
    if (joined(Shape(data->size() - given->size(), 1), *given) !=
        joined(joined(Shape(first, 1), wanted), Shape(data->size() - last, 1)))
      continue;
    std::vector<const Value*> inputs = norm->inputs;
    const size_t place = node.is("Mul") ? 1 : 2;
    if (const Value* old = norm->input(place); old && old->uses == 1)
      rewriter.grow_file(-rewriter.stored(old)->bytes());
    inputs.resize(std::max(inputs.size(), place + 1));
    inputs[place] = emit_reshape(rewriter, weights, wanted, {});
    return rewriter.emit_successor(*norm, std::move(inputs), norm->attributes);
  }
  return nullptr;
}

const Value* lift_norm_out_of_views(Rewriter& rewriter, const Node& node) {
  const Node* norm = absorb_any(rewriter, node.input(0), kNorms);
  const Node* view = norm ? peek_any(rewriter, norm->input(0), "Flatten Reshape") : nullptr;
  const Shape* viewed = view ? rewriter.shape(view->output()) : nullptr;
  if (!viewed || !restores_shape_of(rewriter, node, view->input(0))) return nullptr;
  std::vector<const Value*> inputs = norm->inputs;
  const Shape shape = *rewriter.shape(inputs[0] = view->input(0));
  if (norm->is("GroupNormalization")) {
    const bool keeps_channels = shape.size() >= 3 && viewed->size() >= 3 && part(shape, 0, 2) == part(*viewed, 0, 2);
    return keeps_channels ? rewriter.emit_successor(*norm, std::move(inputs), norm->attributes) : nullptr;
  }
  const Shape row = part(*viewed, weighted_axes(*norm, viewed->size()).first, viewed->size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Shape last = part(shape, axis, shape.size());
    if (!static_shape(last) || !is_never_empty(&last) || product(last) != product(row)) continue;
    for (size_t input = 1; input < inputs.size(); ++input) {
      if (rewriter.facts(inputs[input]).type.shape != row) return nullptr;
      inputs[input] = emit_reshape(rewriter, inputs[input], last, {});
    }
    return rewriter.emit_successor(*norm, std::move(inputs),
                                   with(norm->attributes, Attribute::of_int("axis", -std::ssize(last))));
  }
  return nullptr;
}

}  // namespace ofn
