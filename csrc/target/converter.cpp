#include "target/converter.h"

#include "target/attribute_defaults.h"
#include "target/kernels.h"

namespace ofn {

std::string_view maker_of(const Analysis& analysis, const Node& node) {
  const bool is_ahead_of_onnx = node.is("LayerNormalization") && analysis.opset() < 17;
  return is_ahead_of_onnx || node.is("SimplifiedLayerNormalization") ? kOnnxRuntimeDomain : node.domain;
}

bool ConverterClause::applies_to(const Analysis& analysis, const Node& node) const {
  return std::ranges::all_of(conditions, [&](const Condition& one) { return one.holds_for(analysis, node); });
}

const Converter::Operator* Converter::find(std::string_view domain, std::string_view op_type) const {
  const auto found = domain.empty() ? operators.find(op_type) : operators.find(text(domain, ".", op_type));
  return found == operators.end() ? nullptr : &found->second;
}

template <class Visit>
void Converter::for_each_clause(const Operator* own, Visit visit) const {
  for (size_t index = 0; own && index < own->clauses.size(); ++index) visit(*own->clauses[index]);
  for (const ClausePtr& clause : clauses_for_all) visit(*clause);
}

bool Converter::takes(std::string_view domain, std::string_view op_type) const {
  if (const Operator* own = find(domain, op_type); own && own->is_taken) return *own->is_taken;
  if (domain.empty() && (!list_of_operators || op_type == "Constant")) return true;
  const Operator* all = find(domain, kStandard);
  return all && all->is_taken == true;
}

bool Converter::takes_every_form_of(std::string_view op_type) const {
  const Operator* own = find("", op_type);
  return own ? std::ranges::none_of(own->clauses, [](const ClausePtr& clause) { return clause->attributes.empty(); })
             : takes("", op_type);
}

bool Converter::takes_calls() const {
  const Operator* calls = find("", kCalls);
  return calls && calls->is_taken == true;
}

std::vector<const ConverterClause*> Converter::clauses_against(const Analysis& analysis, const Node& node) const {
  static const ConverterClause kNotTaken{"it is not among its operators", ""}, kNoCalls{"it takes no functions", ""};
  if (node.callee) return takes_calls() ? std::vector<const ConverterClause*>() : std::vector{&kNoCalls};
  const std::string_view domain = maker_of(analysis, node);
  const Operator* own = find(domain, node.op_type);
  if (own && own->is_taken == false) return {own->clauses[0].get()};
  if (!(own && own->is_taken) && !takes(domain, node.op_type))
    return {list_of_operators ? list_of_operators.get() : &kNotTaken};
  std::vector<const ConverterClause*> broken;
  if (node.is("Constant")) return broken;  // its readers are judged
  const ConverterClause* lowest_rank = nullptr;
  const auto urgency = [](const ConverterClause& limit) { return std::pair(limit.is_sure, -limit.most_axes); };
  const auto judge = [&](const ConverterClause& clause) {
    if (!clause.attributes.empty() || !clause.applies_to(analysis, node)) return;
    if (clause.kind == ConverterClause::Kind::kRefuses) return broken.push_back(&clause);
    if (!lowest_rank || urgency(clause) > urgency(*lowest_rank)) lowest_rank = &clause;
  };
  for_each_clause(own, judge);
  if (max_rank) judge(*max_rank);
  const auto unsure = std::ranges::stable_partition(broken, &ConverterClause::is_sure).begin();
  if (lowest_rank) broken.insert(unsure, lowest_rank);
  return broken;
}

// Where two clauses name one attribute, the later holds.
std::vector<Respelling> Converter::respellings(const Analysis& analysis, const Node& node) const {
  std::vector<Respelling> changes;
  for_each_clause(find(node.domain, node.op_type), [&](const ConverterClause& clause) {
    if (clause.attributes.empty() || !clause.applies_to(analysis, node)) return;
    for (const std::string& name : clause.attributes) {
      std::erase_if(changes, [&](const Respelling& earlier) { return earlier.name == name; });
      const Attribute* written = node.find(name);
      if (clause.kind == ConverterClause::Kind::kOmits) {
        if (written && has_default_value(analysis, node, *written)) changes.push_back({&clause, name, std::nullopt});
      } else if (auto usual = written ? std::nullopt : default_attribute(analysis, node, name)) {
        changes.push_back({&clause, name, std::move(usual)});
      }
    }
  });
  return changes;
}

std::optional<int64_t> Converter::opset_for(const Model& model) const {
  if (!model.opsets.contains("")) return std::nullopt;
  const int64_t own = default_opset(model.opsets);
  const int64_t nearest = opsets ? std::clamp(own, opsets->limit.first, opsets->limit.second) : own;
  int64_t wanted = preferred_opsets ? std::clamp(nearest, preferred_opsets->first, preferred_opsets->second) : nearest;
  // A preference is not worth a result that ONNX Runtime could no longer verify.
  if (wanted > nearest) {
    for_each_node(model, [&](const Node& node) {
      if (has_lost_its_kernel(node.op_type, wanted)) wanted = nearest;
    });
  }
  return wanted == own ? std::nullopt : std::optional(wanted);
}

}  // namespace ofn
