// The ways in which work stops early.
#pragma once

#include "platform/error.h"

namespace ofn {

// The caller asked the job to stop.
struct Cancelled {};

// One node is proved to fail whenever it runs, which it never may, as in a branch.
struct WouldFail {
  enum class Cause {
    kShapes,  // its inputs' shapes show it, or a constant that a loader looks at
    kValues,  // only running the node shows it
    kForm,    // the specification forbids it, but a runtime's kernel may not check
  };
  const char* why;
  Cause cause = Cause::kShapes;
};

// One node is valid, but is left as it is.
struct Declined {
  const char* why;
  bool past_limit = false;
};

inline void require(bool holds, const char* why, WouldFail::Cause cause = WouldFail::Cause::kShapes) {
  if (!holds) throw WouldFail{why, cause};
}

inline void decline_unless(bool holds, const char* why) {
  if (!holds) throw Declined{why};
}

}  // namespace ofn
