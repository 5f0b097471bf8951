// Writing derived types back into declarations.
#pragma once

#include "passes/session.h"

namespace ofn {

// A declaration that says what `type` does. Only the inputs' own dimensions have names: invented ones would collide on
// the next fold, and become false equalities.
DeclaredType declare(const Type& type);
Declaration& declare_anew(Model& model, Value& value, DeclaredType type);

// Corrects the declarations that the last walk contradicts. With `refine`, brings all of them up to date.
void update_declarations(Model& model, bool refine);

// Annotates values that have no declaration: all of them, those of If, Loop and Scan, or none. Replaces the
// annotations of an earlier call.
enum class Annotate { kAll, kControlFlow, kNone };
void add_annotations(Model& model, Annotate which);

}  // namespace ofn
