#include "passes/fuse/attention_operands.h"

#include "ops/layout.h"
#include "passes/fuse/equal_sizes.h"

namespace ofn {
namespace {

constexpr int kMostTransposes = 3;

const Shape* shape_of_rank(Rewriter& rewriter, const Value* value, size_t rank) {
  const Shape* shape = rewriter.shape(value);
  return shape && shape->size() == rank ? shape : nullptr;
}

// Whether a Reshape from [b, heads, repeats, t, size] only merges the heads. Nothing is empty, and the counts agree.
bool merges_only_heads(const Shape& from, const Shape& to) {
  const bool fits = from[1].is_constant() && from[2].is_constant() && from[1] * from[2] == to[1] && from[4] == to[3];
  return fits && (from[0] == to[0] || from[3] == to[2] || (includes(from[0], to[0]) && includes(from[3], to[2])));
}

}  // namespace

Operand operand_behind(Spelling& spelling, const Value* value, bool is_turned, bool takes_scale) {
  Rewriter& rewriter = spelling.rewriter;
  const size_t rank = rewriter.shape(value)->size();
  Operand found{value, all_axes(rank), {}, {}};
  if (is_turned) std::swap(found.order[rank - 2], found.order[rank - 1]);
  for (int step = 0; step <= kMostTransposes; ++step) {
    const Line scaled = takes_scale ? spelling.scaled(found.source) : Line{found.source};
    if (shape_of_rank(rewriter, scaled.data, rank)) {
      found.source = scaled.data;
      found.scale *= scaled.slope;
    }
    const Node* transpose = step < kMostTransposes ? rewriter.peek(found.source, "Transpose") : nullptr;
    if (!transpose || !shape_of_rank(rewriter, transpose->input(0), rank)) break;
    const Ints moved = permutation(*transpose, rank);
    for (int64_t& axis : found.order) axis = moved[axis];
    found.source = transpose->input(0);
  }
  for (const int64_t axis : found.order) found.shape.push_back((*rewriter.shape(found.source))[axis]);
  if (rank == 3) found.shape.insert(found.shape.begin() + kHeads, 1);
  found.full_shape = found.shape;
  return found;
}

std::optional<Operand> ungrouped(Spelling& spelling, const Operand& operand) {
  Rewriter& rewriter = spelling.rewriter;
  const Node* merging = operand.order == all_axes(4) ? rewriter.peek(operand.source, "Reshape") : nullptr;
  const Node* repeating = merging ? peek_any(rewriter, merging->input(0), "Expand Tile") : nullptr;
  const Node* widening = repeating ? peek_any(rewriter, repeating->input(0), "Reshape Unsqueeze") : nullptr;
  const Shape* own = widening ? shape_of_rank(rewriter, widening->input(0), 4) : nullptr;
  const Shape* repeated = own ? shape_of_rank(rewriter, repeating->output(), 5) : nullptr;
  if (!repeated || !merges_only_heads(*repeated, operand.shape)) return std::nullopt;
  if (rewriter.facts(widening->output()).type.shape != Shape{(*own)[0], (*own)[1], 1, (*own)[2], (*own)[3]})
    return std::nullopt;
  const Shape unrepeated{(*repeated)[0], (*repeated)[1], (*repeated)[3], (*repeated)[4]};
  if (repeating->is("Tile") && unrepeated != *own) return std::nullopt;
  const int64_t repeats = (*repeated)[2].value();

  Operand found = operand_behind(spelling, widening->input(0), false, false);
  for (const size_t axis : {kBatch, kHeads, kPositions, kHeadSize}) {
    if (unrepeated[axis] != found.shape[axis])
      found.full_shape[axis] = axis == kHeads ? unrepeated[axis] : operand.shape[axis];
  }
  found.scale = operand.scale;
  found.repeats = repeats;
  return found;
}

const Node* appending_to_cache(Rewriter& rewriter, const Value* value) {
  const Node* concat = rewriter.peek(value, "Concat");
  const bool fits = concat && concat->inputs.size() == 2 && shape_of_rank(rewriter, concat->input(0), 4) &&
                    shape_of_rank(rewriter, concat->input(1), 4) &&
                    checked_axis(concat->int_or("axis", 0), 4) == kPositions;
  return fits ? concat : nullptr;
}

// An empty input of Concat may have any shape, so the analysis takes no size from one that might be.
void refine_by_new_positions(Rewriter& rewriter, Operand& operand, const Shape& queries) {
  const Node* concat = operand.order == all_axes(4) ? appending_to_cache(rewriter, operand.source) : nullptr;
  if (!concat) return;
  const Shape added = *rewriter.shape(concat->input(1));
  for (size_t axis = 0; axis < added.size(); ++axis) {
    if (!prove_less(0, added[axis]) && !includes(queries[axis], added[axis])) return;
  }
  for (const size_t axis : {kBatch, kHeads, kHeadSize}) {
    if (operand.full_shape[axis] == operand.shape[axis]) operand.full_shape[axis] = added[axis];
    operand.shape[axis] = added[axis];
  }
}

}  // namespace ofn
