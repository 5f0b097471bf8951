// Indexing along several axes, as indexing along one: the axes are merged, and the indices become places in that.
#include "passes/lower/flat_indexing.h"

#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int kDeepestSource = 8;

bool is_never_negative(Rewriter& rewriter, const Value* indices) {
  for (int depth = 0; depth < kDeepestSource && indices->producer; ++depth) {
    const Node& source = *indices->producer;
    if (source.is("TopK") ? indices->place == 1 : source.is("ArgMax") || source.is("ArgMin") || source.is("NonZero"))
      return true;
    if (!source.rule || !source.rule->has(kMovesFirst) || !source.input(0)) break;
    indices = source.input(0);
  }
  const TensorPtr& known = rewriter.constant(indices);
  return known && known->all_of<double>(rewriter.runtime(), [](double index) { return index >= 0; });
}

// The smallest tensor that is broadcast into `indices`, with all their axes.
Formula before_repeats(Formula indices) {
  Rewriter& rewriter = indices.rewriter();
  const Shape whole = indices.shape();
  const auto only_broadcasts = [](Dim own, Dim full) { return own.is(1) || own == full; };
  while (const Node* source = rewriter.peek(indices)) {
    const Shape* own = source->is("Expand") || source->is("Tile") ? rewriter.shape(source->input(0)) : nullptr;
    if (!own || !std::ranges::equal(joined(Shape(whole.size() - own->size(), 1), *own), whole, only_broadcasts)) break;
    indices = indices.with(source->input(0));
  }
  return indices.unsqueezed(all_axes(whole.size() - indices.rank()));
}

Formula with_front_merged(Formula data, size_t axes) {
  const Shape shape = data.shape();
  return data.in_shape(joined({product(part(shape, 0, axes))}, part(shape, axes, shape.size())));
}

// The place, among the first `count` axes of `data`, of the element that has the index index_along(a) on each axis a.
// Null stands for 0.
template <class Index>
Formula place_in(Formula data, size_t count, Index index_along) {
  const Value* place = nullptr;
  Formula stride = data.integer(1);
  for (size_t axis = count; axis-- > 0;) {
    if (const Value* index = index_along(axis)) place = (data.with(index) * stride).plus_if_given(place);
    stride = stride * data.size(int64_t(axis));
  }
  return data.with(place);
}

// For GatherElements and its kin. `indices` has the first `count` axes of `whole`, or 1 in the place of some.
Formula places_of_elements(Formula data, Formula whole, Formula indices, size_t axis, size_t count) {
  return place_in(data, count, [&](size_t other) -> const Value* {
    if (other == axis) return counted_from_front(indices, data.size(int64_t(axis)));
    if (whole.dim(int64_t(other)).is(1)) return nullptr;
    return whole.positions(int64_t(other)).followed_by_ones(count - 1 - other);
  });
}

}  // namespace

Formula counted_from_front(Formula indices, Formula size) {
  const Formula wide = indices.as(ElemType::kInt64);
  return is_never_negative(indices.rewriter(), indices) ? wide : wide + wide.is_negative().as(ElemType::kInt64) * size;
}

const Value* gather_for_elements(Rewriter& rewriter, const Node& node) {
  const Formula data(rewriter, node.input(0)), whole(rewriter, node.input(1));
  const Shape shape = data.shape(), result = whole.shape();
  decline_unless(shape.size() == result.size(), "its inputs differ in rank");
  const size_t axis = checked_axis(node.int_or("axis", 0), shape.size());
  Formula indices = before_repeats(whole);
  if (indices.dim(int64_t(axis)) != result[axis]) indices = whole;
  const Shape varied = indices.shape();

  // Along such an axis the indices stay the same, and all of the data is taken.
  const auto is_carried = [&](size_t other) { return varied[other].is(1) && result[other] == shape[other]; };
  size_t first = 0, end = shape.size();
  while (first < axis && is_carried(first)) ++first;
  while (end > axis + 1 && is_carried(end - 1)) --end;
  if (first == axis && end == axis + 1) return data.picked(int64_t(axis), indices.in_shape({varied[axis]}));
  const Formula places = places_of_elements(data, whole, indices.in_shape(part(varied, 0, end)), axis, end);
  return with_front_merged(data, end).picked(0, places);
}

const Value* gather_for_tuples(Rewriter& rewriter, const Node& node) {
  const Formula data(rewriter, node.input(0)), tuples(rewriter, node.input(1));
  const Dim width = tuples.dim(-1);
  decline_unless(width.is_constant() && width.value() > 0, "the length of its index tuples is not known");
  const size_t batch = node.int_or("batch_dims", 0), last = tuples.rank() - 1, count = batch + width.value();
  decline_unless(batch <= last && count <= data.rank(), "its indices do not fit its data");
  const auto index_along = [&](size_t axis) {
    return width.is(1) ? tuples.squeezed({int64_t(last)})
                       : tuples.picked(int64_t(last), data.integer(int64_t(axis - batch)));
  };
  const bool has_no_batch = std::ranges::all_of(part(data.shape(), 0, batch), [](Dim size) { return size.is(1); });
  if (width.is(1) && has_no_batch) return with_front_merged(data, count).picked(0, index_along(batch));
  const Formula places = place_in(data, count, [&](size_t axis) -> const Value* {
    if (axis >= batch) return counted_from_front(index_along(axis), data.size(int64_t(axis)));
    return data.positions(int64_t(axis)).followed_by_ones(last - 1 - axis);
  });
  return with_front_merged(data, count).picked(0, places);
}

const Value* scatter_tuples_for_elements(Rewriter& rewriter, const Node& node) {
  const Formula data(rewriter, node.input(0)), indices(rewriter, node.input(1)), updates(rewriter, node.input(2));
  const size_t rank = data.rank(), axis = checked_axis(node.int_or("axis", 0), rank);
  decline_unless(indices.rank() == rank, "its inputs differ in rank");
  const Formula places = places_of_elements(data, indices, indices, axis, rank);
  // ONNX Runtime's ScatterND reduces no narrow floats.
  const bool widens = is_float(data.type()) && node.string_or("reduction", "none") != "none";
  const auto line = [&](Formula value) { return (widens ? value.widened() : value).reshaped({-1}); };
  const Value* scattered = rewriter.emit("ScatterND", {line(data), places.reshaped({-1, 1}), line(updates)},
                                         without(node.attributes, "axis"));
  return data.with(scattered).as(data.type()).in_shape(data.shape(), {data});
}

}  // namespace ofn
