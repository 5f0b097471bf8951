// What the declarations of an edited model need for the sake of loaders, whichever passes ran.
#pragma once

#include <unordered_set>

#include "ir/editor.h"
#include "loaders/protection.h"

namespace ofn {

// ONNX Runtime takes dimensions of one name as equal when it shares buffers, which an edited graph may not survive as
// the original did. Exporters name unrelated dimensions "?", and ONNX's inference gives names such as "unk__0" to sizes
// that may differ, as those of a sequence's items do. The latter stay on the model's inputs and outputs.
void unname_misleading_dims(Editor& editor);

// Whether `declared` has the name of an input's dimension, and `dim` may be another size. That has the same danger.
using InputNames = std::unordered_set<std::string_view>;
InputNames names_among_inputs(const Model& model);
bool is_misnamed(const DeclaredDim& declared, Dim dim, const InputNames& names);

// Whether the declaration has another rank or another fixed size than was proved.
bool is_stale(const DeclaredType& declared, const Type& type);
// A hidden value's declaration may say no more than it did. If it is stale it must say less, or a loader would carry
// its sizes on to values that are declared truly.
DeclaredType without_stale_sizes(DeclaredType declared, const Type& type);

// At opset 10, ONNX's inference lets a sliced dimension keep its old name, with the same danger. Only a declared name
// overrides that, so these are the one kind of derived dimension that gets a name.
void name_sliced_dims(Editor& editor, const Analysis& analysis, const Protection& protection);

// A loader refuses a Resize if it knows the rank of the data and not the length of the sizes.
void declare_sizes_of_resize(Editor& editor, const Analysis& analysis, const Protection& protection);

// Before opset 11, runtimes take a negative axis of Squeeze and Unsqueeze, but ONNX's inference ignores it.
void count_axes_from_front(Editor& editor, const Analysis& analysis);

// Before opset 22, ONNX's inference may count a window too many for a pool with ceil_mode. Sizes that were declared on
// its word would be refused from then on.
void forget_sizes_after_disputed_pools(Editor& editor, const Analysis& analysis);

// In IR 3, every initializer must be an input too.
void declare_initializers_as_inputs(Editor& editor);

// Of a Loop that may never run, the results of its body whose scan outputs are read. None for any other node.
std::vector<const Declaration*> steps_that_may_be_missing(const Analysis& analysis, const Node& node);

struct BodyNeeds {
  explicit BodyNeeds(const Analysis& analysis);

  // ONNX Runtime cannot run a Scan whose results have no shape, and after an edit it may fail to infer one.
  std::unordered_set<const Graph*> scan_bodies;
  // These give their shapes to the scan outputs of a Loop that never runs.
  std::unordered_set<const Declaration*> untouchable;
  // We cannot infer one of those shapes ourselves, so a loader may need all that it had.
  bool any_declaration = false;
};

}  // namespace ofn
