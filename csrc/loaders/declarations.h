// What the declarations of an edited model need for the sake of loaders, whichever passes ran.
#pragma once

#include <unordered_set>

#include "analysis/analysis.h"
#include "ir/editor.h"

namespace ofn {

// ONNX Runtime takes dimensions of one name as equal when it shares buffers, which an edited graph may not survive as
// the original did. Exporters name unrelated dimensions "?", and ONNX's inference gives names such as "unk__0" to sizes
// that may differ, as those of a sequence's items do. The latter stay on the model's inputs and outputs.
void unname_misleading_dims(Editor& editor);

// Whether `declared` has the name of an input's dimension, and `dim` may be another size. That has the same danger.
using InputNames = std::unordered_set<std::string_view>;
InputNames names_among_inputs(const Model& model);
bool is_misnamed(const DeclaredDim& declared, Dim dim, const InputNames& names);

// At opset 10, ONNX's inference lets a sliced dimension keep its old name, with the same danger. Only a declared name
// overrides that, so these are the one kind of derived dimension that gets a name.
void name_sliced_dims(Editor& editor, const Analysis& analysis);

// A loader refuses a Resize if it knows the rank of the data and not the length of the sizes.
void declare_sizes_of_resize(Editor& editor, const Analysis& analysis);

// Before opset 11, runtimes take a negative axis of Squeeze and Unsqueeze, but ONNX's inference ignores it.
void count_axes_from_front(Editor& editor, const Analysis& analysis);

struct BodyNeeds {
  explicit BodyNeeds(const Analysis& analysis);

  // ONNX Runtime cannot run a Scan whose results have no shape, gives the declared one to the scan outputs of a Loop
  // that never runs, and takes the result of a branch for a scalar if it has none and the other branch's is one.
  std::unordered_set<const Graph*> with_shaped_results;
  // We cannot infer the shape of a Scan's result ourselves, so a loader may need all that it had.
  bool any_declaration = false;
};

}  // namespace ofn
