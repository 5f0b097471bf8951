// The values of the common layers. They work in double, and round once.
#pragma once

#include "ops/op.h"

namespace ofn {

void evaluate_batch_normalization(Op& op);
void evaluate_group_normalization(Op& op);
void evaluate_instance_normalization(Op& op);
void evaluate_layer_normalization(Op& op);
void evaluate_rms_normalization(Op& op);
void evaluate_lrn(Op& op);

void evaluate_conv(Op& op);
void evaluate_conv_transpose(Op& op);
void evaluate_pool(Op& op);
void evaluate_global_pool(Op& op);
void evaluate_max_unpool(Op& op);

// Runtimes carry NaN and infinity through a layer in ways of their own, and their squares overflow in float32.
inline void decline_unless_moderate(const Op& op) {
  for (const Facts* input : op.inputs) {
    if (!input) continue;
    const Tensor& tensor = *input->constant;
    decline_unless(is_arithmetic(tensor.type()) && tensor.count() > 0, "it needs numbers to work on");
    decline_unless(tensor.all_of<double>(op.runtime, [](double x) { return x >= -1e18 && x <= 1e18; }),
                   "runtimes differ on such large values");
  }
}

}  // namespace ofn
