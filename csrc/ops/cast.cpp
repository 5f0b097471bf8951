#include "ops/cast.h"

#include <cmath>

#include "ops/registry.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

void check_defined(const Op& op, const Tensor& source, ElemType to, bool saturate) {
  const auto check = [&](auto test, const char* why) { decline_unless(source.all_of<double>(op.runtime, test), why); };
  if (is_float(source.type()) && is_integer(to)) {
    const double low = double(lowest(to)), past = std::ldexp(1, info(to).bits - is_signed(to));
    check([=](double x) { return std::trunc(x) >= low && x < past; }, "a value is outside the target type's range");
    if (is_packed(to)) check([](double x) { return x == std::trunc(x); }, "runtimes round differently to this type");
  } else if (is_float(to) && is_packed(to)) {
    check([](double x) { return !std::isnan(x); }, "the target type has no NaN");
  } else if (saturate && op.opset < 24 && (to == ElemType::kFloat8E4M3FNUZ || to == ElemType::kFloat8E5M2FNUZ)) {
    check([](double x) { return !std::isinf(x); }, "opsets differ on what infinity becomes");
  }
}

// A power of two with no sign. Only values between its least and its greatest are folded.
TensorPtr to_exponent(const Op& op, const Tensor& source) {
  const std::string_view mode = op.node.string_or("round_mode", "up");
  decline_unless(mode == "up" || mode == "down" || mode == "nearest", "its rounding mode is unknown");
  op.runtime.charge(capped_multiply(source.count(), 32));
  Ints codes;
  for (const double value : source.values<double>()) {
    decline_unless(value >= 0x1p-126 && value <= 0x1p127, "a value is outside the target type's range");
    int exponent;
    const double fraction = std::frexp(value, &exponent);
    codes.push_back(exponent + 126 + (mode == "up" ? fraction > 0.5 : mode == "nearest" && fraction >= 0.75));
  }
  return Tensor::of(ElemType::kUint8, source.shape(), codes)->view_as(ElemType::kFloat8E8M0, source.shape());
}

TensorPtr parsed(const Op& op, const Tensor& source, ElemType to) {
  decline_unless(is_arithmetic(to) && to != ElemType::kBool, "runtimes differ on text as this type");
  op.runtime.charge(capped_multiply(source.count(), 64));
  const Lease strings = source.read();
  return with_wide_type(to, [&]<class Wide>(Wide) {
    std::vector<Wide> numbers(source.count());
    for (int64_t i = 0; Wide& number : numbers) {
      auto digits = load<std::string_view>(strings.data, i++);
      op.runtime.charge(std::ssize(digits));
      if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
      const auto found = parse_number<Wide>(digits);
      decline_unless(found.has_value(), "a string is not a plain number");
      number = *found;
      if constexpr (std::is_same_v<Wide, int64_t>) {
        decline_unless(number >= lowest(to) && number <= highest(to), "a value is outside the target type's range");
      }
    }
    return Tensor::of(to, source.shape(), numbers);
  });
}

TensorPtr printed(const Op& op, const Tensor& source) {
  decline_unless(is_integer(source.type()), "runtimes print such values differently");
  op.runtime.charge(capped_multiply(source.count(), 128));
  std::vector<std::string_view> strings;
  with_wide_type(source.type(), [&]<class Wide>(Wide) {
    for (const Wide number : source.values<Wide>())
      strings.push_back(op.runtime.strings.emplace_back(std::to_string(number)));
  });
  return Tensor::of_strings(source.shape(), strings);
}

void evaluate_cast(Op& op) {
  const TensorPtr& source = op.constant();
  const ElemType from = source->type(), to = op.out_elem();
  op.out_shape();
  if (from == to) return op.produce(source);
  if (from == ElemType::kString) return op.produce(parsed(op, *source, to));
  if (to == ElemType::kString) return op.produce(printed(op, *source));
  decline_unless(is_real(from) && is_real(to), "a type is not numeric");
  if (to == ElemType::kFloat8E8M0) return op.produce(to_exponent(op, *source));
  op.produce(converted(op, source, to, op.node.int_or("saturate", 1) != 0));
}

void symbolic_cast(Op& op) {
  auto elements = op.elements(0);
  if (elements && op.out_elem() == ElemType::kBool && op.elem() != ElemType::kBool) {
    for (Dim& element : *elements) element = element.is(0) ? Dim(0) : prove_different(element, 0) ? Dim(1) : Dim();
  }
  op.outputs[0].elements = std::move(elements);
}

void infer_cast(Op& op) { op.set(0, ElemType(op.node.int_or("to", 0)), op.in(0).type.shape); }

void infer_cast_like(Op& op) {
  op.set(0, op.elem(1), op.in(0).type.shape);
  if (op.constant() && is_known(op.elem(1))) evaluate_cast(op);  // the second input's value does not matter
}

void evaluate_bit_cast(Op& op) {
  const ElemType from = op.elem(), to = op.out_elem();
  decline_unless(
      info(from).bits == info(to).bits && from != ElemType::kString && to != ElemType::kString && to != ElemType::kBool,
      "its types do not share their bits");
  op.produce(op.constant()->view_as(to, op.out_shape()));
}

}  // namespace

Recipe conversion_of(const TensorPtr& source, ElemType to, bool saturate) {
  return Recipe::pointwise(source, [=, from = source->type()](const Fill& fill) {
    convert_elements(from, fill.inputs[0], fill.end - fill.begin, to, fill.out, saturate);
  });
}

TensorPtr converted(const Op& op, const TensorPtr& source, ElemType to, bool saturate) {
  check_defined(op, *source, to, saturate);
  return op.lazily(to, source->shape(), conversion_of(source, to, saturate));
}

bool holds_all_of(ElemType to, ElemType from) {
  if (!is_arithmetic(from) || !is_arithmetic(to)) return false;
  if (from == to || from == ElemType::kBool) return true;
  if (is_float(to)) {
    const FloatFormat wide = float_format(to);
    if (!is_float(from)) return info(from).bits <= wide.precision;
    return float_format(from).precision <= wide.precision && float_format(from).top <= wide.top;
  }
  return is_integer(from) && is_integer(to) && info(to).bits > info(from).bits && (is_signed(to) || !is_signed(from));
}

void add_cast_ops(OpRules& rules) {
  rules.push_back({"Cast", 6, "to saturate round_mode", infer_cast, evaluate_cast, kElementwise, symbolic_cast});
  rules.push_back({"CastLike", 15, "saturate round_mode", infer_cast_like, {}, kKnownFromFacts, symbolic_cast});
  rules.push_back({"BitCast", 26, "to", infer_cast, evaluate_bit_cast});
}

}  // namespace ofn
