// The shapes of windows and Fourier transforms.
#include "ops/registry.h"

namespace ofn {
namespace {

ElemType output_datatype(const Op& op) {
  return ElemType(op.node.int_or("output_datatype", int64_t(ElemType::kFloat)));
}
Dim one_sided(Dim length) { return floor_div(length, 2) + 1; }

void infer_window(Op& op) { op.set(0, output_datatype(op), Shape{op.element(0)}); }

void infer_mel_weight_matrix(Op& op) { op.set(0, output_datatype(op), Shape{one_sided(op.element(1)), op.element(0)}); }

void infer_dft(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input || input->size() < 2) return;
  const auto named = op.opset < 20 ? op.node.int_or("axis", 1) : op.has(2) ? op.integer(2) : -2;
  if (!named) return op.set(0, op.elem(), Shape(input->size()));
  const bool inverse = op.node.int_or("inverse", 0) != 0, half = op.node.int_or("onesided", 0) != 0;
  Shape shape = *input;
  Dim& size = shape[checked_axis(*named, shape.size())];
  const Dim length = op.has(1) ? op.element(1) : inverse && half ? (size - 1) * 2 : size;
  size = half && !inverse ? one_sided(length) : length;
  shape.back() = inverse && half ? 1 : 2;
  op.set(0, op.elem(), std::move(shape));
}

void infer_stft(Op& op) {
  op.keep_elem();
  if (op.shape() && op.shape()->size() != 3) return;
  const Shape signal = op.shape_of_rank(0, 3);
  const Dim step = op.element(1), frame = op.has(3) ? op.element(3) : op.has(2) ? op.shape_of_rank(2, 1)[0] : Dim();
  const Dim frames = step.is_constant() ? floor_div(signal[1] - frame, step.value()) + 1 : Dim();
  op.set(0, op.elem(), Shape{signal[0], frames, op.node.int_or("onesided", 1) != 0 ? one_sided(frame) : frame, 2});
}

}  // namespace

void add_signal_ops(OpRules& rules) {
  for (const std::string_view name : {"BlackmanWindow", "HammingWindow", "HannWindow"}) {
    rules.push_back({name, 17, "alpha beta output_datatype periodic", infer_window, {}, kReference});
  }
  rules.push_back({"MelWeightMatrix", 17, "output_datatype", infer_mel_weight_matrix});
  rules.push_back({"DFT", 17, "axis inverse onesided", infer_dft, {}, kReference});
  rules.push_back({"STFT", 17, "onesided", infer_stft});
}

}  // namespace ofn
