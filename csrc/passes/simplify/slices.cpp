// Slices that share out one axis of a tensor become one Split, and those that undo a Concat go.
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

// Two halves stay, since that is how runtimes know a rotary embedding.
constexpr size_t kFewestParts = 3;
constexpr int64_t kMostSlices = 64;

struct Part {
  const Node* slice;
  int64_t axis, start, end;
};

// The node may lie ahead of the walk, so only the arguments that the file spells out count.
std::optional<Part> part_of(Rewriter& rewriter, const Node& slice, const Shape& whole) {
  const auto number = [&](size_t input, std::optional<int64_t> fallback = {}) {
    if (!slice.input(input)) return fallback;
    const TensorPtr list = rewriter.literal(slice.input(input));
    const bool is_one_number = list && list->shape() == Ints{1} && is_signed(list->type());
    return is_one_number ? std::optional(list->values<int64_t>()[0]) : std::nullopt;
  };
  const auto start = number(1), end = number(2), axis = number(3, 0);
  if (!start || !end || !axis || number(4, 1) != 1 || !slice.output()) return std::nullopt;
  const size_t place = checked_axis(*axis, whole.size());
  if (!whole[place].is_constant()) return std::nullopt;
  const int64_t size = whole[place].value();
  const auto clamped = [&](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size); };
  return Part{&slice, int64_t(place), clamped(*start), clamped(*end)};
}

// The input of `concat` that starts there and has that shape, or null.
const Value* joined_part(Rewriter& rewriter, const Node& concat, size_t axis, Dim start, const Value* like) {
  const Shape* wanted = rewriter.shape(like);
  if (!wanted || checked_axis(concat.int_or("axis", 0), wanted->size()) != axis) return nullptr;
  Dim reached = 0;
  for (const Value* input : concat.inputs) {
    const Shape* own = rewriter.shape(input);
    if (!own) return nullptr;
    if (reached == start && *own == *wanted) return input;
    reached = reached + (*own)[axis];
  }
  return nullptr;
}

const Value* split_into_at_least(size_t fewest, Rewriter& rewriter, const Node& node) {
  const Value* data = node.input(0);
  const Shape* shape = rewriter.shape(data);
  if (!shape || data->uses < int64_t(fewest) || data->uses > kMostSlices) return nullptr;
  const auto own =
      rewriter.constant(data) || rewriter.facts(data).elements ? std::nullopt : part_of(rewriter, node, *shape);
  if (!own) return nullptr;
  std::vector<Part> parts;
  data->all_uses([&](const Use& use) {
    const bool is_sibling = use.node && use.node->is("Slice") && use.input() == 0 && use.node->graph == node.graph;
    const auto part =
        is_sibling && !rewriter.has_passed(*use.node) ? part_of(rewriter, *use.node, *shape) : std::nullopt;
    if (part && part->axis == own->axis) parts.push_back(*part);
    return true;
  });
  std::ranges::sort(parts, {}, &Part::start);
  Ints sizes;
  int64_t reached = 0;
  for (const Part& part : parts) {
    if (part.start != reached || part.end <= part.start) return nullptr;
    sizes.push_back(part.end - part.start);
    reached = part.end;
  }
  if (parts.size() < fewest || !(*shape)[own->axis].is(reached)) return nullptr;

  const std::vector<const Value*> results = emit_split(rewriter, data, own->axis, sizes);
  const Value* result = nullptr;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (parts[index].slice == &node) {
      result = results[index];
    } else {
      rewriter.replace(parts[index].slice->output(), results[index]);
    }
  }
  return result;
}

}  // namespace

// Slice and Split.
const Value* undo_concat(Rewriter& rewriter, const Node& node) {
  const Node* concat = rewriter.peek(node.input(0), "Concat");
  const Shape* whole = concat && std::ssize(concat->inputs) <= kMostSlices ? rewriter.shape(node.input(0)) : nullptr;
  if (!whole) return nullptr;
  if (node.is("Slice")) {
    const auto slices = slice_arguments(rewriter.op(node));
    if (!slices || slices->size() != 1 || !(*slices)[0].step.is(1)) return nullptr;
    const AxisSlice& slice = (*slices)[0];
    return joined_part(rewriter, *concat, slice.axis, slice_extent(slice, (*whole)[slice.axis]).first, node.output());
  }
  const size_t axis = checked_axis(node.int_or("axis", 0), whole->size());
  std::vector<const Value*> parts;
  Dim start = 0;
  for (const Value* output : node.outputs) {
    if (!rewriter.shape(output)) return nullptr;
    parts.push_back(joined_part(rewriter, *concat, axis, start, output));
    start = start + (*rewriter.shape(output))[axis];
  }
  return rewriter.replace_outputs(parts);
}

const Value* split_for_slices(Rewriter& rewriter, const Node& node) {
  return split_into_at_least(kFewestParts, rewriter, node);
}

// For a converter that objects to the Slices.
const Value* split_for_two_slices(Rewriter& rewriter, const Node& node) {
  return split_into_at_least(2, rewriter, node);
}

}  // namespace ofn
