#pragma once

#include "rewrite/session.h"

namespace ofn {

// RKNN and pnnx lose an initializer that only subgraphs read, so it goes into each of them, as far as the growth budget
// covers the copies. Answers how many went.
int64_t move_weights_into_subgraphs(Session& session);

}  // namespace ofn
