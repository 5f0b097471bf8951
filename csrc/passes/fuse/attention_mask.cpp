#include "passes/fuse/attention_mask.h"

#include <cmath>

#include "ops/reduce.h"
#include "passes/simplify/simplify.h"

namespace ofn {
namespace {

constexpr int kMostMasks = 3, kDeepest = 12;

// Then adding it to a score is the same as putting it in the score's place.
bool swallows_scores(double filler) { return filler <= -1e30; }

bool is_half_or_float(ElemType type) { return type == ElemType::kFloat || type == ElemType::kFloat16; }

bool find_scores(Spelling& spelling, const Value* scores, Weighting& found, int depth = 0) {
  Rewriter& rewriter = spelling.rewriter;
  const Line scaled = spelling.scaled(scores);
  // PyTorch's older exporter goes on in float32 after a product in float16.
  const Value* narrow = before_widening(rewriter, scaled.data);
  if (const Node* product = rewriter.absorb(scaled.data) ? rewriter.absorb(narrow, "MatMul") : nullptr) {
    found.product = product;
    found.scale = scaled.slope;
    return true;
  }
  const Node* node = depth < kMostMasks ? absorb_any(rewriter, scores, "Add Where") : nullptr;
  for (size_t side = 0; node && side < 2; ++side) {
    const size_t input = node->is("Where") ? 1 + side : side;
    if (node->is("Where") && !swallows_scores(spelling.number(node->input(2 - side)).value_or(0))) continue;
    if (!find_scores(spelling, node->input(input), found, depth + 1)) continue;
    found.masking.emplace_back(node, input);
    return true;
  }
  return false;
}

bool is_over_last_axis(Rewriter& rewriter, const Node& reduction) {
  const auto flags = rewriter.shape(reduction.input(0)) ? reduced_axes(rewriter.op(reduction)) : std::nullopt;
  return flags && std::ranges::count(*flags, true) == 1 && flags->back() && reduction.int_or("keepdims", 1) != 0;
}

// The mask in the test of ONNX's own definition, max(mask) == -inf, or null.
const Value* mask_in_row_test(Spelling& spelling, const Value* condition) {
  const Node* equal = spelling.rewriter.peek(condition, "Equal");
  const Node* largest = equal ? spelling.rewriter.peek(equal->input(0), "ReduceMax") : nullptr;
  const bool fits =
      largest && spelling.number(equal->input(1)) == -INFINITY && is_over_last_axis(spelling.rewriter, *largest);
  return fits ? largest->input(0) : nullptr;
}

// How low a mask may go.
struct Depth {
  double least_finite;
  bool may_be_infinite;
};

Depth depth_of(Rewriter& rewriter, const Value* mask, int& nodes_left) {
  const ElemType type = rewriter.elem(mask);
  const Depth unknown{-float_format(type).largest, true};
  const Node* node = nodes_left-- > 0 ? rewriter.peek(mask) : nullptr;
  if (node && (node->rule->has(kView) || lists("Expand Gather Slice Tile Transpose Trilu", node->op_type)))
    return depth_of(rewriter, node->input(0), nodes_left);
  if (const TensorPtr tensor = rewriter.constant(mask) ? rewriter.constant(mask) : uniform_element(rewriter, mask)) {
    Depth found{0, false};
    tensor->all_of<double>(rewriter.runtime(), [&](double number) {
      found = {std::isinf(number) ? found.least_finite : std::min(found.least_finite, number),
               found.may_be_infinite || number == -INFINITY};
      return true;
    });
    return found;
  }
  if (!node || !(node->is("Add") || node->is("Where")) || node->inputs.size() < 2) return unknown;
  const Depth a = depth_of(rewriter, node->inputs.end()[-2], nodes_left),
              b = depth_of(rewriter, node->inputs.back(), nodes_left);
  const double least =
      node->is("Add") ? rounded(type, a.least_finite + b.least_finite) : std::min(a.least_finite, b.least_finite);
  return std::isinf(least) ? unknown : Depth{least, a.may_be_infinite || b.may_be_infinite};
}

// Whether a truth is that of "the key comes no later than the query", or with `is_negated` its opposite.
bool is_lower_triangle(Spelling& spelling, const Value* truth, bool is_negated) {
  Rewriter& rewriter = spelling.rewriter;
  const Node* node = peek_any(rewriter, truth, "Cast Equal Not Trilu");
  if (node && node->is("Trilu")) {
    const auto diagonal = node->input(1) ? spelling.number(node->input(1)) : 0;
    const bool is_upper = node->int_or("upper", 1) != 0;
    return is_upper == is_negated && diagonal == (is_upper ? 1 : 0) && is_filled_with(rewriter, node->input(0), 1);
  }
  if (!node || (node->is("Equal") && spelling.number(node->input(1)) != 0)) return false;
  return rewriter.peek(node->input(0), "Trilu") &&
         is_lower_triangle(spelling, node->input(0), is_negated == node->is("Cast"));
}

bool is_causal(Spelling& spelling, const Value* mask, Dim queries, Dim keys) {
  Rewriter& rewriter = spelling.rewriter;
  const Shape& shape = *rewriter.shape(mask);
  if (shape.size() < 2 || shape != joined(Shape(shape.size() - 2, 1), {queries, keys})) return false;
  if (const TensorPtr& tensor = rewriter.constant(mask)) {
    int64_t at = 0;
    return tensor->all_of<double>(rewriter.runtime(), [&](double number) {
      const bool is_seen = at % keys.value() <= at / keys.value();
      ++at;
      return is_seen ? number == 0 : swallows_scores(number);
    });
  }
  const Node* choice = rewriter.peek(mask, "Where");
  for (size_t side = 0; choice && side < 2; ++side) {
    if (spelling.number(choice->input(1 + side)) == 0 &&
        swallows_scores(spelling.number(choice->input(2 - side)).value_or(0))) {
      const Node* test = peek_any(rewriter, choice->input(0), "Equal");
      const bool keeps_shape =
          !test || rewriter.facts(test->input(0)).type.shape == rewriter.facts(test->output()).type.shape;
      return keeps_shape && is_lower_triangle(spelling, choice->input(0), side == 1);
    }
  }
  return false;
}

// What the masking makes of scores that are 0.
const Value* emit_bias(Rewriter& rewriter, const Weighting& weighting) {
  const Value* bias = nullptr;
  for (const auto& [node, scores] : weighting.masking) {
    std::vector<const Value*> inputs = node->inputs;
    if (node->is("Add") && !bias) {
      bias = inputs[1 - scores];
      continue;
    }
    inputs[scores] = bias ? bias : emit_number(rewriter, rewriter.elem(node->output()), 0);
    bias = rewriter.emit(node->op_type, std::move(inputs));
  }
  return bias;
}

}  // namespace

std::vector<const Value*> Weighting::operands() const {
  std::vector<const Value*> all;
  for (const auto& [node, scores] : masking) all.push_back(node->input(node->is("Where") ? 0 : 1 - scores));
  return all;
}

std::optional<Weighting> weighting_behind(Spelling& spelling, const Value* weights) {
  Rewriter& rewriter = spelling.rewriter;
  const ElemType type = rewriter.elem(weights);
  const auto before_cast = [&](const Value* value, int64_t reads = 1) {
    const Node* cast = rewriter.absorb(value, "Cast", reads);
    return cast && is_half_or_float(rewriter.elem(cast->input(0))) ? cast->input(0) : value;
  };
  Weighting found;
  const Value *value = before_cast(weights), *tested_mask = nullptr;
  int64_t reads = 1;
  if (const Node* guard = rewriter.absorb(value, "Where"); guard && spelling.number(guard->input(1)) == 0) {
    value = guard->input(2);
    const Node* test = rewriter.absorb(guard->input(0), "IsNaN");
    tested_mask = mask_in_row_test(spelling, guard->input(0));
    if (!tested_mask && (!test || test->input(0) != value)) return std::nullopt;
    found.zeroes_masked_rows = true;
    reads += test != nullptr;
  }
  const Value* normalized = before_cast(value, reads);
  const Node* softmax = rewriter.absorb(normalized, "Softmax", normalized == value ? reads : 1);
  const Shape* shape = softmax ? rewriter.shape(normalized) : nullptr;
  if (!shape ||
      checked_axis(softmax->int_or("axis", rewriter.opset() < 13 ? 1 : -1), shape->size()) + 1 != shape->size())
    return std::nullopt;
  found.softmax_type = rewriter.elem(normalized);
  const Value* scores = before_cast(softmax->input(0));
  const bool loses_no_digits =
      found.softmax_type == ElemType::kFloat || (found.softmax_type == type && rewriter.elem(value) == type);
  if (rewriter.elem(scores) != type || !loses_no_digits ||
      (type == ElemType::kFloat && normalized != value && value != weights))
    return std::nullopt;
  if (!find_scores(spelling, scores, found)) return std::nullopt;
  if (tested_mask && (found.operands() != std::vector{tested_mask} || !found.masking[0].first->is("Add")))
    return std::nullopt;
  return found;
}

Mask emit_mask(Spelling& spelling, const Weighting& weighting, Dim queries, Dim keys) {
  Rewriter& rewriter = spelling.rewriter;
  const Value* bias = emit_bias(rewriter, weighting);
  if (!bias || is_filled_with(rewriter, bias, 0)) return {};
  decline_unless(rewriter.shape(bias) && !rewriter.shape(bias)->empty(), "its mask is one number");
  if (is_causal(spelling, bias, queries, keys)) return {nullptr, true};

  const ElemType type = rewriter.elem(bias);
  int nodes_left = kDeepest;
  const Depth depth = depth_of(rewriter, bias, nodes_left);
  // ONNX Runtime takes the lowest number for minus infinity, and so gives zeros where the spelling takes the mean of
  // the values. One step up it does not.
  if (depth.least_finite == -float_format(type).largest)
    bias = rewriter.emit("Mul", {bias, emit_number(rewriter, type, 1 - std::ldexp(1, -float_format(type).precision))});
  // A row of minus infinities gets NaN from the spelling. Its largest less itself is NaN too, and that of others 0.
  if (depth.may_be_infinite && !weighting.zeroes_masked_rows) {
    const Value* largest = rewriter.emit_with_list("ReduceMax", bias, "axes", 18, {-1});
    bias = rewriter.emit("Add", {bias, rewriter.emit("Sub", {largest, largest})});
  }
  return {bias};
}

}  // namespace ofn
