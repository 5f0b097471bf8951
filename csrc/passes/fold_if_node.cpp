// An If whose condition is known becomes its live branch.
//
// The condition is just a value of the walk, so it is known whenever it follows from constants, ranks and fixed
// dimensions, however many other dimensions are dynamic. The dead branch is never analysed, and may be ill-typed.
#include "passes/control_flow.h"
#include "passes/driver.h"

namespace ofn {

Graph* live_branch(const Op& op) {
  const auto condition = op.elem() == ElemType::kBool ? op.integer(0) : std::nullopt;
  if (!condition) return nullptr;
  Graph* branch = op.node.subgraph(*condition ? "then_branch" : "else_branch");
  return branch->inputs.empty() && branch->outputs.size() == op.node.outputs.size() ? branch : nullptr;
}

bool fold_if_node(Driver& driver, Node& node) {
  if (!node.has_subgraphs || !node.is("If") || !driver.may_edit(node, kFoldIf) || node.keeps_a_name()) return false;
  Graph* branch = nullptr;
  try {
    branch = live_branch(driver.op(node));
  } catch (const Declined&) {
    return false;
  }
  if (branch) driver.inline_branch(node, *branch);
  return branch;
}

}  // namespace ofn
