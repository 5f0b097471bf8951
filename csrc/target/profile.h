// What the user's target accepts. The options only build it. The gate asks it of every node that a rule emits,
// lowerings fire on the nodes that it rejects, and what they leave is reported with the clause that it breaks.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ofn {

// The clause that a node breaks.
struct Objection {
  enum class Clause { kOpset, kCall, kOperator };
  Clause clause;
  std::string_view subject = {};  // the forbidden operator, as the user named it
};

struct Profile {
  std::optional<int64_t> opset;
  std::vector<std::string> forbidden_ops;  // one of another domain is named with it or without
  bool forbids_calls = false;

  std::optional<Objection> objection_to(const Node& node) const;
  bool accepts(const Node& node) const { return !objection_to(node); }
  // `op_types` are of the default domain, and stand between spaces.
  bool forbids_any(std::string_view op_types) const;
  bool needs_lowerings() const { return forbids_calls || !forbidden_ops.empty(); }
};

}  // namespace ofn
