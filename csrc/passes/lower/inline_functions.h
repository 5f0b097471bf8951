#pragma once

#include "analysis/analysis.h"
#include "ir/editor.h"

namespace ofn {

// Puts the body of each local function in the place of its calls. Throws an Error that names the cause if it cannot.
void inline_functions(Editor& editor, Analysis& analysis);

}  // namespace ofn
