#include "passes/index_grid.h"

namespace ofn {
namespace {

constexpr int kDeepestGrid = 8;

// Of every `every`th number, from `first` on.
std::optional<Grid> grid_of_numbers(const Ints& numbers, const Ints& shape, size_t first, size_t every) {
  const auto at = [&](int64_t place) { return numbers[first + size_t(place) * every]; };
  const auto is_index = [](int64_t number) { return number >= -limits::kLargestDim && number <= limits::kLargestDim; };
  if (numbers.empty() || !std::ranges::all_of(numbers, is_index)) return std::nullopt;
  Grid grid{as_shape(shape), Shape(shape.size(), 0), at(0)};
  // From the last axis outwards, each layer must be the one before it plus the stride.
  int64_t inner = 1;
  for (size_t axis = shape.size(); axis-- > 0; inner *= shape[axis]) {
    if (shape[axis] == 1) continue;
    const int64_t stride = at(inner) - at(0);
    for (int64_t place = inner; place < inner * shape[axis]; ++place) {
      if (at(place) - at(place - inner) != stride) return std::nullopt;
    }
    grid.strides[axis] = stride;
  }
  return grid;
}

Ints numbers_of(Rewriter& rewriter, const Tensor& tensor) {
  rewriter.runtime().charge(capped_multiply(tensor.count(), sizeof(int64_t)));
  return tensor.values<int64_t>();
}

// Only where axes of size 1 come and go.
std::optional<Grid> reshaped(const Grid& grid, const Shape& to) {
  Grid result{to, Shape(to.size(), 0), grid.offset};
  size_t next = 0;
  for (size_t axis = 0; axis < grid.shape.size(); ++axis) {
    if (grid.shape[axis].is(1)) continue;
    while (next < to.size() && to[next].is(1)) ++next;
    if (next == to.size() || to[next] != grid.shape[axis]) return std::nullopt;
    result.strides[next++] = grid.strides[axis];
  }
  const bool rest_is_units = std::all_of(to.begin() + next, to.end(), [](Dim size) { return size.is(1); });
  return rest_is_units ? std::optional(result) : std::nullopt;
}

std::optional<Grid> broadcast_to(const Grid& grid, const Shape& to) {
  if (grid.shape.size() > to.size()) return std::nullopt;
  Grid result{to, joined(Shape(to.size() - grid.shape.size(), 0), grid.strides), grid.offset};
  for (size_t back = 1; back <= grid.shape.size(); ++back) {
    const bool stays = grid.shape[grid.shape.size() - back] == to[to.size() - back];
    if (!stays && !result.strides[to.size() - back].is(0)) return std::nullopt;
  }
  return result;
}

std::optional<Grid> combined(const Node& node, Grid a, Grid b) {
  const auto is_level = [](const Grid& grid) { return grid.strides == Shape(grid.strides.size(), 0); };
  if (node.is("Mul") && is_level(a)) std::swap(a, b);
  if (node.is("Mul") && !is_level(b)) return std::nullopt;
  for (size_t axis = 0; axis < a.strides.size(); ++axis)
    a.strides[axis] = node.is("Mul") ? a.strides[axis] * b.offset : a.strides[axis] + b.strides[axis];
  a.offset = node.is("Mul") ? a.offset * b.offset : a.offset + b.offset;
  return a;
}

std::optional<Grid> follow(Rewriter& rewriter, const Value* value, int depth) {
  if (!value || depth > kDeepestGrid || !rewriter.shape(value) || !is_signed(rewriter.elem(value))) return std::nullopt;
  const Facts& facts = rewriter.facts(value);
  const Shape shape = *facts.type.shape;
  if (facts.constant) return grid_of_numbers(numbers_of(rewriter, *facts.constant), facts.constant->shape(), 0, 1);
  if (facts.elements && facts.elements->size() == 1) return Grid{shape, Shape(shape.size(), 0), (*facts.elements)[0]};
  const Node* node = rewriter.peek(value);
  if (!node) return std::nullopt;
  const auto input = [&](size_t index) { return follow(rewriter, node->input(index), depth + 1); };
  const auto operand = [&](size_t index) {
    const auto grid = input(index);
    return grid ? broadcast_to(*grid, shape) : std::nullopt;
  };
  if (node->is("Range")) {
    const auto start = input(0), step = input(2);
    return start && step ? std::optional(Grid{shape, {shape[0].is(1) ? 0 : step->offset}, start->offset})
                         : std::nullopt;
  }
  if (node->rule->has(kView)) {
    const auto grid = input(0);
    return grid ? reshaped(*grid, shape) : std::nullopt;
  }
  if (node->is("Expand")) return operand(0);
  if (facts.type.elem != ElemType::kInt64) return std::nullopt;  // narrower arithmetic may wrap
  if (node->is("Cast")) return input(0);
  const auto a = node->is("Add") || node->is("Mul") ? operand(0) : std::nullopt, b = a ? operand(1) : std::nullopt;
  return b ? combined(*node, *a, *b) : std::nullopt;
}

// One grid for each entry of the last axis, and without that axis.
std::optional<std::vector<Grid>> coordinates_of(Rewriter& rewriter, const Value* indices) {
  const Shape* known = rewriter.shape(indices);
  if (!known || known->empty() || !known->back().is_constant() || !is_signed(rewriter.elem(indices)))
    return std::nullopt;
  const auto count = size_t(known->back().value());
  const Shape shape = part(*known, 0, known->size() - 1);
  const TensorPtr constant = rewriter.constant(indices);
  const Node* concat = count > 1 && !constant ? rewriter.peek(indices, "Concat") : nullptr;
  const bool is_stack = concat && concat->inputs.size() == count &&
                        checked_axis(concat->int_or("axis", 0), known->size()) == shape.size();
  if (count == 0 || count > limits::kRank || (count > 1 && !constant && !is_stack)) return std::nullopt;

  const Ints numbers = constant ? numbers_of(rewriter, *constant) : Ints{};
  std::vector<Grid> coordinates;
  for (size_t index = 0; index < count; ++index) {
    auto grid = constant ? grid_of_numbers(numbers, *static_shape(shape), index, count)
                         : follow(rewriter, is_stack ? concat->input(index) : indices, 0);
    if (grid) grid = reshaped(*grid, shape);
    if (!grid) return std::nullopt;
    coordinates.push_back(std::move(*grid));
  }
  return coordinates;
}

}  // namespace

bool Grid::counts_from_zero() const {
  Dim inner = 1;
  for (size_t axis = shape.size(); axis-- > 0; inner = inner * shape[axis]) {
    if (!shape[axis].is(1) && strides[axis] != inner) return false;
  }
  return offset.is(0);
}

std::optional<Grid> grid_of(Rewriter& rewriter, const Value* indices) { return follow(rewriter, indices, 0); }

std::optional<Block> block_of(Rewriter& rewriter, const Value* indices) {
  const auto coordinates = coordinates_of(rewriter, indices);
  if (!coordinates) return std::nullopt;
  const Shape& shape = (*coordinates)[0].shape;
  Block block;
  size_t next = 0;
  const auto skip_units = [&] {
    while (next < shape.size() && shape[next].is(1)) ++next;
  };
  skip_units();
  for (const Grid& grid : *coordinates) {
    Shape expected(shape.size(), 0);
    const bool moves = grid.strides != expected;
    if (moves && next < shape.size()) expected[next] = 1;
    if (grid.strides != expected || grid.offset.is_unknown()) return std::nullopt;
    block.starts.push_back(grid.offset);
    block.extents.push_back(moves ? shape[next++] : 1);
    skip_units();
  }
  return next == shape.size() ? std::optional(block) : std::nullopt;
}

}  // namespace ofn
