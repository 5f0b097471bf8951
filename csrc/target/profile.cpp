#include "target/profile.h"

#include "ops/schemas.h"
#include "target/ir_versions.h"

namespace ofn {
namespace {

bool is_domain(std::string_view name) { return name.ends_with(".*"); }

// ONNX Runtime defines a few operators of its own in the default domain.
std::string_view maker_of(const Analysis& analysis, const Node& node) {
  const bool is_ahead_of_onnx = node.is("LayerNormalization") && analysis.opset() < 17;
  return is_ahead_of_onnx || node.is("SimplifiedLayerNormalization") ? kOnnxRuntimeDomain : node.domain;
}

bool names(std::string_view name, const Analysis& analysis, const Node& node) {
  if (name == node.op_type) return true;
  const std::string_view domain = is_domain(name) ? maker_of(analysis, node) : node.domain;
  if (domain.empty()) return false;
  if (is_domain(name)) return text(domain, ".").starts_with(name.substr(0, name.size() - 1));
  return text(domain, ".", node.op_type) == name;
}

}  // namespace

// What a node needs depends on the ranks, types and constants of each call.
Profile Profile::for_model(const Model& model) const {
  Profile fitted = *this;
  fitted.forbids_calls |= max_rank || lowers_opset_of(model);
  for (const Function* function : model.functions) {
    fitted.forbids_calls |= opset && default_opset(function->opsets) > *opset;
    fitted.forbids_calls |= ir_version && *ir_version < std::min(model.ir_version, ir_version_for(*function));
  }
  return fitted;
}

std::optional<Objection> Profile::objection_to(const Analysis& analysis, const Node& node) const {
  using enum Objection::Clause;
  if (node.former_opset) return Objection{kForm};
  if (node.callee && forbids_calls) return Objection{kCall};
  for (const std::string& name : forbidden_ops) {
    if (names(name, analysis, node)) return Objection{kOperator, name};
  }
  if (node.rule && node.domain.empty() && lowers_opset_of(analysis.model) && !find_schema(node.op_type, *opset))
    return Objection{kNewOperator};
  const auto is_too_high = [&](const Value* value) { return value && has_too_many_axes(analysis.facts(*value).type); };
  if (max_rank && (std::ranges::any_of(node.inputs, is_too_high) || std::ranges::any_of(node.outputs, is_too_high)))
    return Objection{kRank};
  return std::nullopt;
}

bool Profile::forbids_any(std::string_view op_types) const {
  return std::ranges::any_of(forbidden_ops, [&](const std::string& name) { return lists(op_types, name); });
}

bool Profile::forbids_a_domain() const { return std::ranges::any_of(forbidden_ops, is_domain); }

}  // namespace ofn
