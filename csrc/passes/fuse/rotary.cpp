// Pairs of a head's numbers, each turned by an angle of its position, become a RotaryEmbedding.
#include "ops/layout.h"
#include "passes/fuse/equal_sizes.h"
#include "passes/fuse/spelling.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int kDeepestTable = 8;

struct Rotation {
  const Value *x, *cosines, *sines;
  bool interleaved = false;
  bool has_doubled_tables = false;  // each number stands twice, once for each half
};

// The first or the second numbers of the pairs.
struct Half {
  const Value* x;
  bool is_second, interleaved;
  bool operator==(const Half&) const = default;
};

std::optional<int64_t> half_of_last_size(Rewriter& rewriter, const Value* value) {
  const Shape* shape = rewriter.shape(value);
  const Dim size = shape && !shape->empty() ? shape->back() : Dim();
  return size.is_constant() && size.value() > 0 && size.value() % 2 == 0 ? std::optional(size.value() / 2)
                                                                         : std::nullopt;
}

bool is_on_last_axis(Rewriter& rewriter, const Node& node) {
  const Shape* shape = rewriter.shape(node.output());
  return shape && checked_axis(node.int_or("axis", 0), shape->size()) + 1 == shape->size();
}

std::optional<Half> half(Rewriter& rewriter, const Value* value) {
  const Node* cut = value->producer ? peek_any(rewriter, value->producer->output(), "Slice Split") : nullptr;
  const auto count = cut ? half_of_last_size(rewriter, cut->input(0)) : std::nullopt;
  if (!count || !rewriter.shape(value)) return std::nullopt;
  const Shape& whole = *rewriter.shape(cut->input(0));
  if (whole.size() != 4 || *rewriter.shape(value) != Shape{whole[0], whole[1], whole[2], *count}) return std::nullopt;
  if (cut->is("Split"))
    return cut->outputs.size() == 2 ? std::optional(Half{cut->input(0), value->place == 1, false}) : std::nullopt;
  std::optional<Half> found;
  for (const AxisSlice& slice : slice_arguments(rewriter.op(*cut)).value_or(std::vector<AxisSlice>{})) {
    if (slice.axis != 3 && !slice.step.is(1)) return std::nullopt;
    if (slice.axis != 3 || !(slice.step.is(1) || slice.step.is(2))) continue;
    const Dim first = slice_extent(slice, 2 * *count).first;
    if (first.is(0) || first.is(slice.step.is(2) ? 1 : *count)) found = {cut->input(0), !first.is(0), slice.step.is(2)};
  }
  return found;
}

// The first half, if the two are the halves of one tensor.
std::optional<Half> halves(Rewriter& rewriter, const Value* first, const Value* second) {
  const auto found = half(rewriter, first);
  return found && !found->is_second && half(rewriter, second) == Half{found->x, true, found->interleaved}
             ? found
             : std::nullopt;
}

// Whether the second half of the last axis provably repeats the first.
bool is_doubled(Spelling& spelling, const Value* table, int depth = 0) {
  Rewriter& rewriter = spelling.rewriter;
  const auto count = half_of_last_size(rewriter, table);
  if (!count || depth > kDeepestTable) return false;
  if (const TensorPtr& tensor = rewriter.constant(table)) {
    rewriter.runtime().charge(tensor->bytes());
    const Lease lease = tensor->read();
    const int64_t size = *count * width(tensor->type());
    for (int64_t row = 0; row < lease.size; row += 2 * size) {
      if (lease.view().substr(row, size) != lease.view().substr(row + size, size)) return false;
    }
    return true;
  }
  const Node* node = rewriter.peek(table);
  if (!node) return false;
  if (node->is("Concat"))
    return node->inputs.size() == 2 && node->input(0) == node->input(1) && is_on_last_axis(rewriter, *node);
  const Value* source = node->input(0);
  if (node->is("Mul") || node->is("Div")) {
    const auto step = spelling.step_of(*node);
    return step && is_doubled(spelling, step->data, depth + 1);
  }
  if (!source || half_of_last_size(rewriter, source) != count) return false;
  const size_t last = rewriter.shape(source)->size() - 1;
  const auto leaves_rows = [&](const AxisSlice& slice) { return slice.axis != last || slice.step.is(1); };
  const auto slices = node->is("Slice") ? slice_arguments(rewriter.op(*node)) : std::nullopt;
  const bool keeps_rows = node->rule->has(kView) || lists("Cast Cos Expand Sin", node->op_type) ||
                          (slices && std::ranges::all_of(*slices, leaves_rows)) ||
                          (node->is("Gather") && checked_axis(node->int_or("axis", 0), last + 1) != last) ||
                          (node->is("Transpose") && permutation(*node, last + 1).back() == int64_t(last));
  return keeps_rows && is_doubled(spelling, source, depth + 1);
}

std::optional<Rotation> rotation_in_sum(Rewriter& rewriter, const Node& sum) {
  enum { kX, kCosines, kSines, kTurned, kFirst, kSecond };
  static const Pattern kTurn = Pattern("Concat", {Pattern("Neg", {any(kSecond)}), any(kFirst)}).as(kTurned);
  static const Pattern kFormula = any(kX) * any(kCosines) + kTurn * any(kSines);
  Spelling spelling(rewriter, sum);
  const auto found = match(rewriter, sum, kFormula, [&](const Match& m) {
    return m.node(kTurned).inputs.size() == 2 && is_on_last_axis(rewriter, m.node(kTurned)) &&
           halves(rewriter, m[kFirst], m[kSecond]) == Half{m[kX], false, false} && is_doubled(spelling, m[kCosines]) &&
           is_doubled(spelling, m[kSines]);
  });
  return found ? std::optional(Rotation{(*found)[kX], (*found)[kCosines], (*found)[kSines], false, true})
               : std::nullopt;
}

std::optional<Rotation> rotation_in_concat(Rewriter& rewriter, const Node& concat) {
  enum { kFirst, kSecond, kCosines, kSines, kReal, kImaginary };
  static const Pattern kRealPart = (any(kFirst) * any(kCosines) - any(kSecond) * any(kSines)).as(kReal);
  static const Pattern kImaginaryPart = (any(kFirst) * any(kSines) + any(kSecond) * any(kCosines)).as(kImaginary);
  static const Pattern kSideBySide("Concat", {kRealPart, kImaginaryPart});
  static const Pattern kInPairs(
      "Concat", {Pattern("Reshape Unsqueeze", {kRealPart}), Pattern("Reshape Unsqueeze", {kImaginaryPart})});
  if (concat.inputs.size() != 2 || !is_on_last_axis(rewriter, concat)) return std::nullopt;
  const bool interleaved = rewriter.shape(concat.output())->size() == 5;
  std::optional<Half> first;
  const auto is_a_column_of = [&](const Value* column, const Value* numbers) {
    return rewriter.shape(numbers) && rewriter.facts(column).type.shape == joined(*rewriter.shape(numbers), {1});
  };
  const auto found = match(rewriter, concat, interleaved ? kInPairs : kSideBySide, [&](const Match& m) {
    first = halves(rewriter, m[kFirst], m[kSecond]);
    return first && first->interleaved == interleaved &&
           (!interleaved ||
            (is_a_column_of(concat.input(0), m[kReal]) && is_a_column_of(concat.input(1), m[kImaginary])));
  });
  return found ? std::optional(Rotation{first->x, (*found)[kCosines], (*found)[kSines], interleaved}) : std::nullopt;
}

// As [batch, positions, half]. `shape` is that of four axes, of which `heads` is 1.
const Value* emit_table(Rewriter& rewriter, const Value* table, Shape shape, size_t heads, int64_t half) {
  shape.erase(shape.begin() + heads);
  while (const Node* view = rewriter.peek(table, "Unsqueeze")) {
    const Shape* before = rewriter.shape(view->input(0));
    if (!before || before->size() < 3 || !plan_unit_axes(*before, shape)) break;
    table = view->input(0);
  }
  table = emit_reshape(rewriter, table, shape, {table});
  return shape[2].is(half) ? table : emit_slice(rewriter, table, {{2, 0, half, 1}});
}

}  // namespace

const Value* fuse_rotary_embedding(Rewriter& rewriter, const Node& node) {
  if (!is_float(rewriter.elem(node.output()))) return nullptr;
  const auto found = node.is("Add") ? rotation_in_sum(rewriter, node) : rotation_in_concat(rewriter, node);
  if (!found) return nullptr;
  const Shape x = *rewriter.shape(found->x);
  const int64_t half = x[3].value() / 2;
  std::vector<Shape> tables;
  for (const Value* table : {found->cosines, found->sines}) {
    const Shape* shape = rewriter.shape(table);
    if (!shape || shape->size() > 4 || !of_rank(*shape, 4)[3].is(found->has_doubled_tables ? 2 * half : half))
      return nullptr;
    tables.push_back(of_rank(*shape, 4));
  }
  const size_t heads = tables[0][1].is(1) && tables[1][1].is(1) ? 1 : 2, positions = 3 - heads;
  if (!tables[0][heads].is(1) || !tables[1][heads].is(1)) return nullptr;
  if (!rewriter.can_fuse_into("RotaryEmbedding", rewriter.elem(found->x))) return nullptr;

  const Shape batches{x[0], tables[0][0], tables[1][0]},
      lengths{x[positions], tables[0][positions], tables[1][positions]};
  const std::vector tensors{found->x, found->cosines, found->sines};
  const Ints order = heads == 1 ? Ints{0, 1, 2, 3} : Ints{0, 2, 1, 3};
  std::vector<const Value*> inputs(1);
  for (size_t index = 0; index < 2; ++index) {
    inputs.push_back(rewriter.at_no_cost(is_shared(rewriter, tensors[index + 1]), [&] {
      const Value* table = emit_table(rewriter, tensors[index + 1], tables[index], heads, half);
      return emit_broadcast(rewriter, table, {tables[index][0], tables[index][positions], half}, {batches, lengths, {}},
                            tensors);
    }));
  }
  inputs[0] = emit_broadcast(rewriter, emit_transpose(rewriter, found->x, order), {x[0], x[heads], x[positions], x[3]},
                             {batches, {}, lengths, {}}, tensors);
  const Attributes attributes = found->interleaved ? Attributes{Attribute::of_int("interleaved", 1)} : Attributes{};
  const Value* result =
      emit_transpose(rewriter, rewriter.emit("RotaryEmbedding", std::move(inputs), attributes), order);
  return found->interleaved ? emit_view(rewriter, result, {"Reshape", {0, 0, 0, half, 2}}) : result;
}

}  // namespace ofn
