// What the specification allows a new node.
#pragma once

#include "analysis/analysis.h"
#include "ops/schemas.h"

namespace ofn {

// The inputs of a function have no types, but the nodes around a value narrow down what it can be.
TypeSet possible_types(const Analysis& analysis, const Value& value, int depth = 0);

// Whether the opset allows the node's inputs, attributes and types. In a function, the model's opset must mean the same
// operator too, since ONNX Runtime inlines the function into it. The node has been analysed. With `trusts_the_unknown`,
// a type or a rank that is not known passes, as it did for the node that this one restates.
bool is_legal(const Analysis& analysis, const Node& node, bool trusts_the_unknown = false);

// The part of that which concerns the types.
bool takes_types_of(const Schema& schema, const Analysis& analysis, const Node& node, bool trusts_the_unknown);

// Whether the graph being walked can hold a new constant of that type.
bool can_hold_constant(const Analysis& analysis, const Graph& graph, ElemType type);

}  // namespace ofn
