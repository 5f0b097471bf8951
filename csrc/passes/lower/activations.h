#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// Each is the operator where the result may hold it, and otherwise its formula.
Formula emit_gelu(Formula x, bool by_tanh);
Formula emit_hard_swish(Formula x);
// Always the formula, which more runtimes have.
Formula emit_swish(Formula x, float alpha);

}  // namespace ofn
