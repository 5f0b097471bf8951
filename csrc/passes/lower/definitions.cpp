// An operator becomes the function by which ONNX defines it.
#include "passes/layout_nodes.h"

namespace ofn {

const Value* expand_definition(Rewriter& rewriter, const Node& node) {
  if (node.callee) return nullptr;
  // On integers, runtimes round at other steps than these definitions do.
  if (lists("ReduceL2 ReduceLogSum ReduceLogSumExp", node.op_type) && !is_float(rewriter.elem(node.input(0))))
    return nullptr;
  const std::vector<const Value*> results = rewriter.emit_definition();
  if (!node.is("Celu")) return rewriter.replace_outputs(results);
  // Its definition has a constant of rank 1, which makes a vector of a scalar.
  const Shape* shape = rewriter.shape(node.output());
  return shape ? emit_reshape(rewriter, results[0], *shape, {}) : nullptr;
}

}  // namespace ofn
