// Nodes whose result is one of their inputs.
#include "ops/layout.h"
#include "ops/network.h"
#include "ops/pad.h"
#include "ops/resize.h"
#include "ops/slice.h"
#include "passes/simplify/simplify.h"

namespace ofn {
namespace {

bool keeps_shape(Rewriter& rewriter, const Node& node, const Value* input) {
  return rewriter.shape(input) && rewriter.facts(input).type.shape == rewriter.facts(node.output()).type.shape;
}

// Whether `kept` has the result's shape, so that the other inputs broadcast nothing.
bool broadcasts_nothing(Rewriter& rewriter, const Node& node, const Value* kept) {
  const auto is_scalar = [&](const Value* input) {
    return input == kept || (input && rewriter.shape(input) && rewriter.shape(input)->empty());
  };
  return kept && (keeps_shape(rewriter, node, kept) || std::ranges::all_of(node.inputs, is_scalar));
}

const Value* without_neutral_operand(Rewriter& rewriter, const Node& node) {
  struct Neutral {
    std::string_view op_type;
    double value;
    bool on_either_side;
  };
  constexpr Neutral kNeutrals[] = {{"Add", 0, true},  {"Sub", 0, false}, {"Mul", 1, true}, {"Div", 1, false},
                                   {"Pow", 1, false}, {"And", 1, true},  {"Or", 0, true}};
  for (const Neutral& neutral : kNeutrals) {
    if (!node.is(neutral.op_type)) continue;
    for (size_t kept = 0; kept <= neutral.on_either_side; ++kept) {
      if (broadcasts_nothing(rewriter, node, node.input(kept)) &&
          is_filled_with(rewriter, node.input(1 - kept), neutral.value))
        return node.input(kept);
    }
  }
  if (!node.is("Where")) return nullptr;
  for (const size_t kept : {1, 2}) {
    if (broadcasts_nothing(rewriter, node, node.input(kept)) && is_filled_with(rewriter, node.input(0), kept == 1))
      return node.input(kept);
  }
  return nullptr;
}

bool slices_nothing_off(const Op& op) {
  const auto slices = slice_arguments(op);
  return slices && std::ranges::all_of(*slices, [&](const AxisSlice& slice) {
           return slice.step.is(1) || (*op.shape())[slice.axis].is(1);
         });
}

bool passes_first_input_on(Rewriter& rewriter, const Node& node) {
  const Value* input = node.input(0);
  if (!input) return false;
  if (node.is("Identity")) return true;
  if (node.is("Cast") || node.is("CastLike"))
    return is_known(rewriter.elem(input)) && rewriter.elem(input) == rewriter.elem(node.output());
  if (node.is("Dropout")) return is_inference_dropout(rewriter.op(node));
  if (node.is("Concat") || node.is("Sum") || node.is("Max") || node.is("Min") || node.is("Mean"))
    return node.inputs.size() == 1;
  if (node.is("Split")) return node.outputs.size() == 1 || keeps_shape(rewriter, node, input);
  if (node.is("Transpose") && node.find("perm") && std::ranges::is_sorted(node.ints_or("perm"))) return true;
  if (!keeps_shape(rewriter, node, input)) return false;
  if (node.rule->has(kView) || node.is("Expand") || node.is("Tile")) return true;
  if (node.is("Transpose")) return keeps_order(rewriter, node);
  if (node.is("Slice")) return slices_nothing_off(rewriter.op(node));
  if (node.is("Resize") || node.is("Upsample")) return resizes_nothing(rewriter.op(node));
  return node.is("Pad") && std::ranges::all_of(pad_amounts(rewriter.op(node)), [](Dim amount) { return amount.is(0); });
}

}  // namespace

bool keeps_order(Rewriter& rewriter, const Node& transpose) {
  const Shape* shape = rewriter.shape(transpose.input(0));
  if (!shape) return false;
  Ints order = permutation(transpose, shape->size());
  std::erase_if(order, [&](int64_t axis) { return (*shape)[axis].is(1); });
  return std::ranges::is_sorted(order);
}

const Value* remove_no_op(Rewriter& rewriter, const Node& node) {
  if (node.is("SequenceAt") || node.is("OptionalGetElement")) return rewriter.facts(node.output()).held_by;
  if (passes_first_input_on(rewriter, node)) return node.input(0);
  // Folding a constant is no more work than reading its operands to see whether one is neutral.
  return node.rule->has(kElementwise) && !rewriter.will_fold(node) ? without_neutral_operand(rewriter, node) : nullptr;
}

}  // namespace ofn
