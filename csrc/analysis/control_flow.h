// If, Loop, Scan and SequenceMap.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// The analysis of one such node. The caller walks each body after `assign_inputs`, and `conclude` then types the
// outputs. It and the constructor may throw as an operator's rule does.
class ControlFlow {
 public:
  ControlFlow(Analysis& analysis, Op& op);
  void assign_inputs();
  void conclude();
  bool is_dead(const Graph& body) const { return live_branch_ && live_branch_ != &body; }

  std::vector<const Graph*> bodies;

 private:
  void prepare_if();
  void prepare_loop();
  void prepare_sequence_map();
  void conclude_if();
  void conclude_loop();
  void conclude_sequence_map();

  Analysis& analysis_;
  Op& op_;
  size_t first_inner_symbol_ = 0;

  const Graph* live_branch_ = nullptr;

  std::optional<std::vector<Facts>> loop_values_;
  std::optional<Declined> not_evaluated_;
  std::vector<Facts> carried_;
  Dim scanned_length_;
  bool first_turn_fails_ = false;
};

// The branch that an If always takes, or null.
const Graph* live_branch(const Op& op);

// Of a Loop, whose carried values come first.
inline size_t first_scan_output(const Node& loop) { return std::max<size_t>(loop.inputs.size(), 2) - 2; }
// Whether a Loop runs its body at least once.
bool surely_starts(const Op& loop);

// The parts of a Loop or a Scan, checked against its body.
struct LoopParts {
  explicit LoopParts(const Op& op);

  const Graph& body;
  bool is_scan;
  size_t first_input;   // where the carried values start, in the node and in the body
  size_t first_result;  // and in the body's outputs
  size_t carried, scanned = 0, collected;

  const Value& body_input(size_t index) const { return *body.inputs[index]->value; }
  // One entry of an attribute of Scan that has one for each scanned input or collected output.
  int64_t setting(std::string_view attribute, size_t index) const;

 private:
  const Node& node_;
};

// The facts of every output, if running the loop within the limits gives constants.
std::optional<std::vector<Facts>> evaluate_loop(Analysis& analysis, const Op& op, const LoopParts& parts);

}  // namespace ofn
