#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// `indices` as int64, with the negative ones counted from the end of an axis of that size.
Formula counted_from_front(Formula indices, Formula size);

}  // namespace ofn
