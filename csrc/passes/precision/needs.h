// Which units need the wide type, as far as the graph shows it without a run.
#pragma once

#include "passes/precision/wiring.h"

namespace ofn {

void keep_what_needs_the_wide_type(const Analysis& analysis, Wiring& wiring);

}  // namespace ofn
