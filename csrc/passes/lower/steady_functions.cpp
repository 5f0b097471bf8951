// Operators whose definition in ONNX overflows, loses digits or differs from what their kernels compute.
#include "rewrite/emit/formula.h"

namespace ofn {

// max(x, 0) + log(1 + e), where e = exp(-|x|) is at most 1.
const Value* spell_out_softplus(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const Formula small = x.apply("Abs").apply("Neg").apply("Exp"), sum = small + 1;
  const Formula lost_in_the_sum = small - (sum - 1);  // for a very negative x, that is the whole answer
  const Formula logarithm = sum.apply("Log") + lost_in_the_sum;
  return x.apply("Relu") + logarithm;
}

const Value* spell_out_celu(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const double alpha = node.float_or("alpha", 1);
  const Formula below = ((x / alpha).apply("Exp") - 1) * alpha;
  const Formula negative = below.combine("Min", x.number(0));
  return x.apply("Relu") + negative;
}

// ReduceL2, ReduceLogSum and ReduceLogSumExp.
const Value* spell_out_reduction(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  decline_unless(is_float(input.type()), "on integers, runtimes round at other steps");
  const auto reduced = [&](std::string_view op_type, Formula value, int64_t keeps_axes) {
    Attributes attributes = with(node.attributes, Attribute::of_int("keepdims", keeps_axes));
    const Value* axes = node.input(1);
    // ReduceSum takes its axes as an input five opsets before the others do.
    if (op_type == "ReduceSum" && rewriter.opset() >= 13 && rewriter.opset() < 18) {
      attributes = without(std::move(attributes), "axes");
      if (!node.ints_or("axes").empty()) axes = rewriter.emit_constant(node.ints_or("axes"));
    }
    return axes ? value.combine(op_type, axes, attributes) : value.apply(op_type, attributes);
  };
  const Formula x = input.widened();
  const int64_t keeps_axes = node.int_or("keepdims", 1);
  if (node.is("ReduceL2")) return reduced("ReduceSum", x * x, keeps_axes).apply("Sqrt").as(input.type());
  if (node.is("ReduceLogSum")) return reduced("ReduceSum", x, keeps_axes).apply("Log").as(input.type());

  // The largest is taken out before Exp. It must be finite, since infinity less itself is NaN.
  const double most = float_format(x.type()).largest;
  const Formula at_most = reduced("ReduceMax", x, 1).combine("Min", x.number(most));
  const Formula largest = at_most.combine("Max", x.number(-most));
  const Formula logarithm = reduced("ReduceSum", (x - largest).apply("Exp"), keeps_axes).apply("Log");
  return (logarithm + (keeps_axes ? largest : reduced("ReduceSum", largest, 0))).as(input.type());
}

}  // namespace ofn
