// What a converter takes, as its profile says. docs/profiles.md has the format.
#pragma once

#include <unordered_map>

#include "target/condition.h"

namespace ofn {

// One statement of a profile.
struct ConverterClause {
  enum class Kind { kRefuses, kLimitsRank, kNeeds, kOmits };

  std::string text, known_from;
  Kind kind = Kind::kRefuses;
  std::vector<Condition> conditions = {};    // all must hold
  std::vector<std::string> attributes = {};  // that it needs written or left out
  int64_t most_axes = 0;
  bool is_sure = true;  // otherwise the converter fails only in some models, and the node is lowered but not reported

  bool applies_to(const Analysis& analysis, const Node& node) const;
};

// An attribute that a node must gain or lose, which does not change its meaning.
struct Respelling {
  const ConverterClause* clause;
  std::string_view name;
  std::optional<Attribute> written;
};

struct Converter {
  using ClausePtr = std::shared_ptr<const ConverterClause>;
  struct Operator {
    std::optional<bool> is_taken;  // otherwise it goes with its domain
    std::vector<ClausePtr> clauses;
  };
  template <class Limit>
  struct Stated {
    Limit limit;
    ClausePtr clause;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  static constexpr std::string_view kCalls = "functions", kStandard = "*";

  std::string title;
  std::optional<Stated<std::pair<int64_t, int64_t>>> opsets;
  std::optional<std::pair<int64_t, int64_t>> preferred_opsets;
  std::optional<Stated<int64_t>> ir_version;
  ClausePtr static_shapes, max_rank, list_of_operators;
  // By "Gelu", "com.microsoft.Gelu", "com.microsoft.*", kStandard or kCalls.
  std::unordered_map<std::string, Operator, NameHash, std::equal_to<>> operators;
  std::vector<ClausePtr> clauses_for_all;
  std::vector<std::string> fused;

  // Whether it takes the operator in any form.
  bool takes(std::string_view domain, std::string_view op_type) const;
  bool takes_every_form_of(std::string_view op_type) const;
  bool takes_calls() const;
  // In these two, the node has been analysed. Sure refusals come first, then the lowest limit on the rank.
  std::vector<const ConverterClause*> clauses_against(const Analysis& analysis, const Node& node) const;
  std::vector<Respelling> respellings(const Analysis& analysis, const Node& node) const;
  // The opset that a model should go to, if it should change its own.
  std::optional<int64_t> opset_for(const Model& model) const;

 private:
  const Operator* find(std::string_view domain, std::string_view op_type) const;
  template <class Visit>
  void for_each_clause(const Operator* own, Visit visit) const;
};

// ONNX Runtime defines a few operators of its own in the default domain.
std::string_view maker_of(const Analysis& analysis, const Node& node);

// `file` is for the messages. `read_base` gives the profile that an "extends" names.
Converter read_profile(std::string_view file, std::string_view contents,
                       const std::function<Converter(const std::string&)>& read_base);

}  // namespace ofn
