// Knowing is not storing: the choice of which known constants the file will hold.
#pragma once

#include "passes/session.h"

namespace ofn {

// Spends the growth budget, and notes on each node that stays why it does. Changes use counts.
std::vector<Value*> plan_storage(Session& session);

}  // namespace ofn
