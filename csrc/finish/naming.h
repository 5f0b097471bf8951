#pragma once

#include "rewrite/session.h"

namespace ofn {

// An unknown operator may know the values in its subgraphs by name, as ONNX Runtime's BeamSearch does. So those, and
// the outer values that they read, stay as they are.
void keep_names_in_unknown_bodies(Editor& editor);

// Names new values, and renames whatever would clash: a value with one of its own or an outer graph, a node with one
// of its own graph. What has not moved keeps its name in preference to what has.
void make_names_unique(Session& session);

}  // namespace ofn
