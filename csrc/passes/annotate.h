// Writing derived types back into declarations.
#pragma once

#include "passes/session.h"

namespace ofn {

// A declaration that says what `type` does. Only the inputs' own dimensions have names: invented ones would collide on
// the next fold, and become false equalities.
DeclaredType declare(const Type& type);

// Corrects the declarations that the last walk contradicts. With `refine`, brings all of them up to date.
void update_declarations(Model& model, bool refine);

// Annotates values that have no declaration: all of them, those of If, Loop and Scan, or none. Replaces the
// annotations of an earlier call.
enum class Annotate { kAll, kControlFlow, kNone };
void add_annotations(Model& model, Annotate which);

// Exporters name unrelated dimensions "?". ONNX Runtime takes those as equal when it shares buffers, which an edited
// graph may not survive as the original did.
void unname_placeholder_dims(Model& model);

// At opset 10, ONNX's inference lets a sliced dimension keep its old name, with the same danger. Only a declared name
// overrides that, so these are the one kind of derived dimension that gets a name.
void name_sliced_dims(Model& model);

// In IR 3, every initializer must be an input too.
void declare_initializers_as_inputs(Model& model);

}  // namespace ofn
