// Raising the default domain's opset. No weight is read.
#pragma once

#include "analysis/analysis.h"
#include "ir/editor.h"

namespace ofn {

// Answers whether it changed anything. Throws if a node cannot follow, or if the model has a higher opset.
bool raise_opset(Editor& editor, Analysis& analysis, int64_t target);

}  // namespace ofn
