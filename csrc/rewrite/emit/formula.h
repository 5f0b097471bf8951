// Arithmetic that drafts its nodes, so that a lowering reads as its formula:
//
//   const Formula x(rewriter, node.input(0));
//   return x / (x.apply("Abs") + 1);
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

class Formula {
 public:
  Formula(Rewriter& rewriter, const Value* value) : rewriter_(&rewriter), value_(value) {}
  operator const Value*() const { return value_; }

  ElemType type() const { return rewriter_->elem(value_); }
  // A scalar of the same type.
  Formula number(double value) const {
    return with(rewriter_->emit_constant(Tensor::of(type(), {}, std::vector{value})));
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
  // Keeps the axes, as ones.
  Formula mean(const Ints& axes) const {
    return with(rewriter_->emit_with_list("ReduceMean", value_, "axes", 18, axes));
  }

  Formula operator+(const Value* other) const { return combine("Add", other); }
  Formula operator-(const Value* other) const { return combine("Sub", other); }
  Formula operator*(const Value* other) const { return combine("Mul", other); }
  Formula operator/(const Value* other) const { return combine("Div", other); }
  Formula operator+(double other) const { return *this + number(other); }
  Formula operator-(double other) const { return *this - number(other); }
  Formula operator*(double other) const { return *this * number(other); }
  Formula operator/(double other) const { return *this / number(other); }

 private:
  Formula with(const Value* value) const { return {*rewriter_, value}; }

  Rewriter* rewriter_;
  const Value* value_;
};

}  // namespace ofn
