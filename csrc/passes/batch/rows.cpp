#include "passes/batch/rows.h"

#include <cstring>

#include "ops/layout.h"
#include "rewrite/emit/sizes.h"

namespace ofn {
namespace {

constexpr int kDeepestLookForEqualRows = 8;

// How many elements of a row come round for one step of the batch.
Dim offset_of(const Shape& row, size_t axis, Dim outer) { return product(part(row, 0, axis)) * outer; }

// The row shape, cut in two where the rows go.
std::pair<Shape, Shape> around(const Shape& row, const Place& place) {
  Shape before = part(row, 0, place.axis), after = part(row, place.axis + 1, row.size());
  if (!place.outer.is(1)) before.push_back(place.outer);
  if (!place.inner.is(1)) after.insert(after.begin(), place.inner);
  return {std::move(before), std::move(after)};
}

Ints first_axis_at(size_t place, size_t rank) {
  Ints order = all_axes(rank);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + place + 1);
  return order;
}

bool are_equal_blocks(const Tensor& tensor, int64_t groups, int64_t blocks) {
  if (tensor.count() == 0) return true;
  if (tensor.type() == ElemType::kString) return false;
  const Lease lease = tensor.read();
  const int64_t bytes = tensor.bytes() / groups / blocks;
  for (int64_t group = 0; group < groups; ++group) {
    const std::byte* first = lease.data + group * blocks * bytes;
    if (std::memcmp(first, first + bytes, size_t((blocks - 1) * bytes)) != 0) return false;
  }
  return true;
}

// Whether all along the axis, counted from the end, it is the same.
bool is_uniform(Formula x, size_t from_end, int depth) {
  Rewriter& rewriter = x.rewriter();
  const Shape shape = x.shape();
  if (from_end > shape.size() || shape[shape.size() - from_end].is(1)) return true;
  if (const TensorPtr& tensor = rewriter.constant(x)) {
    const Around sizes(tensor->shape(), shape.size() - from_end);
    return are_equal_blocks(*tensor, sizes.outer, sizes.length);
  }
  const Node* node = depth < kDeepestLookForEqualRows ? rewriter.peek(x) : nullptr;
  const auto input_is = [&](const Value* input) { return !input || is_uniform(x.with(input), from_end, depth + 1); };
  if (!node || node->is("ConstantOfShape")) return node;
  if (node->is("Expand") || node->is("Tile")) return input_is(node->input(0));
  return node->rule->has(kElementwise) && std::ranges::all_of(node->inputs, input_is);
}

}  // namespace

Dim checked_quotient(Dim size, Dim divisor) {
  const Dim quotient = exact_div(size, divisor);
  decline_unless(!quotient.is_unknown(), "its sizes do not show where the rows are");
  return quotient;
}

Shape Rows::shape_for(Dim rows) const {
  if (place && place->was_scalar) return rows.is(1) ? Shape{} : Shape{rows};
  Shape shape = tensor.shape();
  if (place) shape.at(place->axis) = place->outer * rows * place->inner;
  return shape;
}

Formula RowMover::repeated(Formula x, size_t axis) const {
  Shape counts(x.rank() - axis, 1);
  counts[0] = rows_;
  return x.combine("Expand", emit_sizes(x.rewriter(), counts, {}));
}

Formula RowMover::stacked(const Rows& x) const {
  if (!x.place) return repeated(x.tensor.unsqueezed({0}), 0);
  const Shape row = x.row_shape();
  if (x.place->was_scalar) return x.tensor;
  Formula first = x.tensor;
  if (!offset_of(row, x.place->axis, x.place->outer).is(1)) {
    const auto [before, after] = around(row, *x.place);
    first = x.tensor.in_shape(joined(joined(before, {rows_}), after));
    first = first.transposed(inverse(first_axis_at(before.size(), first.rank())));
  }
  return first.in_shape(joined({rows_}, row), {x.tensor});
}

Rows RowMover::unstacked(Formula stack, Place place) const {
  if (place.was_scalar) return {stack, place};
  const Shape row = part(stack.shape(), 1, stack.rank());
  Formula ordered = stack;
  if (!offset_of(row, place.axis, place.outer).is(1)) {
    const auto [before, after] = around(row, place);
    ordered = stack.in_shape(joined(joined({rows_}, before), after));
    ordered = ordered.transposed(first_axis_at(before.size(), ordered.rank()));
  }
  Shape shape = row;
  shape[place.axis] = shape[place.axis] * rows_;
  return {ordered.in_shape(std::move(shape), {stack}), place};
}

Rows RowMover::moved(const Rows& x, size_t axis, Dim outer) const {
  if (x.place && x.place->axis == axis && x.place->outer == outer) return x;
  Shape row = x.row_shape();
  const Place place{axis, outer, checked_quotient(row.at(axis), outer)};
  if (!x.place && row[axis].is(1)) return {repeated(x.tensor, axis), place};
  if (!x.place || offset_of(row, axis, outer) != offset_of(row, x.place->axis, x.place->outer))
    return unstacked(stacked(x), place);
  row[axis] = row[axis] * rows_;
  return {x.tensor.in_shape(std::move(row)), place};
}

Formula one_of_equal_rows(Formula shared, size_t axis, Dim outer, int64_t old_rows) {
  const Shape shape = shared.shape();
  const Dim inner = checked_quotient(shape[axis], outer * old_rows);
  const TensorPtr& tensor = shared.rewriter().constant(shared);
  const Dim groups = offset_of(shape, axis, outer);
  const bool are_equal = tensor && groups.is_constant() ? are_equal_blocks(*tensor, groups.value(), old_rows)
                                                        : is_uniform(shared, shape.size() - axis, 0);
  decline_unless(are_equal, "another input of it may differ from row to row, and was made for the old batch");
  if (outer.is(1)) return shared.sliced(axis, 0, inner);
  const Shape before = part(shape, 0, axis), after = part(shape, axis + 1, shape.size());
  const Formula apart = shared.in_shape(joined(joined(before, {outer, inner * old_rows}), after));
  return apart.sliced(axis + 1, 0, inner).in_shape(joined(joined(before, {outer * inner}), after));
}

}  // namespace ofn
