// Gives the floats of a folded model another type. The model's inputs and outputs keep theirs.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// The model has no functions. It has been analysed, and must be again afterwards.
void change_precision(Session& session);

}  // namespace ofn
