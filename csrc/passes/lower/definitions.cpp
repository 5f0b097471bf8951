// An operator becomes the function by which ONNX defines it.
#include "rewrite/rewriter.h"

namespace ofn {

const Value* expand_definition(Rewriter& rewriter, const Node& node) {
  if (node.callee) return nullptr;
  return rewriter.replace_outputs(rewriter.emit_definition());
}

}  // namespace ofn
