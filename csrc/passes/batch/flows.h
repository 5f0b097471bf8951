// How each operator lets the rows of a batch pass.
//
// As in an Einsum, each axis of the operands and the results has a label. Along a label that the results have too, the
// node treats the elements apart and alike, so the rows may lie there. Most operators can also take one axis more.
#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// The labels of an axis along which the node mixes its elements, and of a first axis that it is given.
constexpr int64_t kMixed = -1, kNewAxis = -2;

struct Flow {
  // Any other input is a parameter, which all rows must share.
  struct Operand {
    size_t input;
    Ints labels;
    bool broadcasts = false;  // so a shared one need not be repeated for each row
    // The axes of 1 that it needs around its row shape, when it gets a new first axis.
    size_t ones_before = 0, ones_after = 0;
    std::vector<bool> is_stretched =
        {};  // for its first axes: whether the result may be longer, so that rows cannot lie there
  };
  std::vector<Operand> operands;
  std::vector<Ints> results;  // the last holds for all further ones
  bool takes_new_axis = false;
  // Corrects the node for rows at that label, or on a new first axis. It may answer with the finished result.
  std::function<const Value*(NewNode&, int64_t label)> adapt = {};

  const Ints& result(size_t output) const { return results[std::min(output, results.size() - 1)]; }
};

// The node as it was: `old` has the inputs and results of the old batch. It must outlive the flow.
struct FlowQuestion {
  Rewriter& rewriter;
  const Op& old;
  std::vector<bool> has_rows;  // for each input
  Dim rows;

  const Node& node() const { return old.node; }
  const Shape& shape(size_t input = 0) const;
  const Shape& result() const;
};

// Declines for an operator that mixes all its elements, or that we do not know.
Flow flow_of(const FlowQuestion& question);

// For the operators that pick or put elements by their indices. Nothing for another one.
std::optional<Flow> flow_of_indexing(const FlowQuestion& question);

// The labels 0, 1, ..., but for the axes that are flagged.
Ints labels_without(const std::vector<bool>& mixed);
// Of an operand that is lined up with the end of `result`.
Flow::Operand broadcast_operand(size_t input, const Shape& shape, const Shape& result);

}  // namespace ofn
