// Computing in int32 what was int64, where the range of the numbers is proved or they are sizes.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// For the nodes to whose int64 the converter objects. With `follows_casts`, also for those that read nothing but
// widened int32 and constants, so that a narrow input is widened only where an operator needs that.
// Answers whether it walked the model, which must then be folded again.
bool narrow_integers(Session& session, bool follows_casts);

}  // namespace ofn
