#include "loaders/misreadings.h"

#include "ops/einsum.h"
#include "ops/slice.h"
#include "ops/window.h"

namespace ofn {
namespace {

// The value follows from a shape that a loader may infer and we do not.
constexpr Doubts kLoaderKnowsMore = 1 << 1;

// Each of these tells whether ONNX's inference gives the node another shape than ONNX Runtime computes.

// With automatic padding and a dilation, it is ONNX Runtime that departs from the specification. Other runtimes do not,
// so that form stays, and its size is not declared.
bool is_misread_pool(const Op& op) {
  const Ints kernel = op.node.ints_or("kernel_shape");
  const Window window(op.node, kernel.size());
  const bool is_dilated = std::ranges::any_of(window.dilations, [](int64_t step) { return step != 1; });
  if (op.node.int_or("ceil_mode", 0) == 0 || (window.is_same() && is_dilated)) return false;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim size = (*op.shape())[axis + 2], room = window.room(axis, size, kernel[axis]);
    const bool starts_in_padding = op.opset < 22 && prove_at_most(size, window.last_start(axis, room));
    if (size.is_constant() && (window.padding != "NOTSET" || prove_less(room, 0) || starts_in_padding)) return true;
  }
  return false;
}

bool is_misread_conv_transpose(const Op& op) {
  if (!op.node.string_or("auto_pad", "").starts_with("SAME") || op.node.find("output_shape")) return false;
  const Shape &image = *op.shape(), &result = *op.outputs[0].type.shape;
  for (size_t axis = 2; axis < std::min(image.size(), result.size()); ++axis) {
    if (image[axis].is_constant() && result[axis].is_unknown()) return true;
  }
  return false;
}

bool is_misread_slice(const Op& op) {
  if (!op.has(4)) return false;
  return std::ranges::any_of(slice_arguments(op).value_or(std::vector<AxisSlice>{}), [&](const AxisSlice& slice) {
    return has_misread_end(slice) && (*op.shape())[slice.axis].is_constant();
  });
}

// For a scalar, the specification gives no rows and ONNX Runtime one.
bool is_misread_non_zero(const Op& op) { return op.shape()->empty(); }

// ONNX takes a label's size from where it first stands, though a later input may broadcast it.
bool is_misread_einsum(const Op& op) {
  const Equation equation = *Equation::of(op);
  std::map<int64_t, Dim> first;
  for (size_t input = 0; input < equation.inputs.size(); ++input) {
    for (size_t axis = 0; const int64_t label : equation.inputs[input])
      first.emplace(label, (*op.shape(input))[axis++]);
  }
  return std::ranges::any_of(equation.output,
                             [&](int64_t label) { return first[label].is(1) && !equation.sizes.at(label).is(1); });
}

bool has_misread_shape(const Op& op) try {
  constexpr std::pair<std::string_view, bool (*)(const Op&)> kTests[] = {
      {"AveragePool", is_misread_pool}, {"LpPool", is_misread_pool},
      {"MaxPool", is_misread_pool},     {"ConvTranspose", is_misread_conv_transpose},
      {"Slice", is_misread_slice},      {"NonZero", is_misread_non_zero},
      {"Einsum", is_misread_einsum},
  };
  const bool was_inferred = op.has(0) && op.shape() && !op.outputs.empty() && op.outputs[0].type.shape;
  if (!was_inferred) return false;
  return std::ranges::any_of(kTests, [&](const auto& test) { return op.node.is(test.first) && test.second(op); });
} catch (const Declined&) {
  return false;
}

// Before opset 11, a loader takes a size that one branch fixes for the size of both. And where the first branch gives a
// scalar, it takes a second result of unknown rank for one too. What a branch declares, it saw in the original as well.
bool has_clashing_branches(const Analysis& analysis, const Op& op) {
  if (!op.node.is("If") || analysis.is_trial()) return false;
  const Graph &first = *op.node.subgraph("then_branch"), &second = *op.node.subgraph("else_branch");
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const auto &one = analysis.result(first, index).type.shape, &other = analysis.result(second, index).type.shape;
    const auto &stated = first.outputs[index]->type.shape, &other_stated = second.outputs[index]->type.shape;
    if (one == Shape{} && !other && !other_stated) return true;
    if (op.opset >= 11 || !one || !other) continue;
    if (one->size() != other->size()) return true;
    for (size_t axis = 0; axis < one->size(); ++axis) {
      const auto is_news = [&](Dim size, const auto& declared) {
        return size.is_constant() && !(declared && axis < declared->size() && (*declared)[axis].value == size.value());
      };
      if ((*one)[axis] != (*other)[axis] && (is_news((*one)[axis], stated) || is_news((*other)[axis], other_stated)))
        return true;
    }
  }
  return false;
}

// A loader takes sizes of unknown length for none, and refuses them once it knows the rank of the data.
bool may_pass_for_no_sizes(const Op& op) {
  return op.node.is("Resize") && op.has(0) && op.has(3) && op.shape() && op.shape(3) && !static_count(op.in(3).type);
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

void inspect_for_loaders(const Analysis& analysis, Op& op, Obstacle& obstacle) {
  using enum Obstacle::Kind;
  if (!obstacle.forbids_edits() && has_misread_shape(op)) {
    obstacle = {kMisread, "runtimes differ on the shape of its result"};
  } else if (!obstacle && has_clashing_branches(analysis, op)) {
    obstacle = {kMisread, "a loader may take the shape of one branch for that of both"};
  } else if (!obstacle && may_pass_for_no_sizes(op)) {
    obstacle = {kMisread, "a loader may take its sizes for none"};
  } else if (!obstacle && is_unseen_squeeze(analysis, op)) {
    obstacle = {kMisread, "a loader may know that it cannot run"};
  }
  // ONNX Runtime infers through its own operators.
  const bool is_runtime_op = op.node.domain == kOnnxRuntimeDomain || op.node.domain == "ai.onnx.ml";
  const bool all_in_doubt = leaves_a_size_open(op) || (!obstacle && passes_over_a_fixed_size(op));
  for (Facts& output : op.outputs) {
    if (all_in_doubt || (is_runtime_op && (!output.type.shape || op.node.domain == "ai.onnx.ml")))
      output.doubts |= kLoaderKnowsMore;
  }
}

}  // namespace ofn
