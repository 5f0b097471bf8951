// Each rewrite here makes a value depend on fewer nodes, and leaves alone the forms that it produces.
#include "ops/slice.h"
#include "passes/view_plans.h"

namespace ofn {
namespace {

// Some axes of one tensor.
struct Reading {
  const Value* tensor = nullptr;
  size_t rank = 0;
  Ints axes;

  bool is_range() const {
    return std::ranges::adjacent_find(axes, [](int64_t a, int64_t b) { return b != a + 1; }) == axes.end();
  }
  bool is_whole() const { return is_range() && axes.size() == rank; }
};

// Where `elements` can all be read: in the tensor in which the first symbol among them first appears.
// Other expressions may be cheaper to compute than to read, so they are read only on request.
std::optional<Reading> plan_reading(const Rewriter& rewriter, const Shape& elements, bool any_expression = false) {
  const auto symbol = std::ranges::find_if_not(elements, &Dim::is_constant);
  const bool readable =
      symbol != elements.end() && symbol->expr() && (any_expression || symbol->expr()->kind == Expr::Kind::kSymbol);
  const auto origin = readable ? rewriter.in_scope().shapes.origin(*symbol) : std::nullopt;
  if (!origin) return std::nullopt;
  const Shape& shape = *rewriter.shape(origin->tensor);
  Reading reading{origin->tensor, shape.size(), {}};
  for (const Dim element : elements) {
    const size_t next = reading.axes.empty() ? 0 : size_t(reading.axes.back()) + 1;
    const auto found =
        next < shape.size() && shape[next] == element ? shape.begin() + next : std::ranges::find(shape, element);
    if (found == shape.end()) return std::nullopt;
    reading.axes.push_back(found - shape.begin());
  }
  return reading;
}

bool needs_only_shape(Rewriter& rewriter, const Reading& reading, bool scalar) {
  return !scalar && (reading.is_whole() || (reading.is_range() && rewriter.opset() >= 15));
}

const Value* emit_reading(Rewriter& rewriter, const Reading& reading, bool scalar) {
  if (!scalar && reading.is_whole()) return rewriter.emit("Shape", {reading.tensor});
  if (needs_only_shape(rewriter, reading, scalar)) {
    return rewriter.emit(
        "Shape", {reading.tensor},
        {Attribute::of_int("end", reading.axes.back() + 1), Attribute::of_int("start", reading.axes[0])});
  }
  const Value* whole = rewriter.emit("Shape", {reading.tensor});
  return rewriter.emit("Gather",
                       {whole, rewriter.emit_constant(Tensor::of(
                                   ElemType::kInt64, scalar ? Ints{} : Ints{std::ssize(reading.axes)}, reading.axes))});
}

// A run of a vector's elements, and how to get it: as a constant, as it exists, from a scalar, or by reading it.
struct Piece {
  Shape elements;
  const Value* existing = nullptr;
  std::optional<Reading> reading = {};
};

std::optional<std::vector<Piece>> plan_pieces(Rewriter& rewriter, const Shape& elements) {
  const ShapeTable& table = rewriter.in_scope().shapes;
  std::vector<Piece> pieces;
  for (auto next = elements.begin(); next != elements.end(); next += std::ssize(pieces.back().elements)) {
    if (next->is_constant()) {
      pieces.push_back(
          {Shape(next, std::find_if_not(next, elements.end(), [](Dim dim) { return dim.is_constant(); }))});
      continue;
    }
    Piece piece;
    for (auto end = elements.end(); end != next && !piece.existing; --end) {
      piece.elements.assign(next, end);
      piece.existing = table.find(ElemType::kInt64, {end - next}, piece.elements);
      // Building on another Concat would only be flattened again.
      if (rewriter.peek(piece.existing, "Concat")) piece.existing = nullptr;
    }
    if (!piece.existing) piece.reading = plan_reading(rewriter, piece.elements);
    if (!piece.existing && !piece.reading) piece.existing = table.find(ElemType::kInt64, {}, piece.elements);
    if (!piece.existing && !piece.reading) return std::nullopt;
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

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

  std::vector<const Value*> inputs;
  for (const Piece& piece : *pieces) {
    const Value* value = piece.reading    ? emit_reading(rewriter, *piece.reading, false)
                         : piece.existing ? piece.existing
                                          : rewriter.emit_constant(*static_shape(piece.elements));
    inputs.push_back(rewriter.shape(value)->empty() ? emit_view(rewriter, value, {"Unsqueeze", {0}}) : value);
  }
  return rewriter.emit("Concat", std::move(inputs), {Attribute::of_int("axis", 0)});
}

// The target becomes a constant. One that already is changes only to literals.
const Value* fix_reshape_target(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const Shape* shape = rewriter.shape(node.output());
  const auto plan = shape ? plan_reshape(op.shape(), *shape, op.opset) : std::nullopt;
  if (!plan) return nullptr;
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
