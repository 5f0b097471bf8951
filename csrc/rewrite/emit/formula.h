// Arithmetic that drafts its nodes, so that a lowering reads as its formula:
//
//   const Formula x(rewriter, node.input(0));
//   return x / (x.apply("Abs") + 1);
//
// Sizes may be computed naively, since the walk folds what a rule emits.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

class Formula {
 public:
  Formula(Rewriter& rewriter, const Value* value) : rewriter_(&rewriter), value_(value) {}
  operator const Value*() const { return value_; }
  Rewriter& rewriter() const { return *rewriter_; }
  Formula with(const Value* value) const { return {*rewriter_, value}; }

  ElemType type() const { return rewriter_->elem(value_); }
  // These two decline where the rank is unknown.
  Shape shape() const;
  size_t rank() const { return shape().size(); }
  // Unknown where the rank is. A negative axis counts from the end.
  Dim dim(int64_t axis) const;
  // The same as a scalar of int64.
  Formula size(int64_t axis) const;

  // A scalar of the same type.
  Formula number(double value) const { return constant(type(), {}, {value}); }
  Formula integer(int64_t value) const { return with(rewriter_->emit_constant(Tensor::list({value})->view({}))); }
  Formula constant(ElemType elem, Ints shape, const std::vector<double>& values) const {
    return with(rewriter_->emit_constant(Tensor::of(elem, std::move(shape), values)));
  }

  Formula apply(std::string_view op_type, Attributes attributes = {}) const {
    return with(rewriter_->emit(op_type, {value_}, std::move(attributes)));
  }
  Formula combine(std::string_view op_type, const Value* other, Attributes attributes = {}) const {
    return with(rewriter_->emit(op_type, {value_, other}, std::move(attributes)));
  }
  Formula as(ElemType to) const { return to == type() ? *this : apply("Cast", {Attribute::of_int("to", int64_t(to))}); }
  // Sums and squares overflow the narrow floats, so kernels work them out in float32.
  Formula widened() const { return type() == ElemType::kDouble ? *this : as(ElemType::kFloat); }
  // In a type that holds every value of this one, and on which runtimes have arithmetic.
  Formula computable() const;

  Formula operator+(const Value* other) const { return combine("Add", other); }
  Formula operator-(const Value* other) const { return combine("Sub", other); }
  Formula operator*(const Value* other) const { return combine("Mul", other); }
  Formula operator/(const Value* other) const { return combine("Div", other); }
  Formula operator+(double other) const { return *this + number(other); }
  Formula operator-(double other) const { return *this - number(other); }
  Formula operator*(double other) const { return *this * number(other); }
  Formula operator/(double other) const { return *this / number(other); }
  Formula plus_if_given(const Value* other) const { return other ? *this + other : *this; }

  Formula less(const Value* other) const { return combine("Less", other); }
  Formula greater(const Value* other) const { return combine("Greater", other); }
  Formula equal(const Value* other) const { return combine("Equal", other); }
  Formula is_negative() const { return less(number(0)); }
  // Of a condition.
  Formula choose(const Value* if_true, const Value* if_false) const {
    return with(rewriter_->emit("Where", {value_, if_true, if_false}));
  }
  Formula at_least(const Value* least) const;
  Formula at_most(const Value* most) const;

  // Keeps the axes as ones, unless `keeps_axes` is false.
  Formula reduced(std::string_view op_type, const Ints& axes, bool keeps_axes = true) const;
  Formula mean(const Ints& axes) const { return reduced("ReduceMean", axes); }

  Formula unsqueezed(const Ints& axes) const;
  Formula squeezed(const Ints& axes) const;
  // With `count` axes of 1 at the end.
  Formula followed_by_ones(size_t count) const;
  // In `target`, 0 and -1 mean what they do to Reshape.
  Formula reshaped(const Ints& target) const { return combine("Reshape", rewriter_->emit_constant(target)); }
  // Sizes that are not at hand are worked out from its own and from those of `tensors`.
  Formula in_shape(Shape to, std::vector<const Value*> tensors = {}) const;
  Formula transposed(const Ints& order) const;
  Formula sliced(size_t axis, Dim start, Dim end, int64_t step = 1) const;
  Formula picked(int64_t axis, const Value* indices) const {
    return combine("Gather", indices, {Attribute::of_int("axis", axis)});
  }

  // Of a scalar n: the vector 0, 1, ..., n - 1.
  Formula count_up() const { return with(rewriter_->emit("Range", {number(0), value_, number(1)})); }
  // The same for one of its axes.
  Formula positions(int64_t axis) const { return size(axis).count_up(); }

 private:
  Rewriter* rewriter_;
  const Value* value_;
};

}  // namespace ofn
