#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// DequantizeLinear where the result may hold it in that form, and otherwise its formula. `zero` may be null, and `axis`
// concerns only a scale or a zero point that is a vector.
Formula emit_dequantize(Formula x, Formula scale, const Value* zero, int64_t axis);

}  // namespace ofn
