#include "passes/fuse/equal_sizes.h"

#include "rewrite/emit/sizes.h"

namespace ofn {
namespace {

Shape broadcast_parts(Dim dim) {
  return dim.expr() && dim.expr()->kind == Expr::Kind::kBroadcast ? dim.expr()->operands : Shape{dim};
}

// The partner that leaves the least to do, or 1 if none is needed.
Dim next_partner(Dim size, const Shape& partners) {
  Dim best = 1;
  for (const Dim partner : partners) {
    if (broadcast(size, partner) != size && broadcast(best, partner) == partner) best = partner;
  }
  return best;
}

}  // namespace

bool includes(Dim whole, Dim part) {
  const Shape all = broadcast_parts(whole);
  return std::ranges::all_of(broadcast_parts(part), [&](Dim one) { return std::ranges::count(all, one) > 0; });
}

const Value* emit_broadcast(Rewriter& rewriter, const Value* value, Shape shape, const Partners& partners,
                            const std::vector<const Value*>& tensors) {
  constexpr int kMostExpands = 3;
  for (int expands = 0;; ++expands) {
    Shape target;
    for (size_t axis = 0; axis < shape.size(); ++axis) target.push_back(next_partner(shape[axis], partners[axis]));
    if (target == Shape(shape.size(), 1)) return value;
    decline_unless(expands < kMostExpands, "too many sizes may differ");
    const Value* sizes = rewriter.at_no_cost(true, [&] { return emit_sizes(rewriter, target, tensors); });
    value = rewriter.emit("Expand", {value, sizes});
    shape = broadcast(shape, target);
  }
}

}  // namespace ofn
