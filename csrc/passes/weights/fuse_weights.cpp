// y = scale layer(x) + shift becomes one layer, with new weights and a new bias. That is one node fewer, or for a
// MatMul without a bias, an Add in the place of a BatchNormalization.
#include <cmath>

#include "ops/layout.h"
#include "passes/weights/channel_scale.h"
#include "rewrite/matcher.h"

namespace ofn {
namespace {

using PerChannel = std::vector<double>;

struct Layer {
  const Node* node;  // Conv, ConvTranspose, Gemm or MatMul
  TensorPtr weight;
  ChannelLayout layout;
  size_t rank;                // of its result; a lower bound where that is unknown
  size_t axes_after;          // in its result, after the channels
  const Node* add = nullptr;  // a MatMul's bias
  const Value* bias = nullptr;
  double bias_factor = 1;
};

struct Affine {
  PerChannel scale, shift;
};

std::optional<Layer> product_layer(Rewriter& rewriter, const Node& node) {
  const TensorPtr weight = rewriter.stored(node.input(1));
  if (!weight || !weight->has_value() || weight->count() == 0 || !is_float(weight->type()) || is_narrow(weight->type()))
    return std::nullopt;
  const Ints& shape = weight->shape();
  const Shape* result = rewriter.shape(node.output());
  if (node.is("Gemm") || node.is("MatMul")) {
    if (shape.size() != 2) return std::nullopt;
    return Layer{&node,
                 weight,
                 {Around(shape, node.int_or("transB", 0) != 0 ? 0 : 1)},
                 result ? result->size() : 1,
                 0,
                 nullptr,
                 node.input(2),
                 node.float_or("beta", 1)};
  }
  const int64_t groups = node.is("Conv") ? 1 : node.int_or("group", 1);
  if (shape.size() < 3 || groups < 1 || shape[0] % groups != 0) return std::nullopt;
  return Layer{&node,   weight,       {Around(shape, node.is("Conv") ? 0 : 1), groups}, shape.size(), shape.size() - 2,
               nullptr, node.input(2)};
}

// The layer that computes `value`, if nothing else reads what it computes.
std::optional<Layer> layer_behind(Rewriter& rewriter, const Value* value) {
  enum { kProduct, kBias };
  static const Pattern kLinear = Pattern("MatMul", {}).as(kProduct) + any(kBias);
  const Node* node = value && value->producer && lists("Conv ConvTranspose Gemm MatMul Add", value->producer->op_type)
                         ? rewriter.absorb(value, value->producer->op_type)
                         : nullptr;
  if (!node) return std::nullopt;
  if (!node->is("Add")) return product_layer(rewriter, *node);
  std::optional<Layer> layer;
  const auto found = match(rewriter, *node, kLinear, [&](const Match& m) {
    layer = product_layer(rewriter, m.node(kProduct));
    return layer.has_value();
  });
  if (!found) return std::nullopt;
  layer->add = node;
  layer->bias = (*found)[kBias];
  return layer;
}

// A constant that varies only along the channels, which lie `axes_after` from its end, and that adds no axis.
std::optional<PerChannel> per_channel(Rewriter& rewriter, const Value* value, const Layer& layer, size_t axes_after) {
  const TensorPtr tensor = value ? rewriter.constant(value) : nullptr;
  if (!tensor || !is_float(tensor->type()) || tensor->shape().size() > layer.rank) return std::nullopt;
  return by_channel(*tensor, layer.layout.channels(), axes_after);
}

std::optional<Affine> batch_normalization(Rewriter& rewriter, const Node& node, const Layer& layer) {
  const bool trains = node.outputs.size() > 1 || node.int_or("training_mode", 0) != 0;
  if (trains || !rewriter.shape(node.input(0)) || rewriter.shape(node.input(0))->size() != layer.axes_after + 2)
    return std::nullopt;
  const auto scale = per_channel(rewriter, node.input(1), layer, 0),
             shift = per_channel(rewriter, node.input(2), layer, 0);
  const auto mean = per_channel(rewriter, node.input(3), layer, 0),
             variance = per_channel(rewriter, node.input(4), layer, 0);
  if (!scale || !shift || !mean || !variance) return std::nullopt;
  Affine affine{*scale, *shift};
  const double epsilon = node.float_or("epsilon", 1e-5f);
  for (size_t channel = 0; channel < scale->size(); ++channel) {
    affine.scale[channel] /= std::sqrt((*variance)[channel] + epsilon);
    affine.shift[channel] -= (*mean)[channel] * affine.scale[channel];
  }
  return affine;
}

// `side` is the input that the layer feeds.
std::optional<Affine> affine_of(Rewriter& rewriter, const Node& node, size_t side, const Layer& layer) {
  if (node.is("BatchNormalization")) return side == 0 ? batch_normalization(rewriter, node, layer) : std::nullopt;
  auto operand = per_channel(rewriter, node.input(1 - side), layer, layer.axes_after);
  if (!operand || (node.is("Div") && side == 1)) return std::nullopt;
  for (double& value : *operand) value = node.is("Div") ? 1 / value : node.is("Sub") && side == 0 ? -value : value;
  if (node.is("Mul") || node.is("Div")) return Affine{*operand, PerChannel(operand->size(), 0)};
  return Affine{PerChannel(operand->size(), node.is("Sub") && side == 1 ? -1 : 1), *operand};
}

bool all_are(const PerChannel& values, double number) {
  return std::ranges::all_of(values, [=](double value) { return value == number; });
}

// The bytes saved by no longer reading `value` here.
int64_t freed_with(Rewriter& rewriter, const Value* value) {
  const TensorPtr tensor = value && value->uses == 1 && !value->keeps_name ? rewriter.stored(value) : nullptr;
  return tensor ? stored_size(*tensor) : 0;
}

const Value* fuse(Rewriter& rewriter, const Node& node, const Layer& layer, const Affine& affine) {
  const ElemType type = layer.weight->type();
  const bool scales = !all_are(affine.scale, 1), needs_bias = layer.bias || !all_are(affine.shift, 0);
  const bool is_matmul = layer.node->is("MatMul");
  if (is_matmul && !layer.add && needs_bias && !node.is("BatchNormalization")) return nullptr;

  auto bias = layer.bias ? per_channel(rewriter, layer.bias, layer, 0) : PerChannel(affine.scale.size(), 0);
  if (!bias) return nullptr;
  for (size_t channel = 0; channel < bias->size(); ++channel) {
    double& value = (*bias)[channel];
    const double old = value;
    value = (layer.bias_factor == 0 ? 0 : value * layer.bias_factor) * affine.scale[channel] + affine.shift[channel];
    if (!survives_in(type, value, old)) return nullptr;
  }

  int64_t growth = needs_bias ? std::ssize(*bias) * width(type) - freed_with(rewriter, layer.bias) : 0;
  if (scales) growth += layer.weight->bytes() - freed_with(rewriter, layer.node->input(1));
  for (const Value* input : node.inputs) growth -= freed_with(rewriter, input);
  rewriter.grow_file(growth);
  const TensorPtr weight =
      scales ? scaled_by_channel(layer.weight, layer.layout, affine.scale, rewriter.runtime()) : layer.weight;
  if (!weight) return nullptr;

  const Value* shift = node.input(node.is("BatchNormalization") ? 2 : rewriter.constant(node.input(1)) ? 1 : 0);
  const Value* new_bias =
      needs_bias ? rewriter.emit_constant(Tensor::of(type, {std::ssize(*bias)}, *bias), layer.bias ? layer.bias : shift)
                 : nullptr;
  std::vector inputs{layer.node->input(0),
                     scales ? rewriter.emit_constant(weight, layer.node->input(1)) : layer.node->input(1)};
  if (new_bias && !is_matmul) inputs.push_back(new_bias);
  const Value* result = is_matmul && !scales ? layer.node->output()
                                             : rewriter.emit_successor(*layer.node, std::move(inputs),
                                                                       without(layer.node->attributes, "beta"));
  if (!is_matmul || !new_bias) return result;
  return layer.add ? rewriter.emit_successor(*layer.add, {result, new_bias}, {})
                   : rewriter.emit("Add", {result, new_bias});
}

}  // namespace

const Value* fuse_weights(Rewriter& rewriter, const Node& node) {
  for (const size_t side : {0, 1}) {
    const auto layer =
        rewriter.constant(node.input(1 - side)) ? layer_behind(rewriter, node.input(side)) : std::nullopt;
    if (!layer) continue;
    rewriter.runtime().charge(layer->layout.channels() * int64_t{sizeof(double)} * 4);  // layers may share a weight
    if (const auto affine = affine_of(rewriter, node, side, *layer)) return fuse(rewriter, node, *layer, *affine);
  }
  return nullptr;
}

// Between two Transposes that cancel, a BatchNormalization becomes a Mul and an Add along whichever axis has the
// channels.
const Value* normalize_between_transposes(Rewriter& rewriter, const Node& node) {
  const Node* norm = rewriter.absorb(node.input(0), "BatchNormalization");
  const Node* first = norm ? rewriter.absorb(norm->input(0), "Transpose") : nullptr;
  const Shape* shape = first ? rewriter.shape(norm->output()) : nullptr;
  if (!shape || shape->size() < 2 || !(*shape)[1].is_constant()) return nullptr;
  const Ints order = permutation(*first, shape->size());
  const int64_t channels = (*shape)[1].value();
  if (permutation(node, order.size()) != inverse(order)) return nullptr;
  const auto affine =
      batch_normalization(rewriter, *norm, {norm, nullptr, {Around({channels}, 0)}, order.size(), order.size() - 2});
  if (!affine) return nullptr;
  const ElemType type = rewriter.elem(node.output());
  Ints column(order.size() - order[1], 1);
  column[0] = channels;
  const auto stored = [&](const PerChannel& numbers, const Value* source) {
    decline_unless(std::ranges::all_of(numbers, [&](double one) { return survives_in(type, one, 1); }),
                   "a weight would lose digits");
    return rewriter.emit_constant(Tensor::of(type, column, numbers), source);
  };
  const Value* scaled = rewriter.emit("Mul", {first->input(0), stored(affine->scale, norm->input(1))});
  return rewriter.emit("Add", {scaled, stored(affine->shift, norm->input(2))});
}

}  // namespace ofn
