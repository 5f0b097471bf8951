// An operator that only moves data needs no rule of its own for expressions. We number them, run it on the numbers,
// and look the results up.
#include "analysis/analysis.h"

namespace ofn {
namespace {

void move_elements(const OpRule& rule, Op& op) {
  const size_t moved = rule.has(kMovesAll) ? op.inputs.size() : 1;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    if (op.has(input) && (input < moved ? !can_be_symbolic(op.in(input).type) : !op.constant(input))) return;
  }
  if (rule.has(kView)) {
    op.outputs[0].elements = op.elements(0);
    return;
  }

  Runtime plain;  // no kernel is worth starting for these
  plain.value_bytes_limit = plain.work_left = INT64_MAX;
  Op numbered(op.node, op.opset, plain);
  numbered.inputs = op.inputs;
  Shape table;
  std::vector<Facts> numbers(moved);
  for (size_t input = 0; input < moved; ++input) {
    Ints places;
    for (const Dim element : op.elements(input).value_or(Shape{})) {
      places.push_back(std::ssize(table));
      table.push_back(element);
    }
    numbers[input] = Facts::of(Tensor::of(ElemType::kInt64, *static_shape(*op.shape(input)), places));
    numbered.inputs[input] = &numbers[input];
  }
  for (const Facts& output : op.outputs)
    numbered.outputs.push_back(Facts::of(Type::tensor(ElemType::kInt64, output.type.shape)));
  rule.evaluate(numbered);
  for (size_t output = 0; output < op.outputs.size(); ++output) {
    Shape& elements = op.outputs[output].elements.emplace();
    for (const int64_t place : numbered.outputs[output].constant->values<int64_t>()) elements.push_back(table[place]);
  }
}

}  // namespace

void evaluate_symbolically(const OpRule& rule, Op& op) {
  Facts& first = op.outputs[0];
  if (first.constant ||
      !std::ranges::all_of(op.outputs, [](const Facts& output) { return can_be_symbolic(output.type); }))
    return;
  if (rule.symbolic) {
    rule.symbolic(op);
  } else if (rule.has(kMovesFirst | kMovesAll)) {
    move_elements(rule, op);
  }
  // The shape of what is wholly static is plain constant folding.
  const bool reads_static_shape =
      rule.has(kKnownFromFacts) && op.has(0) && static_count(op.in(0).type) && !rule.symbolic;
  for (Facts& output : op.outputs) output.from_shapes |= output.elements && !reads_static_shape;
}

}  // namespace ofn
