// The user's own rewrites, each given as two ONNX functions: one to find, and one to put in its place.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// Walks until no rule applies, and answers whether one did. Throws on a rule that is malformed or that loops.
bool apply_users_rules(Session& session);

}  // namespace ofn
