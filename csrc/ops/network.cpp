// Normalisations, recurrent layers, losses and Dropout.
#include "ops/network.h"

#include "ops/layers.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void infer_dropout(Op& op) {
  op.set_like(0, 0);
  op.set(1, op.opset >= 10 ? ElemType::kBool : op.elem(), op.in(0).type.shape);
}

void evaluate_dropout(Op& op) {
  decline_unless(is_inference_dropout(op), "it is random");
  decline_unless(op.opset >= 12 || !op.node.output(1), "this opset does not define its mask");
  const Ints shape = op.out_shape();
  op.produce(op.constant());
  op.produce(expanded(op, Tensor::of(ElemType::kBool, {}, Ints{1}), shape), 1);
}

void infer_batch_normalization(Op& op) {
  op.set_like(0, 0);
  for (size_t output = 1; output < op.outputs.size(); ++output) op.set_like(output, 3);
  const Shape *x = op.shape(), *scale = op.shape(1);
  if (x && x->size() >= 2 && scale && scale->size() == 1) op.demand_equal((*x)[1], (*scale)[0]);
}

// Before opset 17 this is ONNX Runtime's own, whose result has the type of its scale.
void infer_layer_normalization(Op& op) {
  op.set(0, op.elem(op.opset < 17 ? 1 : 0), op.in(0).type.shape);
  std::optional<Shape> statistics = op.in(0).type.shape;
  if (statistics)
    std::fill(statistics->begin() + checked_axis(op.node.int_or("axis", -1), statistics->size()), statistics->end(), 1);
  for (const size_t output : {1, 2}) op.set(output, ElemType(op.node.int_or("stash_type", 1)), statistics);
}

void infer_rms_normalization(Op& op) { op.set(0, op.elem(1), op.in(0).type.shape); }

void infer_recurrent(Op& op) {
  const Shape x = op.shape_of_rank(0, 3);
  const Dim directions = op.node.string_or("direction", "forward") == "bidirectional" ? 2 : 1;
  const Dim hidden = op.node.find("hidden_size") ? Dim(op.node.int_or("hidden_size", 0)) : op.shape_of_rank(2, 3)[2];
  const bool batch_first = op.node.int_or("layout", 0) != 0;
  op.set(0, op.elem(), batch_first ? Shape{x[0], x[1], directions, hidden} : Shape{x[0], directions, x[1], hidden});
  for (const size_t output : {1, 2}) {
    op.set(output, op.elem(), batch_first ? Shape{x[0], directions, hidden} : Shape{directions, x[1], hidden});
  }
}

void infer_loss(Op& op) {
  op.set(0, op.elem(), op.node.string_or("reduction", "mean") == "none" ? op.in(1).type.shape : Shape{});
  op.set_like(1, 0);
}

}  // namespace

bool is_inference_dropout(const Op& op) { return !op.has(2) || op.integer(2) == 0; }

void add_network_ops(OpRules& rules) {
  rules.push_back({"Dropout", 7, "ratio seed", infer_dropout, evaluate_dropout});
  rules.push_back({"BatchNormalization", 7, "epsilon momentum spatial training_mode", infer_batch_normalization,
                   evaluate_batch_normalization});
  rules.push_back(
      {"LayerNormalization", 1, "axis epsilon stash_type", infer_layer_normalization, evaluate_layer_normalization});
  rules.push_back(
      {"RMSNormalization", 23, "axis epsilon stash_type", infer_rms_normalization, evaluate_rms_normalization});
  rules.push_back({"InstanceNormalization", 6, "epsilon", same_as_input, evaluate_instance_normalization});
  rules.push_back(
      {"GroupNormalization", 18, "epsilon num_groups stash_type", same_as_input, evaluate_group_normalization});
  rules.push_back({"MeanVarianceNormalization", 9, "axes epsilon", same_as_input, {}, kReference});
  rules.push_back({"LRN", 1, "alpha beta bias size", same_as_input, evaluate_lrn});
  for (const std::string_view name : {"RNN", "GRU", "LSTM"}) {
    rules.push_back({name,
                     7,
                     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout "
                     "linear_before_reset",
                     infer_recurrent,
                     {},
                     kReference});
  }
  for (const std::string_view name : {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}) {
    rules.push_back({name, 12, "ignore_index reduction", infer_loss, {}, kReference});
  }
}

}  // namespace ofn
