// How each operator lets a Transpose pass: which inputs are laid out as its result is, and which arguments name axes.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// A node, seen as it would be if its data had the layout before a Transpose by `order`.
class Transposable {
 public:
  // Nothing if the operator lets none pass. It reads only attributes, so it also works ahead of the walk.
  static std::optional<Transposable> of(const Rewriter& rewriter, const Node& node);

  bool is_data(size_t input) const { return input < data_inputs_; }
  bool broadcasts() const { return kind_ == Kind::kElementwise; }
  bool drops_axes() const { return drops_axes_; }

  // These need the node's other inputs to be constants that the walk has passed.
  bool has_known_axes(const Rewriter& rewriter, size_t rank) const;
  // Whether the axes that a reduction leaves come out in the same order either way.
  bool leaves_axes_in_order(const Rewriter& rewriter, const Ints& order) const;
  // `inputs` has the data in the new layout.
  const Node& emit(Rewriter& rewriter, std::vector<const Value*> inputs, const Ints& order) const;

 private:
  enum class Kind { kElementwise, kOneAxis, kScaled, kAxes, kSlice, kPad };

  Transposable(const Node& node, Kind kind, size_t data_inputs, int64_t default_axis = 0)
      : node_(&node), kind_(kind), data_inputs_(data_inputs), default_axis_(default_axis) {}
  std::optional<Ints> list(const Rewriter& rewriter, std::string_view attribute, size_t input) const;
  std::optional<Ints> axes(const Rewriter& rewriter, size_t rank) const;

  const Node* node_;
  Kind kind_;
  size_t data_inputs_;
  int64_t default_axis_;
  bool drops_axes_ = false;
};

}  // namespace ofn
