// The ways in which work stops early.
#pragma once

#include "platform/error.h"

namespace ofn {

// The caller asked the job to stop.
struct Cancelled {};

// One node is proved to fail whenever it runs. It stays, since it may sit in a branch that never does.
struct WouldFail {
  enum class Cause {
    kShapes,    // a loader that learns the shapes would refuse the model
    kDivisor,   // a loader that sees the second input as a constant would refuse it
    kUnseen,    // not proved, but a loader may know its shapes better than we do
    kValues,    // only running the node shows it
    kDisputed,  // it runs, but a loader infers another shape than it computes, and may refuse its readers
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

inline void require_undisputed(bool holds) {
  require(holds, "runtimes differ on the shape of its result", WouldFail::Cause::kDisputed);
}

inline void decline_unless(bool holds, const char* why) {
  if (!holds) throw Declined{why};
}

}  // namespace ofn
