// How large and how small the numbers in a weight are, at the least cost.
#pragma once

#include "ir/tensor.h"

namespace ofn {

// For float16, bfloat16, float32 and float64. The bounds need not be tight. Reading is charged to the job.
Magnitudes magnitudes_of(const Tensor& tensor, Runtime& runtime);
// The same for many, which share the threads even if each is small.
std::vector<Magnitudes> magnitudes_of_each(const std::vector<const Tensor*>& tensors, Runtime& runtime);

}  // namespace ofn
