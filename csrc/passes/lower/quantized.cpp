// Quantized operators become plain ones between DequantizeLinear and QuantizeLinear, and those two become arithmetic.
#include "passes/lower/quantized.h"

#include "ops/layout.h"
#include "ops/quantized_forms.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

bool is_single(Formula parameter) { return static_count(parameter.rewriter().facts(parameter).type) == 1; }

// A scale or a zero point, so that it broadcasts to `data`.
Formula along(Formula parameter, Formula data, int64_t axis, int64_t block) {
  if (is_single(parameter) && block == 0) return parameter.reshaped({});
  if (block == 0 && parameter.rank() > 1) return parameter;
  if (block == 0 && axis == -1) return parameter;
  const auto place = int64_t(checked_axis(axis, data.rank()));
  if (block == 0) return parameter.followed_by_ones(data.rank() - 1 - place);
  return parameter.picked(place, data.positions(place) / data.integer(block));
}

Formula spelled_dequantize(Formula x, Formula scale, const Value* zero, int64_t axis, int64_t block) {
  Formula steps = x.as(ElemType::kFloat);
  if (zero) steps = steps - along(x.with(zero).as(ElemType::kFloat), x, axis, block);
  return steps * along(scale.as(ElemType::kFloat), x, axis, block);
}

Formula spelled_quantize(Formula x, const Value* scale, const Value* zero, ElemType type, int64_t axis, int64_t block) {
  decline_unless(is_integer(type) && x.type() == ElemType::kFloat,
                 "only from float32 to integers is its rounding known");
  const auto parameter = [&](const Value* given) { return along(x.with(given).as(x.type()), x, axis, block); };
  Formula steps = (x / parameter(scale)).apply("Round");
  if (zero) steps = steps + parameter(zero);
  return steps.at_least(x.number(double(lowest(type)))).at_most(x.number(double(highest(type)))).as(type);
}

// Float32 holds every partial sum of that many products of two bytes.
bool sums_are_exact(Dim terms) { return prove_at_most(terms * (255 * 255), 1 << 24); }

bool is_only_cast_to_float(const Value& sums) {
  return sums.all_uses([&](const Use& use) {
    return use.node && use.node->is("Cast") && use.node->graph == sums.graph && use.node->int_or("to", 0) == 1;
  });
}

Formula plain_operand(const Node& node, const QuantizedForm& form, size_t which, Formula like) {
  const size_t input = form.operands[which];
  // A weight may have a scale for each of the result's channels.
  const int64_t axis = form.plain == "Conv" || node.int_or("transB", 0) != 0 ? 0 : which == 0 ? -2 : -1;
  return emit_dequantize(like.with(node.input(input)), like.with(node.input(input + 1)), node.input(input + 2), axis);
}

Attributes plain_attributes(Rewriter& rewriter, const Node& node, std::string_view plain) {
  Attributes attributes = without(without(node.attributes, "channels_last"), "opset");
  if (plain != "Softmax") return attributes;
  const int64_t axis = node.int_or("axis", -1);
  const bool is_last = axis == -1 || size_t(axis) + 1 == Formula(rewriter, node.input(0)).rank();
  decline_unless(is_last || (node.int_or("opset", 13) < 13) == (rewriter.opset() < 13),
                 "its axis is meant as in another opset");
  return with(std::move(attributes), Attribute::of_int("axis", axis));
}

}  // namespace

Formula emit_dequantize(Formula x, Formula scale, const Value* zero, int64_t axis) {
  Rewriter& rewriter = x.rewriter();
  const bool is_per_tensor = is_single(scale) && (!zero || is_single(x.with(zero)));
  const bool is_per_axis =
      !is_per_tensor && rewriter.final_opset() >= 13 && scale.rank() <= 1 && (!zero || x.with(zero).rank() <= 1);
  const bool takes_types = scale.type() == ElemType::kFloat && (width(x.type()) != 2 || rewriter.final_opset() >= 21);
  if (!rewriter.may_use("DequantizeLinear", x.type()) || !takes_types || !(is_per_tensor || is_per_axis))
    return spelled_dequantize(x, scale, zero, axis, 0).as(scale.type());
  const auto fitted = [&](Formula parameter) {
    if (is_per_tensor) return parameter.reshaped({});
    return is_single(parameter) ? parameter.combine("Expand", x.size(axis).unsqueezed({0})) : parameter;
  };
  std::vector<const Value*> inputs{x, fitted(scale)};
  if (zero) inputs.push_back(fitted(x.with(zero)));
  if (is_per_tensor) return x.with(rewriter.emit("DequantizeLinear", inputs));
  return x.with(
      rewriter.emit("DequantizeLinear", inputs, {Attribute::of_int("axis", int64_t(checked_axis(axis, x.rank())))}));
}

// The QLinear operators and QGemm.
const Value* dequantize_around(Rewriter& rewriter, const Node& node) {
  const QuantizedForm form = quantized_form(node);
  const Formula first(rewriter, node.input(form.operands.at(0)));
  const bool is_channels_last = node.int_or("channels_last", 0) != 0;
  std::vector<const Value*> inputs;
  if (form.condition) inputs.push_back(node.input(*form.condition));
  for (size_t which = 0; which < form.operands.size(); ++which)
    inputs.push_back(plain_operand(node, form, which, first));
  if (is_channels_last) inputs[0] = first.with(inputs[0]).transposed(to_channels_first(first.rank()));
  Attributes attributes = plain_attributes(rewriter, node, form.plain);
  if (form.bias && node.input(*form.bias)) {
    const Formula step = first.with(node.input(1)) * node.input(4);
    inputs.push_back(emit_dequantize(first.with(node.input(*form.bias)), step, nullptr, -1));
    // QGemm adds its bias before it scales.
    if (node.find("alpha")) attributes.push_back(Attribute::of_float("beta", node.float_or("alpha", 1)));
  }
  Formula result(rewriter, rewriter.emit(form.plain, std::move(inputs), std::move(attributes)));
  if (is_channels_last) result = result.transposed(to_channels_last(first.rank()));
  if (!node.input(form.result_scale)) return result;
  const Value* zero = node.input(form.result_scale + 1);
  const Formula middle = zero ? first.with(zero).reshaped({}) : first.number(0);
  const Formula step = first.with(node.input(form.result_scale)).reshaped({});
  if (!rewriter.may_use("QuantizeLinear", result.type()))
    return spelled_quantize(result, step, middle, middle.type(), 0, 0);
  return rewriter.emit("QuantizeLinear", {result, step, middle});
}

// MatMulInteger and ConvInteger.
const Value* dequantize_for_integers(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0)), weights(rewriter, node.input(1));
  const bool is_conv = node.is("ConvInteger");
  const int64_t weight_axis = is_conv ? 0 : -1;
  const Dim terms =
      is_conv ? product(part(weights.shape(), 1, weights.rank())) : weights.dim(weights.rank() > 1 ? -2 : -1);
  const Value& sums = *node.output();
  if (!sums_are_exact(terms) && !is_only_cast_to_float(sums)) {
    decline_unless(!is_conv, "its sums may be too large for float32");
    const auto centred = [&](Formula bytes, const Value* zero, int64_t axis) {
      const Formula wide = bytes.as(ElemType::kInt32);
      return zero ? wide - along(x.with(zero).as(ElemType::kInt32), bytes, axis, 0) : wide;
    };
    const Formula left = centred(x, node.input(2), -2);
    return left.combine("MatMul", centred(weights, node.input(3), -1));
  }
  const Formula one = x.constant(ElemType::kFloat, {}, {1}), left = emit_dequantize(x, one, node.input(2), -2);
  const Formula result = left.combine(is_conv ? "Conv" : "MatMul",
                                      emit_dequantize(weights, one, node.input(3), weight_axis), node.attributes);
  if (is_only_cast_to_float(sums)) {
    sums.all_uses([&](const Use& use) {
      rewriter.replace(use.node->output(), result);
      return true;
    });
  }
  return result.as(ElemType::kInt32);
}

// QuantizeLinear and DequantizeLinear. A weight that is dequantized is stored so, whatever that costs.
const Value* compute_for_quantizing(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const ElemType type = rewriter.elem(node.output());
  const int64_t axis = node.int_or("axis", 1), block = node.int_or("block_size", 0);
  if (node.op_type == "QuantizeLinear") return spelled_quantize(x, node.input(1), node.input(2), type, axis, block);
  const Formula y = spelled_dequantize(x, x.with(node.input(1)), node.input(2), axis, block).as(type);
  const TensorPtr weight = rewriter.constant(y);
  if (!weight) return y;
  rewriter.runtime().charge(weight->work());
  return rewriter.emit_constant(weight->view(weight->shape()), x);
}

// ONNX Runtime's QuantizeLinear and DequantizeLinear, which only take more types at older opsets.
const Value* quantize_by_the_standard(Rewriter& rewriter, const Node& node) {
  const bool quantizes = node.op_type == "QuantizeLinear";
  const ElemType steps = rewriter.elem(quantizes ? node.output() : node.input(0));
  const ElemType numbers = rewriter.elem(quantizes ? node.input(0) : node.output());
  const bool is_per_tensor = is_single({rewriter, node.input(1)});
  const bool is_newer = info(steps).bits == 16 || is_narrow(steps) || numbers != ElemType::kFloat;
  const bool takes_form = rewriter.final_opset() >= (is_newer ? 21 : is_per_tensor ? 10 : 13);
  if (!takes_form || !rewriter.may_use(node.op_type, rewriter.elem(node.input(0))))
    return compute_for_quantizing(rewriter, node);
  return rewriter.emit(node.op_type, node.inputs, is_per_tensor ? Attributes{} : node.attributes);
}

// DynamicQuantizeMatMul and MatMulIntegerToFloat.
const Value* scale_integer_product(Rewriter& rewriter, const Node& node) {
  std::vector<const Value*> left{node.input(0), node.input(2), node.input(4)};  // with its scale and its zero point
  const bool is_dynamic = node.op_type == "DynamicQuantizeMatMul";
  if (is_dynamic) left = rewriter.emit_node({"DynamicQuantizeLinear", {node.input(0)}, {}, 3});
  const Value *scale = node.input(is_dynamic ? 2 : 3), *zero = node.input(is_dynamic ? 3 : 5);
  std::vector inputs{left[0], node.input(1), left[2], zero};
  while (inputs.size() > 2 && !inputs.back()) inputs.pop_back();
  const Formula sums(rewriter, rewriter.emit("MatMulInteger", inputs)), step = sums.with(left[1]) * scale;
  return (sums.as(ElemType::kFloat) * step.as(ElemType::kFloat))
      .as(step.type())
      .plus_if_given(node.input(is_dynamic ? 4 : 6));
}

}  // namespace ofn
