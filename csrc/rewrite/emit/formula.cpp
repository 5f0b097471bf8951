#include "rewrite/emit/formula.h"

#include "rewrite/emit/layout_nodes.h"

namespace ofn {

Shape Formula::shape() const {
  const Shape* known = rewriter_->shape(value_);
  decline_unless(known, "the rank of an input is unknown");
  return *known;
}

Dim Formula::dim(int64_t axis) const {
  const Shape* known = rewriter_->shape(value_);
  return known ? (*known)[checked_axis(axis, known->size())] : Dim();
}

Formula Formula::size(int64_t axis) const {
  if (dim(axis).is_constant()) return integer(dim(axis).value());
  const Shape* known = rewriter_->shape(value_);
  const Formula index = integer(known ? int64_t(checked_axis(axis, known->size())) : axis);
  return apply("Shape").combine("Gather", index);
}

Formula Formula::computable() const {
  using enum ElemType;
  decline_unless(is_real(type()) && type() != kUint64, "runtimes have no arithmetic on its type");
  if (is_float(type())) return type() == kFloat16 ? *this : widened();
  return as(type() == kInt64 || type() == kUint32 ? kInt64 : kInt32);
}

// Min and Max take integers only from opset 12 on.
Formula Formula::at_least(const Value* least) const {
  return is_float(type()) || rewriter_->opset() >= 12 ? combine("Max", least) : less(least).choose(least, value_);
}

Formula Formula::at_most(const Value* most) const {
  return is_float(type()) || rewriter_->opset() >= 12 ? combine("Min", most) : greater(most).choose(most, value_);
}

Formula Formula::reduced(std::string_view op_type, const Ints& axes, bool keeps_axes) const {
  const Attributes attributes = keeps_axes ? Attributes{} : Attributes{Attribute::of_int("keepdims", 0)};
  if (rewriter_->opset() >= (op_type == "ReduceSum" ? 13 : 18))
    return combine(op_type, rewriter_->emit_constant(axes), attributes);
  return apply(op_type, ofn::with(attributes, Attribute::of_ints("axes", axes)));
}

Formula Formula::unsqueezed(const Ints& axes) const {
  return axes.empty() ? *this : with(emit_view(*rewriter_, value_, {"Unsqueeze", axes}));
}

Formula Formula::squeezed(const Ints& axes) const { return with(emit_view(*rewriter_, value_, {"Squeeze", axes})); }

Formula Formula::followed_by_ones(size_t count) const {
  const Shape* known = rewriter_->shape(value_);
  Ints axes = all_axes(count);
  for (int64_t& axis : axes) axis += known ? std::ssize(*known) : -int64_t(count);
  return unsqueezed(axes);
}

Formula Formula::in_shape(Shape to, std::vector<const Value*> tensors) const {
  tensors.insert(tensors.begin(), value_);
  return with(emit_reshape(*rewriter_, value_, std::move(to), tensors));
}

Formula Formula::transposed(const Ints& order) const { return with(emit_transpose(*rewriter_, value_, order)); }

Formula Formula::sliced(size_t axis, Dim start, Dim end, int64_t step) const {
  return with(emit_slice(*rewriter_, value_, {{axis, start, end, step}}));
}

}  // namespace ofn
