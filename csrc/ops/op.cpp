#include "ops/op.h"

#include <numeric>

#include "ir/limits.h"

namespace ofn {
namespace {

constexpr int64_t kLongestList = 1 << 16;

}  // namespace

const Facts& Op::in(size_t input) const {
  decline_unless(has(input), "an input is missing");
  return *inputs[input];
}

const Shape* Op::shape(size_t input) const { return in(input).type.shape ? &*in(input).type.shape : nullptr; }

Shape Op::shape_of_rank(size_t input, size_t rank) const {
  const Shape* known = shape(input);
  require(!known || known->size() == rank, "an input has the wrong rank", WouldFail::Cause::kForm);
  return known ? *known : Shape(rank);
}

std::optional<Ints> Op::ints(size_t input) const {
  const TensorPtr& tensor = constant(input);
  if (!tensor || tensor->count() > kLongestList) return std::nullopt;
  if (!is_integer(tensor->type()) && tensor->type() != ElemType::kBool) return std::nullopt;
  if (tensor->count() > limits::kSymbolicElements) runtime.charge(tensor->count() * int64_t{sizeof(int64_t)});
  return tensor->values<int64_t>();
}

std::optional<int64_t> Op::integer(size_t input) const {
  const auto values = constant(input) && constant(input)->count() == 1 ? ints(input) : std::nullopt;
  return values ? std::optional((*values)[0]) : std::nullopt;
}

std::optional<double> Op::real(size_t input) const {
  const TensorPtr& tensor = constant(input);
  if (!tensor || tensor->count() != 1 || !is_real(tensor->type())) return std::nullopt;
  return tensor->values<double>()[0];
}

std::optional<Shape> elements_of(const Facts& facts) {
  if (facts.elements) return facts.elements;
  if (!can_be_symbolic(facts.type)) return std::nullopt;
  return facts.constant ? as_shape(facts.constant->values<int64_t>()) : Shape(*static_count(facts.type));
}

Dim Op::element(size_t input) const {
  const auto all = elements(input);
  return all && all->size() == 1 ? (*all)[0] : Dim();
}

bool Op::has(const Argument& argument) const {
  const bool as_attribute = node.find(argument.name), as_input = has(argument.input);
  decline_unless(opset >= argument.since ? !as_attribute : !as_input, "its form belongs to another opset");
  return as_attribute || as_input;
}

std::optional<Shape> Op::elements(const Argument& argument) const {
  if (const auto values = ints(argument)) return as_shape(*values);
  return elements(argument.input);
}

std::optional<Ints> Op::ints(const Argument& argument) const {
  if (!has(argument) || opset < argument.since) return node.ints_or(argument.name);
  return static_count(in(argument.input).type) == 0 ? Ints{} : ints(argument.input);
}

Dim Op::demand_equal(Dim a, Dim b) {
  if (a != b && (a.expr() || b.expr())) demands.push_back({Demand::Kind::kEqual, a, b});
  return agree(a, b);
}

void Op::demand_at_least(Dim size, Dim least) {
  if (size.expr()) demands.push_back({Demand::Kind::kAtLeast, size, least});
}

Shape Op::demand_broadcast(const Shape& a, const Shape& b) {
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim x = a[a.size() - back], y = b[b.size() - back];
    if (x != y && !x.is(1) && !y.is(1)) demands.push_back({Demand::Kind::kBroadcast, x, y});
  }
  return broadcast(a, b);
}

void Op::set(size_t output, ElemType elem, std::optional<Shape> shape) {
  if (output >= outputs.size()) return;
  if (shape) decline_past_rank_limit(shape->size());
  outputs[output].type = Type::tensor(elem, std::move(shape));
}

const Shape* Op::keep_elem() {
  for (size_t output = 0; output < outputs.size(); ++output) set(output, elem());
  return shape();
}

Ints Op::out_shape(size_t output) const {
  const auto& shape = outputs[output].type.shape;
  auto sizes = shape ? static_shape(*shape) : std::nullopt;
  decline_unless(sizes.has_value(), "runtimes differ on the shape of its result");
  const auto count = element_count(*sizes);
  if (!count || *count * width(out_elem(output)) > runtime.value_bytes_limit) {
    throw Declined{"its result is larger than the limit", true};
  }
  return std::move(*sizes);
}

TensorPtr Op::lazily(ElemType type, Ints shape, Recipe recipe) const {
  decline_unless(is_known(type), "its element type is unknown");
  return std::make_shared<Tensor>(type, std::move(shape), std::move(recipe), runtime);
}

void Op::produce(TensorPtr tensor, size_t output) {
  if (output < outputs.size()) outputs[output] = Facts::of(std::move(tensor));
}

void Op::offer_to_kernel(Recipe& recipe, std::string form, int64_t bytes_touched) const {
  if (!runtime.find_kernel || bytes_touched < runtime.kernel_threshold) return;
  recipe.kernel_form = std::move(form);
  recipe.kernel_node = node.label();
}

void decline_nan(const Op& op, const Tensor& tensor) {
  decline_unless(!is_float(tensor.type()) || tensor.all_of<double>(op.runtime, [](double x) { return x == x; }),
                 "runtimes rank NaN differently");
}

void decline_past_rank_limit(size_t rank) {
  if (rank > limits::kRank) throw Declined{"its rank is past the limit", true};
}

Ints all_axes(size_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

size_t checked_axis(int64_t axis, size_t rank) {
  require(axis >= -int64_t(rank) && axis < int64_t(rank), "an axis is out of range", WouldFail::Cause::kForm);
  return size_t(axis < 0 ? axis + int64_t(rank) : axis);
}

std::vector<bool> axis_flags(const Ints& axes, size_t rank) {
  std::vector<bool> flags(rank);
  for (const int64_t axis : axes) {
    require(!flags[checked_axis(axis, rank)], "an axis is named twice", WouldFail::Cause::kForm);
    flags[checked_axis(axis, rank)] = true;
  }
  return flags;
}

Dim agree(Dim a, Dim b) {
  require(!a.is_constant() || !b.is_constant() || a == b, "two dimensions that must be equal differ");
  return a.is_unknown() || b.is_constant() ? b : a;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim x = a[a.size() - back], y = b[b.size() - back];
    require(!x.is_constant() || !y.is_constant() || x == y || x.is(1) || y.is(1), "its shapes cannot be broadcast");
    result[result.size() - back] = broadcast(x, y);
  }
  return result;
}

Around::Around(const Ints& shape, size_t begin, size_t end) {
  end = std::min(end, shape.size());
  begin = std::min(begin, end);
  for (size_t axis = 0; axis < begin; ++axis) outer *= shape[axis];
  for (size_t axis = begin; axis < end; ++axis) length *= shape[axis];
  for (size_t axis = end; axis < shape.size(); ++axis) inner *= shape[axis];
}

bool is_never_empty(const Shape* shape) {
  return shape && std::ranges::all_of(*shape, [](Dim size) { return prove_less(0, size); });
}

std::optional<int64_t> static_count(const Type& type) {
  if (!type.shape) return std::nullopt;
  int64_t count = 1;
  for (const Dim dim : *type.shape) {
    if (!dim.is_constant() || dim.value() < 0) return std::nullopt;
    count = capped_multiply(count, dim.value());
  }
  return count;
}

bool can_be_symbolic(const Type& type) {
  if (is_float(type.elem) || !is_arithmetic(type.elem) || type.elem == ElemType::kUint64) return false;
  if (static_count(type).value_or(INT64_MAX) > limits::kSymbolicElements) return false;
  return std::ranges::all_of(*type.shape, [](Dim dim) { return dim.value() <= limits::kSymbolicElements; });
}

}  // namespace ofn
