// Where an operator changed its form or its meaning, with the step upwards and the step downwards.
#include "ops/window.h"
#include "passes/opset/steps.h"

namespace ofn {
namespace {

constexpr std::string_view kLaterReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare";

void refuse_reductions(Restatement& step, std::string_view newer) {
  decline_unless(!lists(newer, step.string_or("reduction", "")), "the older opset lacks its reduction");
}

// ONNX Runtime's older kernel fails on it.
void refuse_negative_padding(Restatement& step) {
  const Ints kernel = step.node.ints_or("kernel_shape");
  const Window window(step.node, kernel.size());
  for (size_t axis = 0; window.is_same() && axis < kernel.size(); ++axis) {
    if (window.strides[axis] <= kernel[axis]) continue;
    const Dim size = step.operand(0).dim(int64_t(axis) + 2), stride = window.strides[axis];
    decline_unless(prove_at_most(size, (ceil_div(size, stride.value()) - 1) * stride + kernel[axis]),
                   "its automatic padding may be negative");
  }
}

}  // namespace

std::span<const OpsetChange> opset_changes() {
  using Step = Restatement&;
  static constexpr OpsetChange kChanges[] = {
      {9, "BatchNormalization", drop_spatial},
      {9, "Scan", [](Step) { throw Declined{"newer opsets scan no batches"}; }},
      {9, "Upsample", [](Step step) { step.set_input(1, step.take_as_value("scales", Attribute::Kind::kFloats)); }},
      {10, "Dropout", drop_mask},
      {10, "Slice", move_bounds_of_slice},
      {10, "TopK", move_k},
      {10, "Upsample", [](Step step) { step.form.op_type = "Resize"; }},
      {11, "Clip", move_limits},
      {11, "Pad", move_pads},
      {11, "Resize", state_old_resizing},
      {11, "Scatter", [](Step step) { step.form.op_type = "ScatterElements"; }},
      {12, "ArgMax ArgMin", nullptr, [](Step step) { step.drop("select_last_index", 0); }},
      {12, "Clip Max Min", nullptr, compare_for_integer_extremes},
      {12, "Constant", nullptr, state_constant_as_tensor},
      {12, "Dropout", drop_ratio, drop_inputs_of_dropout},
      {12, "GatherND", nullptr,
       [](Step step) {
         if (step.take_int("batch_dims", 0) != 0) step.lower_by(gather_for_tuples);
       }},
      {12, "Pow", nullptr, give_power_one_type},
      {12, "ReduceMax ReduceMin", nullptr, compute_small_numbers_in_int32},
      {13, "DequantizeLinear QuantizeLinear", nullptr, quantize_whole_tensor},
      {13, "Hardmax LogSoftmax Softmax", state_old_softmax, state_softmax_on_last_axis},
      {13, "Pad", nullptr, compute_small_numbers_in_int32},
      {13, "ReduceSum Squeeze Unsqueeze", move_axes, state_axes},
      {13, "Resize", drop_what_resize_lost, give_resize_empty_inputs},
      {13, "Split", move_split, state_split},
      {14, "Add Div Mul Sub", nullptr, compute_small_numbers_in_int32},
      {14, "BatchNormalization", drop_statistics, [](Step step) { step.drop("training_mode", 0); }},
      {14, "GRU LSTM RNN", nullptr, [](Step step) { step.drop("layout", 0); }},
      {14, "Relu", nullptr, compare_for_integer_extremes},
      {14, "Reshape", nullptr, keep_zeros_without_allowzero},
      {15, "Shape", nullptr, slice_the_shape},
      {16, "RoiAlign",
       [](Step step) { step.set(Attribute::of_string("coordinate_transformation_mode", "output_half_pixel")); },
       [](Step step) {
         decline_unless(step.node.find("coordinate_transformation_mode"), "the older opset lacks its coordinate mode");
         step.drop("coordinate_transformation_mode", "output_half_pixel");
       }},
      {16, "ScatterElements ScatterND", nullptr, [](Step step) { step.drop("reduction", "none"); }},
      {18, kLaterReductions, move_axes, state_axes},
      {18, "LpPool", nullptr, [](Step step) { step.drop("ceil_mode", 0); }},
      {18, "LpPool", nullptr, drop_unit_dilations},
      {18, "Pad", nullptr, pad_all_axes},
      {18, "Resize", nullptr, resize_all_axes},
      {18, "ScatterElements ScatterND", nullptr, [](Step step) { refuse_reductions(step, "max min"); }},
      {18, "Split", count_outputs, state_sizes_of_parts},
      {19, "AveragePool", nullptr, drop_unit_dilations},
      {19, "AveragePool", nullptr, refuse_negative_padding},
      // It concerns only the types that came with it, as does Cast's round_mode.
      {19, "Cast CastLike QuantizeLinear", nullptr, [](Step step) { step.take("saturate", Attribute::Kind::kInt); }},
      {19, "Pad", nullptr, wrap_by_slices},
      {19, "Resize", nullptr,
       [](Step step) {
         decline_unless(step.string_or("coordinate_transformation_mode", "") != "half_pixel_symmetric",
                        "the older opset lacks its coordinate mode");
       }},
      {20, "DFT", move_axis_of_dft, state_axis_of_dft},
      {20, "GridSample", rename_sampling_mode, state_older_sampling_mode},
      {20, "IsInf", nullptr, [](Step step) { step.set_input(0, step.operand(0).widened()); }},
      {20, "ReduceMax ReduceMin", nullptr, compute_small_numbers_in_int32},
      {21, "DequantizeLinear QuantizeLinear", nullptr, [](Step step) { step.drop("block_size", 0); }},
      {21, "GroupNormalization", repeat_for_each_channel},
      {21, "QuantizeLinear", nullptr, state_type_by_zero_point},
      {23, "DequantizeLinear", nullptr, [](Step step) { step.take("output_dtype", Attribute::Kind::kInt); }},
      {23, "QuantizeLinear", state_precision, divide_in_float32},
      {24, "Attention", check_mask, spell_out_newer_attention},
      {24, "Cast CastLike", nullptr, [](Step step) { step.take("round_mode", Attribute::Kind::kString); }},
      {25, "Attention", nullptr, spell_out_windowed_attention},
      {27, "Range", nullptr, [](Step step) { step.take("stash_type", Attribute::Kind::kInt); }},
      {28, "Mod", nullptr,
       [](Step step) {
         decline_unless(!is_float(step.data().type.elem) || step.node.int_or("fmod", 0) != 0,
                        "it rounds the quotient of floats down");
       }},
      {28, "SpaceToDepth", nullptr,
       [](Step step) {
         if (step.string_or("mode", "DCR") != "DCR") return step.lower_by(transpose_for_blocks);
         step.drop("mode", "DCR");
       }},
      {29, "CausalConvWithState", nullptr, [](Step step) { step.drop("dilation", 1); }},
      {29, "GatherND ScatterND", nullptr, [](Step step) { step.set_input(1, step.operand(1).as(ElemType::kInt64)); }},
      {29, "Gemm", nullptr, [](Step step) { decline_unless(step.operand(0).rank() == 2, "its input is no matrix"); }},
      {29, "HammingWindow", state_old_window, drop_old_coefficients},
      {29, "LinearAttention", nullptr, [](Step step) { step.drop("v_num_heads", 0); }},
      {29, "MeanVarianceNormalization", nullptr,
       [](Step step) {
         if (step.node.find("epsilon")) return step.lower_by(spell_out_mean_variance_norm);
         // ONNX's checker fails on the older one without them.
         step.set(Attribute::of_ints("axes", step.node.ints_or("axes", {0, 2, 3})));
       }},
      {29, "ScatterElements ScatterND", nullptr, [](Step step) { refuse_reductions(step, "mean"); }},
  };
  return kChanges;
}

}  // namespace ofn
