// Each rewrite here makes a value depend on fewer nodes, and leaves alone the forms that it produces.
#include "ops/slice.h"
#include "rewrite/emit/sizes.h"
#include "rewrite/emit/view_plans.h"

namespace ofn {
namespace {

// The elements of a scalar or a vector of int64 that is not constant, or null.
const Shape* size_elements(Rewriter& rewriter, const Node& node) {
  const Facts& facts = rewriter.facts(node.output());
  const bool are_sizes = facts.elements && facts.type.elem == ElemType::kInt64 && facts.type.shape->size() <= 1;
  return are_sizes && rewriter.opset() >= 9 ? &*facts.elements : nullptr;
}

}  // namespace

const Value* reuse_shape_value(Rewriter& rewriter, const Node& node) {
  return rewriter.in_scope().shapes.equal_value(rewriter.facts(node.output()));
}

// A symbol is read where it first appears, which frees whatever lay between. So is a size that went through int32.
const Value* read_at_origin(Rewriter& rewriter, const Node& node) {
  const Shape* elements = size_elements(rewriter, node);
  const auto reading = elements ? plan_reading(rewriter, *elements, node.is("Cast")) : std::nullopt;
  if (!reading) return nullptr;
  const bool scalar = rewriter.shape(node.output())->empty(), one_node = needs_only_shape(rewriter, *reading, scalar);
  const auto reads_origin = [&](const Node* shape) { return shape && shape->input(0) == reading->tensor; };
  const bool is_direct = node.is("Shape") ? reads_origin(&node) || !one_node
                                          : !one_node && node.rule->has(kMovesFirst) &&
                                                reads_origin(rewriter.peek(node.input(0), "Shape"));
  return is_direct ? nullptr : emit_reading(rewriter, *reading, scalar);
}

// The same for all the Gathers of one Shape at once, where none of them alone would free it.
const Value* gather_at_origin(Rewriter& rewriter, const Node& node) {
  constexpr int64_t kMostReaders = 16;
  const Value* sizes = node.input(0);
  if (!size_elements(rewriter, node) || sizes->uses < 2 || sizes->uses > kMostReaders) return nullptr;
  const Node* shape = rewriter.absorb(sizes, "Shape", sizes->uses);
  if (!shape || !rewriter.facts(sizes).elements) return nullptr;
  const Shape& all = *rewriter.facts(sizes).elements;
  std::vector<std::pair<const Node*, Reading>> readings;
  const bool all_can_move = sizes->all_uses([&](const Use& use) {
    const bool is_gather = use.node && use.node->is("Gather") && use.node->graph == node.graph && use.input() == 0;
    const TensorPtr index = is_gather ? rewriter.literal(use.node->input(1)) : nullptr;
    if (!index || !index->shape().empty() || !is_signed(index->type())) return false;
    const auto reading = plan_reading(rewriter, {all[checked_axis(index->values<int64_t>()[0], all.size())]}, true);
    if (reading) readings.emplace_back(use.node, *reading);
    return reading && reading->tensor != shape->input(0) && reading->tensor == readings[0].second.tensor;
  });
  if (!all_can_move) return nullptr;
  const Value *origin = rewriter.emit("Shape", {readings[0].second.tensor}), *result = nullptr;
  std::ranges::sort(readings, {}, [](const auto& entry) { return entry.first->id; });
  for (const auto& [gather, reading] : readings) {
    const Value* size =
        rewriter.emit("Gather", {origin, rewriter.emit_constant(Tensor::of(ElemType::kInt64, {}, reading.axes))});
    if (gather == &node) {
      result = size;
    } else {
      rewriter.replace(gather->output(), size);
    }
  }
  return result;
}

// A vector that took a detour, as Pad's amounts and Expand's target do, is put together from its pieces.
const Value* assemble_shape_value(Rewriter& rewriter, const Node& node) {
  if (!size_elements(rewriter, node)) return nullptr;
  const Shape& elements = *size_elements(rewriter, node);
  if (plan_reading(rewriter, elements)) return nullptr;
  if (node.is("Shape") && node.input(0)->uses > 1) return nullptr;
  const auto pieces = elements.size() > 1 ? plan_pieces(rewriter, elements) : std::nullopt;
  if (!pieces || pieces->size() < 2 || (node.is("Concat") && pieces->size() >= node.inputs.size())) return nullptr;
  // One node that works on what is there already is as good as a Concat.
  const auto is_new = [&](const Piece& piece) {
    return piece.reading || (piece.existing && rewriter.shape(piece.existing)->empty());
  };
  const auto is_last_reader = [&](const Value* input) {
    return input && input->uses <= 1 && !rewriter.constant(input) && input->producer;
  };
  if (std::ranges::any_of(*pieces, is_new) && (node.is("Concat") || std::ranges::none_of(node.inputs, is_last_reader)))
    return nullptr;
  if (node.is("Shape") && std::ranges::any_of(*pieces, [&](const Piece& piece) {
        return piece.reading && piece.reading->tensor == node.input(0);
      }))
    return nullptr;

  return emit_pieces(rewriter, *pieces);
}

// The target becomes a constant. One that folds changes only to literals, and a stored one stays as converters know it.
const Value* fix_reshape_target(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const Shape* shape = rewriter.shape(node.output());
  const auto plan = shape ? plan_reshape(op.shape(), *shape, op.opset) : std::nullopt;
  if (!plan || rewriter.stored(node.input(1))) return nullptr;
  if (op.constant(1) &&
      (std::ranges::any_of(plan->list, [](int64_t size) { return size <= 0; }) || op.ints(1) == plan->list))
    return nullptr;
  return emit_view(rewriter, node.input(0), *plan);
}

// Sizes that the input has already need not be computed, since 1 keeps them.
const Value* fix_expand_target(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  auto target = op.elements(1);
  if (!target || !op.shape() || op.constant(1)) return nullptr;
  for (size_t back = 1; back <= std::min(target->size(), op.shape()->size()); ++back) {
    Dim& size = (*target)[target->size() - back];
    const Dim own = (*op.shape())[op.shape()->size() - back];
    if (broadcast(own, size) == own) size = 1;
  }
  const auto sizes = static_shape(*target);
  return sizes ? rewriter.emit("Expand", {node.input(0), rewriter.emit_constant(*sizes)}) : nullptr;
}

// Sizes that are whole multiples of the input's become scales, which say exactly the same.
const Value* fix_resize_sizes(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const auto sizes = op.has(3) && op.shape() && !op.constant(3) ? op.elements(3) : std::nullopt;
  if (!sizes || node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return nullptr;
  // Runtimes multiply a size by its scale in float32. The side of an image fits that, and the length of a sound may
  // not.
  if (op.shape()->size() < 4) return nullptr;
  constexpr int64_t kLargestScale = 1024;
  Ints scales;
  for (const int64_t axis : node.ints_or("axes", all_axes(op.shape()->size()))) {
    const Dim own = (*op.shape())[checked_axis(axis, op.shape()->size())];
    const Dim scale = own.is(0) ? Dim() : exact_div((*sizes)[scales.size()], own);
    if (!scale.is_constant() || scale.value() < 1 || scale.value() > kLargestScale) return nullptr;
    scales.push_back(scale.value());
  }
  const Value* constant = rewriter.emit_constant(Tensor::of(ElemType::kFloat, {std::ssize(scales)}, scales));
  return rewriter.emit("Resize", {node.input(0), node.input(1), constant}, node.attributes);
}

// A bound at a fixed distance from the end of its axis becomes a negative constant.
const Value* fix_slice_bounds(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const auto slices = op.opset >= 10 ? slice_arguments(op) : std::nullopt;
  if (!slices || op.elem(1) != ElemType::kInt64) return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  for (const size_t input : {1, 2}) {
    Shape bounds;
    for (const AxisSlice& slice : *slices) {
      const Dim bound = input == 1 ? slice.start : slice.end, offset = bound - (*op.shape())[slice.axis];
      const bool from_end =
          !bound.is_constant() && offset.is_constant() && prove_at_most(0, bound) && prove_less(0, slice.step);
      bounds.push_back(!from_end ? bound : offset.value() < 0 ? offset : Dim(INT64_MAX));
    }
    if (const auto fixed = static_shape(bounds); fixed && !op.constant(input))
      inputs[input] = rewriter.emit_constant(*fixed);
  }
  return inputs == node.inputs ? nullptr : rewriter.emit("Slice", std::move(inputs));
}

}  // namespace ofn
