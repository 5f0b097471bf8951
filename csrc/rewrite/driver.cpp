#include "rewrite/driver.h"

#include "loaders/idioms.h"
#include "target/kernels.h"
#include "target/legality.h"

namespace ofn {
namespace {

// Rewrites of what a rewrite emits. A later walk takes up whatever lies deeper.
constexpr int kDeepestRewrite = 16;

void forget_origins(Session& session) {
  for_each_node(session.model, [&](const Node& node) { session.editor.make_its_own_origin(node); });
}

}  // namespace

bool casts_a_shared_weight(const Analysis& analysis, const Node& node) {
  const Value* input = node.is("Cast") ? node.input(0) : nullptr;
  const TensorPtr weight = input && input->uses > 1 ? stored_constant(analysis, *input) : nullptr;
  return weight && is_float(weight->type()) && weight->count() >= Precision::kFewestWeights;
}

Driver::Driver(Session& session, std::span<const RewriteRule> rules)
    : session_(session),
      rules_(rules),
      goes_everywhere_(std::ranges::all_of(rules, [](const RewriteRule& rule) { return rule.has(kEverywhere); })),
      sees_every_node_(std::ranges::any_of(rules, [](const RewriteRule& rule) { return rule.has(kOnEveryNode); })) {}

int64_t Driver::walk_model(Stage stage) {
  stage_ = stage;
  has_work_waiting_ = stage < Stage::kFuse && session_.selects(Pass::kFuseOperators);
  edits_ = 0;
  // The many nodes that stand for a lowered one are from now on judged one by one, as a second fold would.
  if (session_.was_lowered) forget_origins(session_);
  scope_.emplace(ShapeTable(session_.analysis), Duplicates(session_.analysis, prints_), LastDigits(session_.model),
                 rules_);
  session_.analysis.for_each_root([&](const Graph& root) { walk(root); });
  inherited_types_.clear();
  return edits_;
}

void Driver::walk(const Graph& graph) {
  const auto duplicates_mark = scope_->duplicates.mark();
  const auto shapes_mark = scope_->shapes.mark();
  session_.analysis.begin_graph(graph, !goes_everywhere_);
  for (const Declaration* input : graph.inputs) scope_->shapes.note(*input->value);
  merge_equal_initializers(graph);
  for (const Node* node : session_.editor.take_nodes(graph)) visit(*node);
  session_.editor.close_gaps(graph);
  scope_->duplicates.forget_since(duplicates_mark);
  scope_->shapes.forget_since(shapes_mark);
}

void Driver::merge_equal_initializers(const Graph& graph) {
  const int64_t opset = session_.analysis.opset();
  if (!session_.selects(Pass::kDeduplicate) || opset < kOldestOpset || opset > kNewestOpset) return;
  for (const Value* value : graph.initializers) {
    if (value->keeps_name) continue;
    const Value* twin = scope_->duplicates.equal_constant(*value);
    if (!twin) {
      scope_->duplicates.note(*value);
    } else if (!value->is_output && may_be_shared(*value->initializer, *value) &&
               may_be_shared(*value->initializer, *twin)) {
      session_.editor.replace(*value, *twin);
      ++edits_;
    }
  }
}

void Driver::visit(const Node& node) {
  if (!node.graph) return;
  if (++visits_ % 1024 == 0) session_.runtime.poll();
  if ((node.has_subgraphs || sees_every_node_) && try_rules(node, false)) return;

  Analysis& analysis = session_.analysis;
  Analysis::Step step(analysis, node);
  if (node.has_subgraphs) {
    scope_->owners.push_back(&node);
    step.for_each_body([&](const Graph& body) { walk(body); });
    if (goes_everywhere_) step.for_each_unknown_body([&](const Graph& body) { walk(body); });
    scope_->owners.pop_back();
  }
  step.finish();
  if (const auto inherited =
          node.is_new ? inherited_types_.extract(node.output()) : decltype(inherited_types_)::node_type{}) {
    Facts facts = analysis.facts(*node.output());
    if (!facts.constant) facts.type = inherited.mapped();
    analysis.assign_as_is(*node.output(), std::move(facts));
  }

  if (session_.profile.converter) spell_attributes(node);
  if (session_.needed_opset.at(node)) session_.needed_opset[node] = 0;
  const bool foldable = is_foldable(node);
  if (foldable && !session_.storage.is_foldable(node) && !node.is_new) session_.count("evaluate", node.op_type);
  session_.storage.set_foldable(node, foldable, foldable && !session_.accepts(node));
  if (!try_rules(node, true)) keep(node);
}

// Writing a default or leaving it out changes nothing that the gate could check. Each opset has its own defaults.
void Driver::spell_attributes(const Node& node) {
  if (goes_everywhere_ || sees_every_node_ || !session_.selects(Pass::kLower) ||
      session_.profile.lowers_opset_of(session_.model))
    return;
  auto changes = session_.profile.converter->respellings(session_.analysis, node);
  if (changes.empty()) return;
  for (auto& [clause, name, written] : changes)
    written ? session_.editor.set_attribute(node, std::move(*written)) : session_.editor.erase_attribute(node, name);
  session_.count("spell_attributes", node.op_type);
  session_.was_lowered = true;
  ++edits_;
}

// Whether the node's outputs are known, and a selected pass may put them in its place.
bool Driver::is_foldable(const Node& node) const {
  const Analysis& analysis = session_.analysis;
  const auto can_be_stored = [&](const Value* output) {
    if (!output) return true;
    const Facts& facts = analysis.facts(*output);
    if (!facts.is_known() || output->keeps_name || !session_.selects(folding_pass(facts))) return false;
    if (!facts.constant) return true;
    return can_hold_constant(analysis, *node.graph, facts.type.elem) &&
           !is_empty_start_of_loop(*output, *facts.constant);
  };
  if (session_.profile.precision && casts_a_shared_weight(analysis, node)) return false;
  const bool has_output = std::ranges::any_of(node.outputs, [](const Value* output) { return output; });
  return has_output && std::ranges::all_of(node.outputs, can_be_stored) && !analysis.obstacle(node);
}

bool Driver::will_be_stored(const Node& node) const {
  const Value* output = node.output();
  return output && session_.analysis.facts(*output).constant &&
         (session_.storage.is_foldable(node) || stored_constant(session_.analysis, *output));
}

void Driver::keep(const Node& node) {
  session_.editor.append(node);
  scope_->passed[node] = true;
  for (const Value* output : node.outputs) {
    if (output) scope_->shapes.note(*output);
  }
  if (!session_.selects(Pass::kDeduplicate)) return;
  scope_->duplicates.note(node);
  if (node.outputs.size() == 1 && will_be_stored(node) && !node.is("Identity") && !node.keeps_a_name()) {
    const Value& constant = *node.output();
    if (!constant.is_output || !scope_->duplicates.equal_constant(constant)) scope_->duplicates.note(constant);
  }
}

const std::vector<const RewriteRule*>& Driver::rules_for(const Node& node) {
  const auto [entry, is_new] = rules_by_operator_.try_emplace(node.rule);
  if (!is_new) return entry->second;
  for (const RewriteRule& rule : rules_) {
    const bool fits = rule.names(node) || (rule.op_types.empty() && (node.rule || rule.has(kOnAnyNode)));
    if (fits && session_.selects(rule.pass)) entry->second.push_back(&rule);
  }
  return entry->second;
}

// What the rules' traits ask about a node, worked out once for all of them.
struct Driver::Standing {
  bool is_rejected = false, has_only_its_rank_wrong = false, is_misspelt = false, troubles_loaders = false,
       may_be_fused = false;
  bool is_layout = false, is_to_lower = false, may_be_edited = false, is_understood = false, needs_no_rule = false;

  bool is_offered_to(const RewriteRule& rule) const {
    if (rule.has(kOnEveryNode)) return true;
    if (rule.has(kEverywhere)) return is_rejected;
    if (rule.has(kMends)) return troubles_loaders;
    if (rule.has(kBeforeAnalysis)) return true;
    if (rule.pass == Pass::kFuseOperators && !may_be_fused) return false;
    if ((rule.pass == Pass::kSimplify && is_layout) || (rule.has(kLowers) && !is_to_lower)) return false;
    if (rule.has(kLowersRank)) return has_only_its_rank_wrong && is_understood;
    if (rule.has(kRespells)) return is_misspelt && is_understood;
    if (rule.has(kOnAnyNode | kLowers)) return may_be_edited;
    return is_understood && (rule.has(kOnConstants) || !needs_no_rule);
  }
};

Driver::Standing Driver::standing_of(const Node& node, bool is_analysed) {
  const auto objection = session_.profile.objection_to(session_.analysis, node);
  Standing standing{objection.has_value(), objection && objection->clause == Objection::Clause::kRank};
  if (!is_analysed) return standing;
  standing.is_misspelt = objection && objection->of_converter && !objection->of_converter->conditions.empty() &&
                         !standing.has_only_its_rank_wrong;
  const Obstacle& obstacle = session_.analysis.obstacle(node);
  standing.troubles_loaders = obstacle.troubles_loaders();
  node.for_each_subgraph([&](const Graph& body) { standing.troubles_loaders |= session_.analysis.must_fail(body); });
  standing.may_be_fused = stage_ >= Stage::kFuse && session_.selects(Pass::kFuseOperators) &&
                          !scope_->last_digits.lead_to_a_quantizer(node);
  standing.is_layout = is_layout_of_an_idiom(node);
  standing.is_to_lower = standing.is_rejected && !session_.storage.will_fold(node);
  if (stage_ < Stage::kLower) has_work_waiting_ |= std::exchange(standing.is_to_lower, false);
  standing.may_be_edited = !obstacle.forbids_edits();
  standing.is_understood = !obstacle && node.output();
  standing.needs_no_rule = node.is("Identity") || (will_be_stored(node) && !session_.storage.was_refused(node));
  return standing;
}

bool Driver::try_rules(const Node& node, bool is_analysed) {
  const bool is_too_deep = is_analysed && depth_ >= kDeepestRewrite && !sees_every_node_;
  if (!goes_everywhere_ && (node.keeps_a_name() || is_too_deep)) return false;
  const Standing standing = sees_every_node_ ? Standing() : standing_of(node, is_analysed);
  for (const RewriteRule* rule : rules_for(node)) {
    if (rule->has(kBeforeAnalysis) == is_analysed || !standing.is_offered_to(*rule)) continue;
    std::optional<Proposal> proposal;
    try {
      Rewriter rewriter(session_, *scope_, *rule, node);
      const Value* result = rule->apply ? rule->apply(rewriter, node) : (*rule->apply_with_state)(rewriter, node);
      if (result) proposal = rewriter.approve(result);
    } catch (const Declined& declined) {
      // The rule met an attribute, a limit or an opset that it cannot work with.
      if (rule->has(kLowers | kRestates | kOfUser) && !rule->has(kRespells) && !session_.not_lowered.at(node))
        session_.not_lowered[node] = declined.why;
    } catch (const WouldFail&) {
    }
    if (!proposal) continue;
    session_.count(rule->name, node.op_type);
    session_.was_lowered |= rule->has(kLowers | kOnEveryNode);
    carry_out(*proposal, is_analysed);
    return true;
  }
  return false;
}

void Driver::carry_out(const Proposal& proposal, bool was_analysed) {
  ++edits_;
  Editor& editor = session_.editor;
  session_.storage.growth.spend(proposal.growth);
  std::vector<const Node*> moved;
  if (proposal.inlined)
    moved = editor.move_contents(*proposal.inlined, *proposal.replaced[0]->graph, session_.analysis.opsets());
  for (const Node* draft : proposal.drafts) editor.start_reading(*draft);
  for (const auto& [old, replacement] : proposal.replacements) {
    const Type& known = session_.analysis.facts(*old).type;
    const bool is_drafted =
        !proposal.drafts.empty() && replacement->producer && replacement->producer->id >= proposal.drafts[0]->id;
    if (is_drafted && known.shape && !proposal.inlined && proposal.replaced.size() == 1 && was_analysed)
      inherited_types_[replacement] = known;
    editor.replace(*old, *replacement);
  }
  for (const Node* node : proposal.replaced) {
    if (node->graph) editor.erase(*node);
  }
  for (const Node* node : moved) visit(*node);
  ++depth_;
  for (const Node* draft : proposal.drafts) visit(*draft);
  --depth_;
}

int64_t walk_with_only(Session& session, std::span<const RewriteRule> rules) {
  const Passes selected = std::exchange(session.passes, Passes().set(size_t(Pass::kLower)));
  const int64_t edits = Driver(session, rules).walk_model(Driver::Stage::kLower);
  session.passes = selected;
  // The fold that follows takes each node for one of the file.
  session.analysis.forget_nodes();
  forget_origins(session);
  for_each_graph(session.model, [&](const Graph& graph) { session.editor.erase_annotations_of_the_dead(graph); });
  return edits;
}

}  // namespace ofn
