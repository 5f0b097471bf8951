// The equation of an Einsum.
#pragma once

#include <map>

#include "ops/op.h"

namespace ofn {

// One label for each axis. The axes of an ellipsis get labels past the letters, lined up from the end.
struct Equation {
  std::vector<Ints> inputs;
  Ints output;
  std::map<int64_t, Dim> sizes;  // after broadcasting

  // Nothing if an input's rank is unknown.
  static std::optional<Equation> of(const Op& op);
};

}  // namespace ofn
