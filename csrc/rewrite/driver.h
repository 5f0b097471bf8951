// The walk. Each node is analysed and then offered to the rules, and so is each node that a rule makes.
#pragma once

#include <unordered_map>

#include "rewrite/rewriter.h"

namespace ofn {

class Driver {
 public:
  // The rules are tried in their order. Either all have the trait kEverywhere, or none.
  Driver(Session& session, std::span<const RewriteRule> rules);

  // Each kind of rule joins a walk later than the one before, which may remove a node or complete an idiom for it.
  enum class Stage { kSimplify, kFuse, kLower };

  // Walks every graph once, and answers how many edits it made.
  int64_t walk_model(Stage stage);
  // Whether the last walk left work to a later stage.
  bool has_work_waiting() const { return has_work_waiting_; }

 private:
  void walk(const Graph& graph);
  void merge_equal_initializers(const Graph& graph);
  void visit(const Node& node);
  void spell_attributes(const Node& node);
  bool is_foldable(const Node& node) const;
  bool will_be_stored(const Node& node) const;
  void keep(const Node& node);

  const std::vector<const RewriteRule*>& rules_for(const Node& node);
  struct Standing;
  Standing standing_of(const Node& node, bool is_analysed);
  bool try_rules(const Node& node, bool is_analysed);
  void carry_out(const Proposal& proposal, bool was_analysed);

  Session& session_;
  std::span<const RewriteRule> rules_;
  const bool goes_everywhere_, sees_every_node_;
  std::unordered_map<const OpRule*, std::vector<const RewriteRule*>> rules_by_operator_;
  ConstantPrints prints_;
  std::optional<InScope> scope_;
  // A replaced node may have known more of its result's shape than its successor can work out.
  std::unordered_map<const Value*, Type> inherited_types_;
  Stage stage_ = Stage::kSimplify;
  bool has_work_waiting_ = false;
  int depth_ = 0;
  int64_t edits_ = 0, visits_ = 0;
};

// After a change of precision such a Cast stays, so that the weight is stored once.
bool casts_a_shared_weight(const Analysis& analysis, const Node& node);

// One walk that makes no other edit. The rules are of the pass kLower, and have the trait kEverywhere or kOnEveryNode.
int64_t walk_with_only(Session& session, std::span<const RewriteRule> rules);

}  // namespace ofn
