#pragma once

#include "rewrite/session.h"

namespace ofn {

// Puts each function's body in the place of its calls, and says why where one must stay.
void inline_functions(Session& session);

}  // namespace ofn
