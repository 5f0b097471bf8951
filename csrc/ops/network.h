#pragma once

#include "ops/op.h"

namespace ofn {

// Whether a Dropout node is proved to pass its input on, and so is not random.
bool is_inference_dropout(const Op& op);

}  // namespace ofn
