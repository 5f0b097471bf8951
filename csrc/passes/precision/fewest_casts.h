// Of the units that may have either type, which keep the old one so that the fewest wires need a Cast.
#pragma once

#include "passes/precision/wiring.h"

namespace ofn {

// `must_change` has a flag for each unit. Where it costs no Cast, a unit changes.
void keep_what_saves_casts(Wiring& wiring, const std::vector<bool>& must_change);

}  // namespace ofn
