#pragma once

#include "rewrite/session.h"

namespace ofn {

// Gives the result the profile's IR version, and throws if a value has a newer type. Without one, the IR version goes
// down towards that of the opset, as far as the types allow.
void lower_ir_version(Session& session);

}  // namespace ofn
