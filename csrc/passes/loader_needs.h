// Declarations that an edited model needs for the sake of those who load it, whichever passes ran.
#pragma once

#include "ir/graph.h"

namespace ofn {

// Exporters name unrelated dimensions "?". ONNX Runtime takes those as equal when it shares buffers, which an edited
// graph may not survive as the original did.
void unname_placeholder_dims(Model& model);

// At opset 10, ONNX's inference lets a sliced dimension keep its old name, with the same danger. Only a declared name
// overrides that, so these are the one kind of derived dimension that gets a name.
void name_sliced_dims(Model& model);

// Before opset 11, runtimes take a negative axis of Squeeze and Unsqueeze, but ONNX's inference ignores it.
void count_axes_from_front(Model& model);

// In IR 3, every initializer must be an input too.
void declare_initializers_as_inputs(Model& model);

}  // namespace ofn
