#include "target/profile.h"

#include "ops/schemas.h"
#include "target/ir_versions.h"

namespace ofn {
namespace {

bool is_domain(std::string_view name) { return name.ends_with(".*"); }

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
  if (converter && follows_versions_of_converter) {
    if (!opset) fitted.opset = converter->opset_for(model);
    const int64_t highest = std::max(model.ir_version, fitted.opset ? ir_version_for_opset(*fitted.opset) : 0);
    if (!ir_version && converter->ir_version && highest > converter->ir_version->limit)
      fitted.ir_version = converter->ir_version->limit;
  }
  fitted.forbids_calls |= max_rank || precision || fitted.lowers_opset_of(model);
  fitted.forbids_calls |= converter && !converter->takes_calls() && follows_versions_of_converter;
  for (const Function* function : model.functions) {
    fitted.forbids_calls |= fitted.opset && default_opset(function->opsets) > *fitted.opset;
    fitted.forbids_calls |=
        fitted.ir_version && *fitted.ir_version < std::min(model.ir_version, ir_version_for(*function));
  }
  return fitted;
}

std::optional<Objection> Profile::objection_to(const Analysis& analysis, const Node& node) const {
  using enum Objection::Clause;
  if (const auto own = own_objection_to(analysis, node); own || !converter) return own;
  const auto broken = converter->clauses_against(analysis, node);
  if (broken.empty()) return std::nullopt;
  if (broken[0]->kind == ConverterClause::Kind::kRefuses) return Objection{kOperator, {}, 0, broken[0]};
  return max_rank ? std::nullopt : std::optional(Objection{kRank, {}, broken[0]->most_axes, broken[0]});
}

std::optional<Objection> Profile::own_objection_to(const Analysis& analysis, const Node& node) const {
  using enum Objection::Clause;
  if (node.former_opset) return Objection{kForm};
  if (node.callee && forbids_calls) return Objection{kCall};
  for (const std::string& name : forbidden_ops) {
    if (names(name, analysis, node)) return Objection{kOperator, name};
  }
  if (node.rule && node.domain.empty() && lowers_opset_of(analysis.model) && !find_schema(node.op_type, *opset))
    return Objection{kNewOperator};
  const auto is_too_high = [&](const Value* value) {
    return value && has_more_axes(analysis.facts(*value).type, *max_rank);
  };
  if (max_rank && (std::ranges::any_of(node.inputs, is_too_high) || std::ranges::any_of(node.outputs, is_too_high)))
    return Objection{kRank, {}, *max_rank};
  return std::nullopt;
}

bool Profile::forbids_any(std::string_view op_types) const {
  for (std::string_view rest = op_types; converter && !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    if (!converter->takes("", name)) return true;
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
  }
  return std::ranges::any_of(forbidden_ops, [&](const std::string& name) { return lists(op_types, name); });
}

bool Profile::may_empty_a_domain() const { return converter || std::ranges::any_of(forbidden_ops, is_domain); }

}  // namespace ofn
