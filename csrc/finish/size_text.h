// A size as Python would read it.
#pragma once

#include <string>

#include "interface/formula.h"
#include "ir/dim.h"

namespace ofn {

// Nothing unless it follows from named axes of the inputs. A name that Python could not read has _ for each such sign,
// unless it is a formula over `names`.
std::optional<std::string> as_python(Dim size, const NamedSizes& names);

}  // namespace ofn
