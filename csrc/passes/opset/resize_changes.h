// How Resize changed. The table of changes has the opsets.
#pragma once

#include "passes/opset/restatement.h"

namespace ofn {

void state_old_resizing(Restatement& step);
void drop_what_resize_lost(Restatement& step);

}  // namespace ofn
