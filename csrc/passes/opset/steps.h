// The steps that the table of changes names.
#pragma once

#include "passes/opset/restatement.h"
#include "passes/rules.h"

namespace ofn {

constexpr float kOldHammingAlpha = 25.0f / 46, kOldHammingBeta = 21.0f / 46;

// Upwards.
void move_axes(Restatement& step);
void move_bounds_of_slice(Restatement& step);
void move_k(Restatement& step);
void move_limits(Restatement& step);
void move_pads(Restatement& step);
void move_split(Restatement& step);
void count_outputs(Restatement& step);
void drop_mask(Restatement& step);
void drop_ratio(Restatement& step);
void drop_spatial(Restatement& step);
void drop_statistics(Restatement& step);
void state_old_softmax(Restatement& step);
void rename_sampling_mode(Restatement& step);
void move_axis_of_dft(Restatement& step);
void repeat_for_each_channel(Restatement& step);
void check_mask(Restatement& step);
void state_precision(Restatement& step);
void state_old_window(Restatement& step);
void state_old_resizing(Restatement& step);
void drop_what_resize_lost(Restatement& step);

// Downwards.
void state_axes(Restatement& step);
void state_sizes_of_parts(Restatement& step);
void state_split(Restatement& step);
void state_softmax_on_last_axis(Restatement& step);
void slice_the_shape(Restatement& step);
void keep_zeros_without_allowzero(Restatement& step);
void pad_all_axes(Restatement& step);
void wrap_by_slices(Restatement& step);
void resize_all_axes(Restatement& step);
void give_resize_empty_inputs(Restatement& step);
void state_older_sampling_mode(Restatement& step);
void state_axis_of_dft(Restatement& step);
void drop_unit_dilations(Restatement& step);
void drop_inputs_of_dropout(Restatement& step);
void state_constant_as_tensor(Restatement& step);
void quantize_whole_tensor(Restatement& step);
void state_type_by_zero_point(Restatement& step);
void divide_in_float32(Restatement& step);
void spell_out_newer_attention(Restatement& step);
void spell_out_windowed_attention(Restatement& step);
void drop_old_coefficients(Restatement& step);
void compare_for_integer_extremes(Restatement& step);
void give_power_one_type(Restatement& step);
void compute_small_numbers_in_int32(Restatement& step);

}  // namespace ofn
