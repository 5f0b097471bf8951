// Nodes whose result is one of their inputs.
#include "ops/layout.h"
#include "ops/network.h"
#include "ops/pad.h"
#include "ops/slice.h"
#include "passes/simplify.h"

namespace ofn {
namespace {

bool keeps_shape(const Node& node, const Value* input) {
  return shape_of(input) && input->facts.type.shape == node.output()->facts.type.shape;
}

// Whether `kept` has the result's shape, so that the other inputs broadcast nothing.
bool broadcasts_nothing(const Node& node, const Value* kept) {
  const auto is_scalar = [&](const Value* input) {
    return input == kept || (input && shape_of(input) && shape_of(input)->empty());
  };
  return kept && (keeps_shape(node, kept) || std::ranges::all_of(node.inputs, is_scalar));
}

Value* without_neutral_operand(Runtime& runtime, const Node& node) {
  struct Neutral {
    std::string_view op_type;
    double value;
    bool on_either_side;
  };
  constexpr Neutral kNeutrals[] = {{"Add", 0, true},  {"Sub", 0, false}, {"Mul", 1, true},
                                   {"Div", 1, false}, {"And", 1, true},  {"Or", 0, true}};
  for (const Neutral& neutral : kNeutrals) {
    if (!node.is(neutral.op_type)) continue;
    for (size_t kept = 0; kept <= neutral.on_either_side; ++kept) {
      if (broadcasts_nothing(node, node.input(kept)) && is_filled_with(runtime, node.input(1 - kept), neutral.value))
        return node.input(kept);
    }
  }
  if (!node.is("Where")) return nullptr;
  for (const size_t kept : {1, 2}) {
    if (broadcasts_nothing(node, node.input(kept)) && is_filled_with(runtime, node.input(0), kept == 1))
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

bool passes_first_input_on(const Driver& driver, const Node& node) {
  const Value* input = node.input(0);
  if (!input) return false;
  if (node.is("Identity")) return true;
  if (node.is("Cast") || node.is("CastLike"))
    return is_known(input->facts.type.elem) && input->facts.type.elem == node.output()->facts.type.elem;
  if (node.is("Dropout")) return is_inference_dropout(driver.op(node));
  if (node.is("Concat") || node.is("Sum") || node.is("Max") || node.is("Min") || node.is("Mean"))
    return node.inputs.size() == 1;
  if (node.is("Split")) return node.outputs.size() == 1;
  if (node.is("Transpose") && node.find("perm") && std::ranges::is_sorted(node.ints_or("perm"))) return true;
  if (!keeps_shape(node, input)) return false;
  if (node.rule->has(kView) || node.is("Expand") || node.is("Tile")) return true;
  if (node.is("Transpose")) return keeps_order(node);
  if (node.is("Slice")) return slices_nothing_off(driver.op(node));
  return node.is("Pad") && std::ranges::all_of(pad_amounts(driver.op(node)), [](Dim amount) { return amount.is(0); });
}

}  // namespace

bool is_filled_with(Runtime& runtime, const Value* value, double number) {
  const Node* expand = value && !value->facts.constant ? producer_of(value, "Expand") : nullptr;
  TensorPtr tensor = expand ? expand->input(0)->facts.constant : value ? value->facts.constant : nullptr;
  if (const Node* filled = producer_of(value, "ConstantOfShape")) {
    const Attribute* fill = filled->find("value");
    if (!fill) return number == 0;
    tensor = fill->tensors[0];
  }
  if (!tensor || !tensor->has_value() || !is_real(tensor->type()) || tensor->count() == 0) return false;
  const auto is_number = [=](double element) { return element == number; };
  double first;
  widen(tensor->type(), tensor->read_head(1).data, 1, &first);
  return is_number(first) && tensor->all_of<double>(runtime, is_number);
}

bool keeps_order(const Node& transpose) {
  const Shape* shape = shape_of(transpose.input(0));
  if (!shape) return false;
  Ints order = permutation(transpose, shape->size());
  std::erase_if(order, [&](int64_t axis) { return (*shape)[axis].is(1); });
  return std::ranges::is_sorted(order);
}

Value* remove_no_op(Driver& driver, Node& node) {
  if (node.is("SequenceAt") || node.is("OptionalGetElement")) return node.output()->facts.held_by;
  if (passes_first_input_on(driver, node)) return node.input(0);
  // Folding a constant is no more work than reading its operands to see whether one is neutral.
  return node.rule->has(kElementwise) && !node.will_fold() ? without_neutral_operand(driver.session.runtime, node)
                                                           : nullptr;
}

}  // namespace ofn
