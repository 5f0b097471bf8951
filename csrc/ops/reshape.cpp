// Operators that give a tensor another shape, or read its shape.
#include "ops/registry.h"

namespace ofn {
namespace {

constexpr Op::Argument kAxes{"axes", 1, 13};

void view(Op& op) { op.produce(op.constant()->view(op.out_shape())); }

// What one entry of Reshape's target makes of its axis. Not for -1.
Dim target_dim(Op& op, Dim entry, size_t axis, bool allow_zero) {
  const Shape* input = op.shape();
  require(!entry.is_constant() || entry.value() >= 0, "its target has a negative size");
  if (bounds(entry).low < 0) return {};
  if (allow_zero) return entry;
  // A 0 copies the input's size, also one that is computed.
  if (!input || axis < input->size()) return or_else(entry, input ? (*input)[axis] : Dim());
  require(!entry.is(0), "it copies a dimension that its input lacks");
  op.demand_at_least(entry, 1);
  return entry;
}

// With allowzero, ONNX Runtime takes a -1 beside a 0, and works it out from the sizes that are not 0.
bool is_rest_certain(const Shape* input, Shape target, size_t rest) {
  target.erase(target.begin() + rest);
  if (is_never_empty(&target)) return true;
  Shape own = input ? *input : Shape(1);
  std::erase_if(target, [&](Dim size) {
    const auto same = std::ranges::find(own, size);
    if (same == own.end()) return false;
    own.erase(same);
    return true;
  });
  return is_never_empty(&target) && is_never_empty(&own);
}

void infer_reshape(Op& op) {
  const Shape* input = op.keep_elem();
  const auto target = op.elements(1);
  if (!target) return;
  op.shape_of_rank(1, 1);
  const bool allow_zero = op.node.int_or("allowzero", 0) != 0;
  Shape shape(target->size(), 1);
  std::optional<size_t> rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if ((*target)[axis].is(-1)) {
      require(!std::exchange(rest, axis), "its target has -1 twice");
    } else {
      shape[axis] = target_dim(op, (*target)[axis], axis, allow_zero);
    }
  }
  // Sizes that are copied say nothing of -1, and a loader checks the rest without them.
  Shape own = input ? *input : Shape(1), others = shape;
  for (size_t axis = 0; rest && axis < std::min(own.size(), others.size()); ++axis) {
    if (own[axis].expr() && own[axis] == others[axis]) own[axis] = others[axis] = 1;
  }
  const Dim total = product(own), given = product(others);
  require(!rest || !given.is(0), "its target has -1 beside a size of 0", WouldFail::Cause::kForm);
  if (total.is_constant() && given.is_constant()) {
    require(rest ? total.value() % given.value() == 0 : total == given, "its target has another size than its input");
  }
  // An empty input would prove a copied size to be 0, and a loader that knows it to be another would refuse that.
  if (!rest && input && !total.is(0)) op.demand_equal(total, given);
  if (rest) {
    for (const Dim size : shape) {
      if (!allow_zero) op.demand_at_least(size, 1);
    }
    shape[*rest] = exact_div(total, given);
    if (shape[*rest].is_unknown() && given.is_constant()) shape[*rest] = floor_div(total, given.value());
    if (allow_zero && !is_rest_certain(input, shape, *rest)) shape[*rest] = {};
  }
  op.set(0, op.elem(), std::move(shape));
}

void infer_flatten(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return op.set(0, op.elem(), Shape(2));
  const int64_t named = op.node.int_or("axis", 1);
  const size_t axis = named == int64_t(input->size()) ? input->size() : checked_axis(named, input->size());
  op.set(0, op.elem(), Shape{product(std::span(*input).first(axis)), product(std::span(*input).subspan(axis))});
}

void infer_squeeze(Op& op) {
  const Shape* input = op.keep_elem();
  const auto axes = op.ints(kAxes);
  if (!input || !axes) return;
  const std::vector<bool> named = axis_flags(*axes, input->size());
  Shape shape;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    const Dim dim = (*input)[axis];
    if (axes->empty() && !prove_different(dim, 1)) {
      // Runtimes differ on whether an empty list means all axes or none.
      if (!dim.is(1) || op.has(kAxes)) return;
    } else if (named[axis]) {
      require(dim.is(1) || !dim.is_constant(), "it squeezes a dimension that is not 1");
      op.demand_equal(dim, 1);
    } else {
      shape.push_back(dim);
    }
  }
  op.set(0, op.elem(), std::move(shape));
}

void infer_unsqueeze(Op& op) {
  const Shape* input = op.keep_elem();
  const auto axes = op.ints(kAxes);
  if (!input || !axes || !op.has(kAxes)) return;
  Shape shape;
  auto next = input->begin();
  for (const bool added : axis_flags(*axes, input->size() + axes->size())) shape.push_back(added ? Dim(1) : *next++);
  op.set(0, op.elem(), std::move(shape));
}

void infer_shape(Op& op) {
  const Shape* input = op.shape();
  if (!input) return op.set(0, ElemType::kInt64, Shape(1));
  const auto rank = int64_t(input->size());
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(op.node.int_or("start", 0)),
                end = std::max(start, clamped(op.node.int_or("end", rank)));
  op.set(0, ElemType::kInt64, Shape{end - start});
  op.outputs[0].elements = part(*input, start, end);
}

void infer_size(Op& op) {
  op.set(0, ElemType::kInt64, Shape{});
  if (op.shape()) op.outputs[0].elements = Shape{product(*op.shape())};
}

void infer_identity(Op& op) { op.outputs[0] = op.in(0); }

}  // namespace

void add_reshape_ops(OpRules& rules) {
  rules.push_back({"Reshape", 5, "allowzero", infer_reshape, view, kView | kMovesFirst});
  rules.push_back({"Flatten", 1, "axis", infer_flatten, view, kView | kMovesFirst});
  rules.push_back({"Squeeze", 1, "axes", infer_squeeze, view, kView | kMovesFirst});
  rules.push_back({"Unsqueeze", 1, "axes", infer_unsqueeze, view, kView | kMovesFirst});
  rules.push_back({"Identity", 1, "", infer_identity, {}, kKnownFromFacts});
  rules.push_back({"Shape", 1, "start end", infer_shape, {}, kKnownFromFacts});
  rules.push_back({"Size", 1, "", infer_size, {}, kKnownFromFacts});
}

}  // namespace ofn
