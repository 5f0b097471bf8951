// Operators that make a tensor from attributes, sizes or chance.
#include <cmath>

#include "ir/limits.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

ElemType dtype_or(const Op& op, ElemType fallback) { return ElemType(op.node.int_or("dtype", int64_t(fallback))); }

// Floats are copied as bits, since passing through a double may change a NaN.
TensorPtr floats(const std::vector<float>& values, Ints shape) {
  const auto blob = Blob::allocate(int64_t(values.size() * sizeof(float)));
  for (size_t i = 0; i < values.size(); ++i) store(blob->data(), int64_t(i), values[i]);
  return std::make_shared<Tensor>(ElemType::kFloat, std::move(shape), Span::of(blob));
}

void infer_constant(Op& op) {
  decline_unless(op.node.attributes.size() == 1, "it needs exactly one value");
  const Attribute& value = op.node.attributes[0];
  op.runtime.charge(value.list_size() * int64_t{sizeof(int64_t)});  // a list is copied, for each call of its function
  TensorPtr tensor = value.as_constant();
  decline_unless(tensor != nullptr, "its value has the wrong type");
  op.produce(std::move(tensor));
}

TensorPtr fill_value(const Op& op) {
  const Attribute* value = op.node.find("value", Attribute::Kind::kTensor);
  if (!value) return floats({0}, {});
  decline_unless(value->tensors.size() == 1 && value->tensors[0]->count() == 1, "its value is not one element");
  return value->tensors[0];
}

void infer_constant_of_shape(Op& op) { op.set(0, fill_value(op)->type(), op.elements(0)); }

void evaluate_constant_of_shape(Op& op) {
  const Ints shape = op.out_shape();
  decline_unless(fill_value(op)->has_value(), "its value is not loaded");
  op.produce(expanded(op, fill_value(op)->view({}), shape));
}

Dim float_range_length(const Op& op) {
  const auto start = op.real(0), limit = op.real(1), delta = op.real(2);
  if (!start || !limit || !delta) return {};
  require(*delta != 0, "its step is 0");
  // Runtimes work this out in different precisions, so the length is known only where all agree.
  const double exact = std::ceil((*limit - *start) / *delta), span = rounded(op.elem(), *limit - *start);
  if (exact != std::ceil(span / *delta) || exact != std::ceil(rounded(op.elem(), span / *delta))) return {};
  return exact <= limits::kLargestDim ? Dim(int64_t(std::max(exact, 0.0))) : Dim();
}

void infer_range(Op& op) {
  op.set(0, op.elem(), Shape(1));
  if (is_float(op.elem())) return op.set(0, op.elem(), Shape{float_range_length(op)});
  const Dim span = op.element(1) - op.element(0), delta = op.element(2);
  require(!delta.is(0), "its step is 0");
  if (!delta.is_constant() || delta.is(INT64_MIN) || !prove_fits(span, {lowest(op.elem()), highest(op.elem())})) return;
  op.set(0, op.elem(), Shape{max(ceil_div(delta.value() > 0 ? span : span * -1, std::abs(delta.value())), 0)});
}

void evaluate_range(Op& op) {
  const ElemType type = op.elem();
  op.out_shape();
  decline_unless(is_arithmetic(type) && op.elem(1) == type && op.elem(2) == type, "its inputs differ in type");
  with_wide_type(type, [&]<class Wide>(Wide) {
    const Wide start = op.constant(0)->values<Wide>()[0], delta = op.constant(2)->values<Wide>()[0];
    op.produce(Recipe{{}, [=](const Fill& fill) {
                        for (int64_t i = fill.begin; i < fill.end; ++i) {
                          const Wide value = start + Wide(i) * delta;
                          narrow(type, &value, 1, fill.out + (i - fill.begin) * width(type));
                        }
                      }});
  });
}

void infer_eye_like(Op& op) { op.set(0, dtype_or(op, op.elem()), op.shape_of_rank(0, 2)); }

void evaluate_eye_like(Op& op) {
  const Ints shape = op.out_shape();
  decline_unless(is_arithmetic(op.out_elem()), "its type is not numeric");
  op.produce(picked(op, Tensor::of(op.out_elem(), {}, Ints{1}), shape,
                    [columns = shape[1], k = op.node.int_or("k", 0)](int64_t index) {
                      return index % columns - index / columns == k ? 0 : -1;
                    }));
}

void infer_one_hot(Op& op) {
  op.set(0, op.elem(2));
  if (!op.shape()) return;
  Dim depth = op.element(1);
  if (const auto real = op.real(1); real && std::fabs(*real) <= limits::kLargestDim) depth = int64_t(*real);
  require(bounds(depth).high > 0, "its depth is not positive");
  Shape shape = *op.shape();
  shape.insert(shape.begin() + checked_axis(op.node.int_or("axis", -1), shape.size() + 1), depth);
  op.set(0, op.elem(2), std::move(shape));
}

void evaluate_one_hot(Op& op) {
  const Ints shape = op.out_shape();
  decline_unless(is_arithmetic(op.elem()) && op.constant(2)->count() == 2, "its inputs are not indices and two values");
  const Around out(shape, checked_axis(op.node.int_or("axis", -1), shape.size()));
  op.runtime.charge(op.constant()->count() * int64_t{sizeof(double)});
  std::vector<double> indices = op.constant()->values<double>();
  for (double& index : indices) {
    decline_unless(index >= 0 || (op.opset >= 11 && index == std::trunc(index)), "runtimes differ on such an index");
    index = index < 0 ? index + double(out.length) : std::trunc(index);
  }
  op.produce(picked(op, op.constant(2), shape, [out, indices = std::move(indices)](int64_t i) {
    return indices[i / out.inner / out.length * out.inner + i % out.inner] == double(i / out.inner % out.length);
  }));
}

void infer_random(Op& op) {
  decline_unless(op.node.find("shape"), "it has no shape");
  op.set(0, dtype_or(op, ElemType::kFloat), as_shape(op.node.ints_or("shape")));
}

void infer_random_like(Op& op) { op.set(0, dtype_or(op, op.elem()), op.in(0).type.shape); }

void infer_multinomial(Op& op) {
  op.set(0, dtype_or(op, ElemType::kInt32), Shape{op.shape_of_rank(0, 2)[0], op.node.int_or("sample_size", 1)});
}

}  // namespace

void add_generator_ops(OpRules& rules) {
  rules.push_back({"Constant",
                   1,
                   "value sparse_value value_float value_floats value_int value_ints value_string value_strings",
                   infer_constant,
                   {},
                   kKnownFromFacts});
  rules.push_back({"ConstantOfShape", 9, "value", infer_constant_of_shape, evaluate_constant_of_shape});
  rules.push_back({"Range", 11, "stash_type", infer_range, evaluate_range});
  rules.push_back({"EyeLike", 9, "dtype k", infer_eye_like, evaluate_eye_like});
  rules.push_back({"OneHot", 9, "axis", infer_one_hot, evaluate_one_hot});
  rules.push_back({"RandomNormal", 1, "*", infer_random, {}, kRandom});
  rules.push_back({"RandomUniform", 1, "*", infer_random, {}, kRandom});
  rules.push_back({"RandomNormalLike", 1, "*", infer_random_like, {}, kRandom});
  rules.push_back({"RandomUniformLike", 1, "*", infer_random_like, {}, kRandom});
  rules.push_back({"Bernoulli", 15, "*", infer_random_like, {}, kRandom});
  rules.push_back({"Multinomial", 7, "*", infer_multinomial, {}, kRandom});
}

}  // namespace ofn
