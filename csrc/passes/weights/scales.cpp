// A constant scale moves into the next one, or into the weight of the layer that follows. That is one node fewer.
#include <cmath>

#include "loaders/idioms.h"
#include "passes/weights/channel_scale.h"
#include "rewrite/rewriter.h"

namespace ofn {
namespace {

// Larger factors are there to overflow or to flush a value on purpose.
constexpr double kLargestScale = 0x1p20;

struct Scale {
  const Value *data, *factor;
  bool divides;
};

std::optional<Scale> scale_of(Rewriter& rewriter, const Node& node) {
  if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
  const size_t side = node.is("Mul") && rewriter.constant(node.input(0)) ? 1 : 0;
  const Scale scale{node.input(side), node.input(1 - side), node.is("Div")};
  const TensorPtr& factor = rewriter.constant(scale.factor);
  if (!factor || !is_float(factor->type()) || is_narrow(factor->type()) || rewriter.constant(scale.data))
    return std::nullopt;
  return scale;
}

// The scale that computes `value`, if it can go.
std::optional<Scale> scale_behind(Rewriter& rewriter, const Value* value) {
  const bool may_be_one = value && value->producer && lists("Mul Div", value->producer->op_type);
  const auto scale = may_be_one && rewriter.absorb(value) ? scale_of(rewriter, *value->producer) : std::nullopt;
  return scale && !awaits_its_scale(*scale->data) ? scale : std::nullopt;
}

// k x + b is k (x + b / k), so a scale can pass a shift.
struct Shift {
  const Value *data, *amount;
};

std::optional<Shift> shift_behind(Rewriter& rewriter, const Value* value) {
  const Node* add = rewriter.absorb(value, "Add");
  if (!add || (rewriter.elem(value) != ElemType::kFloat && rewriter.elem(value) != ElemType::kDouble))
    return std::nullopt;
  const size_t side = rewriter.constant(add->input(0)) ? 1 : 0;
  const TensorPtr& amount = rewriter.constant(add->input(1 - side));
  return amount && amount->count() == 1 ? std::optional(Shift{add->input(side), add->input(1 - side)}) : std::nullopt;
}

bool is_at_most_moderate(Rewriter& rewriter, const Value* amount) {
  return std::fabs(rewriter.constant(amount)->values<double>()[0]) <= kLargestScale;
}

bool is_moderate(Rewriter& rewriter, const Value* factor) {
  return rewriter.constant(factor)->all_of<double>(rewriter.runtime(), [](double number) {
    return std::fabs(number) <= kLargestScale && std::fabs(number) >= 1 / kLargestScale;
  });
}

// Where the weight has the input's channels, and how many axes of the input follow those.
std::optional<std::pair<ChannelLayout, size_t>> input_channels(const Node& layer, const Ints& weight) {
  if (layer.is("MatMul") || layer.is("Gemm")) {
    if (weight.size() != 2 || layer.int_or("transA", 0) != 0) return std::nullopt;
    return std::pair(ChannelLayout{Around(weight, layer.int_or("transB", 0) != 0 ? 1 : 0)}, size_t{0});
  }
  const int64_t groups = layer.is("Conv") ? layer.int_or("group", 1) : 1;
  if (weight.size() < 3 || groups < 1 || weight[0] % groups != 0) return std::nullopt;
  return std::pair(ChannelLayout{Around(weight, layer.is("Conv") ? 1 : 0), groups}, weight.size() - 2);
}

}  // namespace

const Value* merge_scales(Rewriter& rewriter, const Node& node) {
  const auto outer = scale_of(rewriter, node), inner = outer ? scale_behind(rewriter, outer->data) : std::nullopt;
  // With few digits, the order of two scales shows in the result.
  if (!inner || float_format(rewriter.elem(inner->factor)).precision < 24) return nullptr;
  if (!is_moderate(rewriter, inner->factor) || !is_moderate(rewriter, outer->factor)) return nullptr;
  const Scale &first = inner->divides ? *outer : *inner, &second = inner->divides ? *inner : *outer;
  const Value* factor = rewriter.emit(first.divides == second.divides ? "Mul" : "Div", {first.factor, second.factor});
  const int64_t most = std::max(rewriter.constant(first.factor)->count(), rewriter.constant(second.factor)->count());
  if (!rewriter.constant(factor) || rewriter.constant(factor)->count() > most) return nullptr;
  return rewriter.emit(first.divides ? "Div" : "Mul", {inner->data, factor});
}

const Value* scale_into_weight(Rewriter& rewriter, const Node& node) {
  const auto shift = shift_behind(rewriter, node.input(0));
  const Value* scaled_input = shift ? shift->data : node.input(0);
  const auto scale = scale_behind(rewriter, scaled_input);
  const TensorPtr weight = scale ? rewriter.stored(node.input(1)) : nullptr;
  if (!weight || weight->count() == 0 || !is_float(weight->type()) || is_narrow(weight->type())) return nullptr;
  const auto found = input_channels(node, weight->shape());
  const TensorPtr factor = rewriter.constant(scale->factor);
  const bool broadcasts_nothing =
      factor->shape().empty() || (rewriter.shape(scale->data) &&
                                  rewriter.facts(scale->data).type.shape == rewriter.facts(scaled_input).type.shape);
  if (!found || !broadcasts_nothing) return nullptr;
  const auto& [layout, axes_after] = *found;
  auto factors = by_channel(*factor, layout.channels(), axes_after);
  if (!factors || !is_moderate(rewriter, scale->factor)) return nullptr;
  for (double& number : *factors) number = scale->divides ? 1 / number : number;

  const Value* old = node.input(1);
  rewriter.grow_file(old->uses == 1 && !old->keeps_name ? 0 : weight->bytes());
  const TensorPtr scaled = scaled_by_channel(weight, layout, std::move(*factors), rewriter.runtime());
  if (!scaled) return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  inputs[0] = scale->data;
  if (shift) {
    const Value* amount = rewriter.emit(scale->divides ? "Mul" : "Div", {shift->amount, scale->factor});
    if (!rewriter.constant(amount) || !is_at_most_moderate(rewriter, shift->amount)) return nullptr;
    inputs[0] = rewriter.emit_successor(*node.input(0)->producer, {scale->data, amount}, {});
  }
  inputs[1] = rewriter.emit_constant(scaled, old);
  return rewriter.emit(node.op_type, std::move(inputs), node.attributes);
}

}  // namespace ofn
