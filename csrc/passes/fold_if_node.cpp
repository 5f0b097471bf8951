// An If whose condition is known becomes its live branch.
//
// The condition is just a value of the walk, so it is known whenever it follows from constants, ranks and fixed
// dimensions, however many other dimensions are dynamic. The dead branch is never analysed, and may be ill-typed.
#include "analysis/control_flow.h"
#include "rewrite/rewriter.h"

namespace ofn {

const Value* inline_branch(Rewriter& rewriter, const Node& node) {
  const Graph* branch = live_branch(rewriter.op(node));
  return branch ? rewriter.inline_branch(*branch) : nullptr;
}

}  // namespace ofn
