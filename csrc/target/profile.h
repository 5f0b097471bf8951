// What the user's target accepts. The options only build it. The gate asks it of every node that a rule emits,
// lowerings fire on the nodes that it rejects, and what they leave is reported with the clause that it breaks.
//
// The user's own options are demands, and a fold that cannot meet them fails. A converter's profile is a wish: it gives
// way to them, and what it still rejects is only reported.
#pragma once

#include <optional>

#include "target/converter.h"

namespace ofn {

// The clause that a node breaks.
struct Objection {
  enum class Clause {
    kForm,  // it has the form of another opset
    kCall,
    kOperator,
    kNewOperator,  // the opset that the model is going down to lacks it
    kRank,
  };
  Clause clause;
  std::string_view subject = {};  // the forbidden operator, as the user named it
  int64_t most_axes = 0;
  const ConverterClause* of_converter = nullptr;  // null where the user's own options object

  int weight() const { return !of_converter ? 2 : of_converter->is_sure; }
};

struct Precision {
  // Fewer numbers are a setting, such as an epsilon or the means of three colours.
  static constexpr int64_t kFewestWeights = 8;

  ElemType type;
  std::map<std::string, std::string, std::less<>> kept =
      {};                         // why each stays in float32, by a node's, a tensor's or an operator's name
  bool rounds_as_before = false;  // each widened value, so that a CPU computes what a device would
};

struct Profile {
  std::optional<int64_t> opset, ir_version, max_rank;
  // One of another domain is named with it or without, and "DOMAIN.*" stands for all of them.
  std::vector<std::string> forbidden_ops;
  bool forbids_calls = false;
  std::optional<Precision> precision;
  std::shared_ptr<const Converter> converter;
  bool fuses_for_converter = false;  // what it names, and nothing else
  bool follows_versions_of_converter = true;

  // With the clauses that follow from these for that model.
  Profile for_model(const Model& model) const;

  // The node has been analysed. An operator's clause goes before that of the rank.
  std::optional<Objection> objection_to(const Analysis& analysis, const Node& node) const;
  bool accepts(const Analysis& analysis, const Node& node) const { return !objection_to(analysis, node); }
  // The same without the converter.
  std::optional<Objection> own_objection_to(const Analysis& analysis, const Node& node) const;
  // `op_types` are of the default domain, and stand between spaces.
  bool forbids_any(std::string_view op_types) const;
  bool may_empty_a_domain() const;

  bool lowers_opset_of(const Model& model) const { return opset && *opset < default_opset(model.opsets); }
  bool needs_lowerings() const { return forbids_calls || max_rank || converter || !forbidden_ops.empty(); }
};

inline bool has_more_axes(const Type& type, int64_t most) { return type.shape && std::ssize(*type.shape) > most; }

}  // namespace ofn
