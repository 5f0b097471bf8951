// A node with too many axes does the same work on fewer, if neighbouring axes that it treats alike are merged.
//
// Each rule of this folder puts such a node between two Reshapes. Where two lowered nodes meet, their Reshapes become
// one, and the tensor with too many axes is gone.
#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// What a node allows.
struct MergeRules {
  Shape sizes;  // of the tensor whose axes are merged
  // An axis of size 1 is dropped unless it is one of these.
  std::vector<bool> is_named;
  // Asked of axes that are neighbours once those of size 1 are dropped.
  std::function<bool(size_t, size_t)> may_merge;
};

class Merging {
 public:
  // Leaves at most `most` axes. It prefers the shape that `like`, which may be null, has before its Reshapes.
  static std::optional<Merging> plan(Rewriter& rewriter, const MergeRules& rules, int64_t most, const Value* like);

  size_t rank() const { return groups_.size(); }
  // The old axes in each new one. There are none in a new axis of size 1.
  const std::vector<Ints>& groups() const { return groups_; }
  // Where an axis that is not dropped goes.
  int64_t axis(size_t old) const;
  // `shape` has all the old axes.
  Shape merged(const Shape& shape) const;

  Formula apply_to(Rewriter& rewriter, const Value* value) const;
  // Gives `low` the shape of `old`, which has all the old axes. Sizes are read from `tensors`.
  Formula restore(Formula low, const Value* old, std::vector<const Value*> tensors) const;

 private:
  explicit Merging(std::vector<Ints> groups) : groups_(std::move(groups)) {}

  std::vector<Ints> groups_;
};

inline int64_t most_axes(const Rewriter& rewriter) { return rewriter.objection()->most_axes; }
inline bool has_too_many_axes(const Rewriter& rewriter, const Value* value) {
  return has_more_axes(rewriter.facts(value).type, most_axes(rewriter));
}

// Before opset 14, `emit_reshape_to` cuts axes of size 1 to 0, but only where the tensor is empty anyway.
bool drops_no_element(Rewriter& rewriter, const Node& slice);
// The nearest value that has the same elements in the same order and few enough axes, or else the earliest.
const Value* before_high_views(Rewriter& rewriter, const Value* value);
// Reshapes that value in the place of this one.
Formula emit_viewed(Rewriter& rewriter, const Value* value, const Shape& to, std::vector<const Value*> tensors = {});
// The same node on other inputs. It keeps its name.
const Node& emit_again(Rewriter& rewriter, const Node& node, std::vector<const Value*> inputs, Attributes attributes);

}  // namespace ofn
