// Raising the default domain's opset to that of the profile. No weight is read.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// Answers whether it changed anything. Throws if a node cannot follow, or if the model has a higher opset.
bool raise_opset(Session& session);

}  // namespace ofn
