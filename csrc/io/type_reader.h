#pragma once

#include "ir/type.h"

namespace ofn {

// From the bytes of a TypeProto.
DeclaredType read_type(std::string_view message, int depth = 1);

}  // namespace ofn
