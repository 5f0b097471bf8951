// ONNX Runtime takes dimensions of one name as equal, and lets their tensors share a buffer. Exporters give one name to
// sizes that may differ, and the original survives that only by the luck of its order of nodes.
#pragma once

#include "analysis/analysis.h"
#include "ir/editor.h"

namespace ofn {

// The model's inputs and outputs keep their names. So that those do not spread to sizes that may be others, the values
// computed from such a dimension are declared with names of their own, spelled as ONNX's inference spells its unknowns.
void separate_shared_names(Editor& editor, const Analysis& analysis);

}  // namespace ofn
