#include "target/profile.h"

#include "ops/registry.h"

namespace ofn {
namespace {

bool names(std::string_view op_type, const Node& node) {
  return node.op_type == op_type || (!node.domain.empty() && text(node.domain, ".", node.op_type) == op_type);
}

}  // namespace

std::optional<Objection> Profile::objection_to(const Node& node) const {
  using enum Objection::Clause;
  if (node.older_opset) return Objection{kOpset};
  if (node.callee && forbids_calls) return Objection{kCall};
  for (const std::string& op_type : forbidden_ops) {
    if (names(op_type, node)) return Objection{kOperator, op_type};
  }
  return std::nullopt;
}

bool Profile::forbids_any(std::string_view op_types) const {
  return std::ranges::any_of(forbidden_ops, [&](const std::string& op_type) { return lists(op_types, op_type); });
}

}  // namespace ofn
