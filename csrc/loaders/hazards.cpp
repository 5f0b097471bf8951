#include "loaders/hazards.h"

#include "analysis/control_flow.h"
#include "ops/einsum.h"
#include "ops/slice.h"
#include "ops/window.h"

namespace ofn {
namespace {

// Each of these tells whether ONNX's inference gives the node another shape than ONNX Runtime computes.

bool is_disputed_pool(const Op& op) {
  const Ints kernel = op.node.ints_or("kernel_shape");
  const Window window(op.node, kernel.size());
  const bool ceil_mode = op.node.int_or("ceil_mode", 0) != 0;
  const bool keeps_last_window = ceil_mode && op.opset < 22;  // even if it starts in the padding
  const auto is_disputed = [&](size_t axis, Dim size) {
    if (window.is_same())
      return window.reach(axis, kernel[axis]) != kernel[axis] ||
             (keeps_last_window && kernel[axis] < window.strides[axis]);
    const Dim room = window.room(axis, size, kernel[axis]);
    if (prove_less(room, 0)) return ceil_mode;
    return keeps_last_window && prove_at_most(size, window.last_start(axis, room));
  };
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (const Dim size = (*op.shape())[axis + 2]; size.is_constant() && is_disputed(axis, size)) return true;
  }
  return false;
}

bool is_disputed_conv_transpose(const Op& op) {
  const Ints extra = op.node.ints_or("output_padding");
  if (!op.node.string_or("auto_pad", "").starts_with("SAME") || op.node.find("output_shape")) return false;
  for (size_t axis = 0; axis < extra.size(); ++axis) {
    if (extra[axis] != 0 && (*op.shape())[axis + 2].is_constant()) return true;
  }
  return false;
}

bool is_disputed_slice(const Op& op) {
  if (!op.has(4)) return false;
  return std::ranges::any_of(slice_arguments(op).value_or(std::vector<AxisSlice>{}), [&](const AxisSlice& slice) {
    return has_disputed_end(slice) && (*op.shape())[slice.axis].is_constant();
  });
}

// For a scalar, the specification gives no rows and ONNX Runtime one.
bool is_disputed_non_zero(const Op& op) { return op.shape()->empty(); }

// ONNX takes a label's size from where it first stands, though a later input may broadcast it.
bool is_disputed_einsum(const Op& op) {
  const Equation equation = *Equation::of(op);
  std::map<int64_t, Dim> first;
  for (size_t input = 0; input < equation.inputs.size(); ++input) {
    for (size_t axis = 0; const int64_t label : equation.inputs[input])
      first.emplace(label, (*op.shape(input))[axis++]);
  }
  return std::ranges::any_of(equation.output,
                             [&](int64_t label) { return first[label].is(1) && !equation.sizes.at(label).is(1); });
}

bool has_disputed_shape(const Op& op) try {
  constexpr std::pair<std::string_view, bool (*)(const Op&)> kTests[] = {
      {"AveragePool", is_disputed_pool}, {"LpPool", is_disputed_pool},
      {"MaxPool", is_disputed_pool},     {"ConvTranspose", is_disputed_conv_transpose},
      {"Slice", is_disputed_slice},      {"NonZero", is_disputed_non_zero},
      {"Einsum", is_disputed_einsum},
  };
  const bool was_inferred = op.has(0) && op.shape() && !op.outputs.empty() && op.outputs[0].type.shape;
  if (!was_inferred) return false;
  return std::ranges::any_of(kTests, [&](const auto& test) { return op.node.is(test.first) && test.second(op); });
} catch (const Declined&) {
  return false;
}

// Otherwise the readers of a disputed shape could bypass the node, or not, depending on which sizes are at hand. What
// is hidden would then differ from one fold to the next.
void forget_dynamic_sizes(Op& op) {
  for (Facts& output : op.outputs) {
    if (output.type.shape)
      std::ranges::replace_if(*output.type.shape, [](Dim dim) { return !dim.is_constant(); }, Dim());
  }
}

// Before opset 11, a loader takes a size that one branch fixes for the size of both.
bool has_clashing_branches(const Analysis& analysis, const Op& op) {
  if (!op.node.is("If") || op.opset >= 11 || analysis.is_trial()) return false;
  const auto may_be_equal = [](Dim x, Dim y) { return x == y || (!x.is_constant() && !y.is_constant()); };
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const auto& one = analysis.result(*op.node.subgraph("then_branch"), index).type.shape;
    const auto& other = analysis.result(*op.node.subgraph("else_branch"), index).type.shape;
    if (one && other && !std::ranges::equal(*one, *other, may_be_equal)) return true;
  }
  return false;
}

// Where the first branch gives a scalar, ONNX's inference takes a second result of unknown rank for one too.
bool may_pass_for_a_scalar(const Analysis& analysis, const Op& op) {
  if (!op.node.is("If") || analysis.is_trial()) return false;
  const Graph &first = *op.node.subgraph("then_branch"), &second = *op.node.subgraph("else_branch");
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const auto is_scalar = [&](const Graph& branch) { return analysis.result(branch, index).type.shape == Shape{}; };
    if (is_scalar(first) && !is_scalar(second) && !second.outputs[index]->type.shape) return true;
  }
  return false;
}

// A loader takes sizes of unknown length for none, and refuses them once it knows the rank of the data.
bool may_pass_for_no_sizes(const Analysis& analysis, const Op& op) {
  if (!op.node.is("Resize") || analysis.is_trial() || !op.has(0) || !op.has(3)) return false;
  // It may learn that rank from a declared output too. Behind an unknown operator, hiding would cost far more often.
  const bool may_learn_rank = op.shape() || !(op.in(0).doubts & kPastUnknownOperator);
  return may_learn_rank && op.shape(3) && !static_count(op.in(3).type);
}

// PyTorch guards a Squeeze with an If, and a loader checks that branch too.
bool is_unseen_squeeze(const Analysis& analysis, const Op& op) {
  if (analysis.always_runs() || !op.node.is("Squeeze") || !op.has(0)) return false;
  return (op.in(0).doubts & kLoaderKnowsMore) && !static_count(op.in(0).type);
}

// Our rule had all that it could need, and left a size open because runtimes differ. A loader settles on one.
bool leaves_a_size_open(const Op& op) {
  const OpRule* rule = op.node.rule;
  if (!rule || rule->has(kSizedByValues | kControlFlow)) return false;
  const Type& result = op.outputs[0].type;
  if (result.kind != TypeKind::kTensor || static_count(result)) return false;
  return std::ranges::all_of(op.inputs, [](const Facts* input) {
    return !input || input->constant || (is_float(input->type.elem) && static_count(input->type));
  });
}

// We take no size from an input of Concat that may be empty, and a loader does.
bool passes_over_a_fixed_size(const Op& op) {
  if (!op.node.is("Concat") || op.outputs.empty() || !op.outputs[0].type.shape) return false;
  const auto& result = op.outputs[0].type.shape;
  const size_t joined_axis = checked_axis(op.node.int_or("axis", 0), result->size());
  return std::ranges::any_of(op.inputs, [&](const Facts* input) {
    const auto& shape = input->type.shape;
    for (size_t axis = 0; shape && axis < std::min(shape->size(), result->size()); ++axis) {
      if (axis != joined_axis && (*shape)[axis].is_constant() && !(*result)[axis].is_constant()) return true;
    }
    return false;
  });
}

}  // namespace

bool is_always_inferred(const Node& node) {
  constexpr std::string_view kLayers =
      "Constant Identity Dropout Conv ConvTranspose MatMul Gemm BatchNormalization MaxPool AveragePool Softmax Pad";
  if (!node.rule || !node.domain.empty() || node.rule->has(kSizedByValues)) return false;
  if (node.is("Slice") && node.find("starts")) return false;  // before opset 10, some bounds leave the size open
  if (node.is("GreaterOrEqual") || node.is("LessOrEqual")) return false;  // not by ONNX Runtime before opset 16
  return node.rule->has(kElementwise | kMovesFirst | kMovesAll) || lists(kLayers, node.op_type);
}

bool is_argument(const Analysis& analysis, const Node& node, size_t index) {
  const bool takes_only_data = node.rule->has(kElementwise | kMovesAll) || node.op_type.starts_with("Gather");
  return index > 0 && !takes_only_data && !is_float(analysis.facts(*node.inputs[index]).type.elem);
}

bool is_shown_argument(const Analysis& analysis, const Node& node, const Value& input) {
  return input.graph == node.graph && stored_constant(analysis, input) &&
         (!input.producer || input.producer->find("value"));
}

void inspect_for_loaders(const Analysis& analysis, Op& op, Obstacle& obstacle) {
  using enum Obstacle::Kind;
  if (!obstacle.forbids_edits() && has_disputed_shape(op)) {
    obstacle = {kDisputedShape, "runtimes differ on the shape of its result"};
    forget_dynamic_sizes(op);
  } else if (!obstacle && has_clashing_branches(analysis, op)) {
    obstacle = {kBadShapes, "its branches may differ in shape, which opsets before 11 forbid"};
  } else if (!obstacle && may_pass_for_a_scalar(analysis, op)) {
    obstacle = {kUnseenShape, "a loader may take its result for a scalar"};
  } else if (!obstacle && may_pass_for_no_sizes(analysis, op)) {
    obstacle = {kUnseenShape, "a loader may take its sizes for none"};
  } else if (!obstacle && is_unseen_squeeze(analysis, op)) {
    obstacle = {kUnseenShape, "a loader may know that it cannot run"};
  }
  // A loader that does not see a fault goes on with some shape, and ONNX Runtime infers through its own operators.
  const bool is_runtime_op = op.node.domain == "com.microsoft" || op.node.domain == "ai.onnx.ml";
  const bool all_in_doubt =
      obstacle.kind == kBadShapes || leaves_a_size_open(op) || (!obstacle && passes_over_a_fixed_size(op));
  for (Facts& output : op.outputs) {
    if (all_in_doubt || (is_runtime_op && (!output.type.shape || op.node.domain == "ai.onnx.ml")))
      output.doubts |= kLoaderKnowsMore;
  }
  // Of the scan outputs of a Loop that may never run we believe only the declarations, and a loader also the body.
  if (!op.node.is("Loop") || surely_starts(op)) return;
  for (size_t index = first_scan_output(op.node); index < op.outputs.size(); ++index)
    op.outputs[index].doubts |= kLoaderKnowsMore;
}

}  // namespace ofn
