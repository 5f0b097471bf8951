// Writing derived types back into declarations.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// Corrects the declarations that the last walk contradicts. With infer_types or pins, brings the others up to date too:
// everywhere, or where the file has no room for that, only in the main graph.
enum class Refine { kAllGraphs, kMainGraph };
void update_declarations(Session& session, bool is_pinned, Refine where);

// In IR 3, every initializer must be an input too.
void declare_initializers_as_inputs(Editor& editor);

// Annotates values that have no declaration: all of them, those of If, Loop and Scan, or none. Replaces the
// annotations of an earlier call.
enum class Annotate { kAll, kControlFlow, kNone };
void add_annotations(Session& session, Annotate which);

}  // namespace ofn
