#pragma once

#include "passes/driver.h"

namespace ofn {

// Moves a BatchNormalization, or a constant Mul, Div, Add or Sub, into the weights of the layer before it.
Value* fuse_weights(Driver& driver, Node& node);

}  // namespace ofn
