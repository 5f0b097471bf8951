// The table of rewrites.
#pragma once

#include "passes/session.h"

namespace ofn {

class Driver;

struct Rewrite {
  std::string_view name;
  Pass pass;
  std::string_view op_type;  // empty: it is offered every node
  // The value that may stand for the node's first output, or null. It emits nodes only if it answers with one. Since
  // the walks repeat until nothing changes, it must make something smaller, and its file says what.
  Value* (*apply)(Driver&, Node&);
};

// In the order in which they are tried.
std::span<const Rewrite> all_rewrites();

}  // namespace ofn
