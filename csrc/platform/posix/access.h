// Who may use a new file.
#pragma once

#include <sys/types.h>

#include "platform/files.h"

namespace ofn {

// To create the file with.
mode_t first_mode(const NewAccess& access);
// Before anything is written to it.
void settle_access(const Handle& file, const NewAccess& access);

}  // namespace ofn
