// A spelling broadcasts where its operator demands equal sizes. What is not proved equal gets an Expand.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// For each axis, the sizes that the spelling broadcast it with.
using Partners = std::vector<Shape>;

// `value`, which has `shape`, broadcast with its partners. Sizes that are not at hand are read from `tensors`.
const Value* emit_broadcast(Rewriter& rewriter, const Value* value, Shape shape, const Partners& partners,
                            const std::vector<const Value*>& tensors);

// Whether `whole` is `part`, or was broadcast from it. Then it is no less, and is 0 if `part` is.
bool includes(Dim whole, Dim part);

// With axes of 1 in front.
inline Shape of_rank(const Shape& shape, size_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

// Whether the nodes that prepare a mask or a table cost this layer nothing: others read it too, or they will fold.
inline bool is_shared(Rewriter& rewriter, const Value* value) { return value->uses > 1 || rewriter.constant(value); }

}  // namespace ofn
