// What runtimes can run, beyond what the specification allows.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// Whether runtimes commonly run the operator on that type: of its result, or of what it compares or measures.
bool has_common_kernel(std::string_view op_type, ElemType type);
// The same for a node, whose types may be known only in part.
bool has_common_kernel(const Analysis& analysis, const Node& node);
// The value whose type chooses the node's kernel.
const Value* kernel_operand(const Node& node);

// Whether ONNX Runtime 1.32 has the operator only at older opsets.
bool has_lost_its_kernel(std::string_view op_type, int64_t opset);

// Whether ONNX Runtime 1.32 puts ONNX's definition in the node's place, for want of a kernel.
bool is_run_as_a_function(const Node& node, int64_t opset);
// The same, or it may do so for the node's type.
bool may_lack_a_kernel(const Analysis& analysis, const Node& node);
// The same, or the node is a call or a CastLike, which it also expands.
bool is_expanded_on_loading(const Analysis& analysis, const Node& node);
// Its expansions go wrong within a SequenceMap: directly in the body, or further in if the body has one too.
bool may_not_load(const Analysis& analysis, const Graph& sequence_map_body);

// Whether a function would newly end in a Cast. ONNX Runtime inlines the calls and drops a Cast that follows another,
// even if a subgraph reads it.
bool ends_function_in_cast(const Value& output, const Value& replacement);

// OpenVINO reads an empty stored tensor as a scalar, and then refuses the Loop that carries it.
bool is_empty_start_of_loop(const Value& value, const Tensor& tensor);

}  // namespace ofn
