// One node, said again so that it does to each row of the new batch what it did to a row of the old.
//
// With one old row there is always a way, if the operator takes one axis more. With several, the node must be seen to
// treat them apart and alike, so they stay where they are.
#pragma once

#include "passes/batch/flows.h"
#include "passes/batch/rows.h"

namespace ofn {

class BatchedNode {
 public:
  // The places are those of the values before the node, and get those of its results.
  BatchedNode(Rewriter& rewriter, const Node& node, Places& places, int64_t old_rows, Dim rows);

  // The rule's answer, which is null if the node does it as it is. Declines if the rows would mix.
  const Value* carry_rows();
  // For the Identity before an output of the model, whose rows must follow one another along one axis.
  const Value* give_output();

 private:
  struct Lane {
    int64_t label;
    Dim outer;
  };

  Rows input(size_t index) const;
  const Value* measure();
  const Value* reshape();
  std::optional<Place> place_in(const Shape& result, const Rows& x) const;
  const Value* gather_within_rows();
  bool can_use(const Flow& flow, int64_t label) const;
  bool repeats_what_broadcasts(const Flow& flow, int64_t label) const;
  const Value* along(const Flow& flow, const Lane& lane);
  const Value* along_new_axis(const Flow& flow);
  Rewriter::Values emit(const Flow& flow, NewNode form, int64_t label);
  const Value* give(const std::vector<std::optional<Rows>>& results);

  Rewriter& rewriter_;
  const Node& node_;
  Places& places_;
  const int64_t old_rows_;
  const Dim rows_;
  const RowMover mover_;
  std::vector<Facts> old_inputs_;
  Op old_;
  FlowQuestion question_;
};

}  // namespace ofn
