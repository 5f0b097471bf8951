// A node or a constant gives way to an earlier one that is equal.
#include "rewrite/rewriter.h"

namespace ofn {

const Value* merge_equal_nodes(Rewriter& rewriter, const Node& node) {
  const Node* twin = rewriter.in_scope().duplicates.equal_node(node);
  const Value* result = nullptr;
  for (size_t index = 0; twin && index < node.outputs.size(); ++index) {
    if (!result) result = twin->output(index);
    if (index > 0 && node.output(index)) rewriter.replace(node.output(index), twin->output(index));
  }
  return result;
}

const Value* merge_equal_constants(Rewriter& rewriter, const Node& node) {
  const Value* constant = node.output();
  if (!rewriter.constant(constant) || constant->is_output || node.is("Identity")) return nullptr;
  if (!rewriter.will_fold(node) && !rewriter.stored(constant)) return nullptr;
  return rewriter.in_scope().duplicates.equal_constant(*constant);
}

}  // namespace ofn
