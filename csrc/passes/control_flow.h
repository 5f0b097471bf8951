// If, Loop, Scan and SequenceMap.
#pragma once

#include "passes/analysis.h"

namespace ofn {

class Driver;

// Types the outputs, walks the bodies, and evaluates a constant loop.
void analyse_control_flow(Analysis& analysis, Node& node, Op& op);

// The branch that an If always takes, or null.
Graph* live_branch(const Op& op);

// Puts its live branch in the place of an If.
bool fold_if_node(Driver& driver, Node& node);

// The parts of a Loop or a Scan, checked against its body.
struct LoopParts {
  explicit LoopParts(const Op& op);

  Graph& body;
  bool is_scan;
  size_t first_input,
      first_result;  // where the carried values start: in the node and the body, and in the body's outputs
  size_t carried, scanned = 0, collected;

  Value& body_input(size_t index) const { return *body.inputs[index]->value; }
  // One entry of an attribute of Scan that has one for each scanned input or collected output.
  int64_t setting(std::string_view attribute, size_t index) const;

 private:
  const Node& node_;
};

// The facts of every output, if running the loop within the limits gives constants.
std::optional<std::vector<Facts>> evaluate_loop(Analysis& analysis, const Op& op, const LoopParts& parts);

}  // namespace ofn
