// Giving the default domain the opset of the profile. No weight is read.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// Throws if the opset is one that no model, or not this one, can be given.
void check_can_have_opset(const Session& session);
// Answers whether it changed anything. Throws if a node cannot follow.
bool change_opset(Session& session);

}  // namespace ofn
