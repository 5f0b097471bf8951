// Operators with bodies. Their rules are in the analysis, which can enter a graph.
#include "ops/registry.h"

namespace ofn {

void add_control_flow_ops(OpRules& rules) {
  rules.push_back({"SequenceMap", 17, "body", {}, {}, kControlFlow});
  rules.push_back({"If", 1, "then_branch else_branch", {}, {}, kControlFlow});
  rules.push_back({"Loop", 1, "body", {}, {}, kControlFlow});
  rules.push_back({"Scan",
                   9,
                   "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
                   {},
                   {},
                   kControlFlow});
}

}  // namespace ofn
