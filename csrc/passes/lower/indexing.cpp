// Gather and ScatterND with known indices, as Slice and Concat.
#include "passes/index_grid.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kLongestStep = 1 << 20;
constexpr size_t kMostRunsUnasked = 64;  // unless the user forbids Gather

// One Slice for each run of indices with a constant step, all counted from the same end of the axis.
std::vector<const Value*> emit_runs(Rewriter& rewriter, const Value* data, size_t axis, const Ints& indices) {
  const auto goes_on = [&](size_t at, int64_t step) {
    return at < indices.size() && (indices[at] < 0) == (indices[at - 1] < 0) && indices[at] - indices[at - 1] == step;
  };
  const auto objection = rewriter.objection();
  const size_t most_runs = objection && objection->of_converter ? kMostRunsUnasked : SIZE_MAX;
  std::vector<const Value*> runs;
  for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
    const int64_t gap = end < indices.size() ? indices[end] - indices[first] : 1;
    const int64_t step = rewriter.opset() >= 10 && gap > 0 && gap < kLongestStep ? gap : 1;
    while (goes_on(end, step)) ++end;
    const int64_t last = indices[end - 1];
    decline_unless(runs.size() < most_runs, "it would take too many Slices");
    runs.push_back(emit_slice(rewriter, data, {{axis, indices[first], last == -1 ? INT64_MAX : last + 1, step}}));
  }
  return runs;
}

// `data` with `updates` in the place of the block, from `axis` on. Before that axis, `data` is cut to the block.
const Value* emit_replaced(Rewriter& rewriter, const Value* data, const Shape& whole, const Block& block, size_t axis,
                           const Value* updates) {
  if (axis == block.starts.size()) return updates;
  const Dim start = block.starts[axis], end = start + block.extents[axis];
  if (start.is(0) && end == whole[axis]) return emit_replaced(rewriter, data, whole, block, axis + 1, updates);
  decline_unless(prove_at_most(0, start) && prove_less(start, end), "its block may be empty, or count from the end");
  std::vector<const Value*> parts;
  if (!start.is(0)) parts.push_back(emit_slice(rewriter, data, {{axis, 0, start, 1}}));
  const Value* middle = emit_slice(rewriter, data, {{axis, start, end, 1}});
  parts.push_back(emit_replaced(rewriter, middle, whole, block, axis + 1, updates));
  if (end != whole[axis]) parts.push_back(emit_slice(rewriter, data, {{axis, end, INT64_MAX, 1}}));
  return emit_concat(rewriter, std::move(parts), int64_t(axis));
}

}  // namespace

const Value* gather_by_slices(Rewriter& rewriter, const Node& node) {
  const Value* data = node.input(0);
  const TensorPtr indices = rewriter.constant(node.input(1));
  const Shape* shape = rewriter.shape(data);
  if (!indices || !is_signed(indices->type()) || indices->count() > limits::kLoweredNodes) return nullptr;
  const size_t axis = checked_axis(node.int_or("axis", 0), shape ? shape->size() : limits::kRank);
  if (!shape && node.int_or("axis", 0) < 0) return nullptr;
  Ints places = indices->values<int64_t>();
  for (int64_t& place : places) {
    decline_unless(place >= -limits::kLargestDim && place <= limits::kLargestDim, "an index is out of range");
    if (place < 0 && shape && (*shape)[axis].is_constant()) place += (*shape)[axis].value();
  }
  const Value* picked = places.empty() ? emit_slice(rewriter, data, {{axis, 0, 0, 1}})
                                       : emit_concat(rewriter, emit_runs(rewriter, data, axis, places), int64_t(axis));
  if (indices->shape().empty()) return emit_view(rewriter, picked, {"Squeeze", {int64_t(axis)}});
  if (indices->shape().size() == 1) return picked;
  return shape ? emit_reshape(rewriter, picked, *rewriter.shape(node.output()), {data}) : nullptr;
}

const Value* scatter_by_slices(Rewriter& rewriter, const Node& node) {
  const Shape* shape = rewriter.shape(node.input(0));
  if (!shape || node.string_or("reduction", "none") != "none") return nullptr;
  auto block = block_of(rewriter, node.input(1));
  if (!block || block->starts.size() > shape->size()) return nullptr;
  const Shape whole = *shape;
  for (size_t axis = 0; axis < block->starts.size(); ++axis) {
    Dim& start = block->starts[axis];
    if (prove_at_most(start + block->extents[axis], 0) && prove_less(start, 0)) start = start + whole[axis];
  }
  const Shape sizes = joined(block->extents, part(whole, block->extents.size(), whole.size()));
  const Value* updates = emit_reshape(rewriter, node.input(2), sizes, {node.input(2), node.input(0)});
  return emit_replaced(rewriter, node.input(0), whole, *block, 0, updates);
}

}  // namespace ofn
