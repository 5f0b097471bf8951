// Attributes as converters want them. Each rule leaves one node fewer that lacks that form.
#include "rewrite/emit/layout_nodes.h"

namespace ofn {

const Value* drop_needless_allowzero(Rewriter& rewriter, const Node& node) {
  const auto target = node.int_or("allowzero", 0) != 0 ? rewriter.op(node).elements(1) : std::nullopt;
  return target && zero_copies_a_zero(rewriter.shape(node.input(0)), *target) ? rewriter.emit("Reshape", node.inputs)
                                                                              : nullptr;
}

// Hailo's tools do not read it from the weight.
const Value* state_kernel_shape(Rewriter& rewriter, const Node& node) {
  constexpr int64_t kAttributeBytes = 32;
  const Shape* weights = node.find("kernel_shape") ? nullptr : rewriter.shape(node.input(1));
  const auto kernel = weights && weights->size() > 2 ? static_shape(part(*weights, 2, weights->size())) : std::nullopt;
  if (!kernel) return nullptr;
  rewriter.grow_file(kAttributeBytes);
  return rewriter.emit(node.op_type, node.inputs, with(node.attributes, Attribute::of_ints("kernel_shape", *kernel)));
}

}  // namespace ofn
