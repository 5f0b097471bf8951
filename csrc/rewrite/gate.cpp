// What the Rewriter checks before any edit is made.
#include <unordered_set>

#include "loaders/idioms.h"
#include "ops/schemas.h"
#include "rewrite/rewriter.h"
#include "target/kernels.h"
#include "target/legality.h"

namespace ofn {
namespace {

// A rule may know two sizes to be equal because its node could not run otherwise, so it takes a proof that they
// differ. But two sizes that change places are a mistake even without one.
bool may_be_equal(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == b[axis]) continue;
    if (prove_different(a[axis], b[axis])) return false;
    for (size_t other = 0; other < a.size(); ++other) {
      const bool has_moved = a[axis] == b[other] && a[other] != b[other];
      if (has_moved && follows_from_inputs(a[axis]) && follows_from_inputs(b[axis])) return false;
    }
  }
  return true;
}

bool may_be_equal(const Type& a, const Type& b) {
  const auto is_followed = [](TypeKind kind) { return kind != TypeKind::kUnknown && kind != TypeKind::kOther; };
  if (!is_followed(a.kind) || !is_followed(b.kind)) return true;
  if (a.kind != b.kind || (is_known(a.elem) && is_known(b.elem) && a.elem != b.elem)) return false;
  // A shape of a sequence's items says nothing if there are none.
  if (a.element) return may_be_equal(without_shapes(*a.element), *b.element);
  return !a.shape || !b.shape || may_be_equal(*a.shape, *b.shape);
}

}  // namespace

void Rewriter::check_runs(const Node& draft) const {
  const Analysis& analysis = session_.analysis;
  // Only a user, or the model itself, can have named an operator of which we have no schema.
  if (!draft.domain.empty() ||
      (rule_.has(kOnEveryNode) && !find_schema(draft.op_type, kNewestOpset) && !find_schema(draft.op_type, opset())))
    return decline_unless(!analysis.obstacle(draft).is_failure(), "the new node would fail");
  decline_unless(is_legal(analysis, draft, rule_.has(kRestates | kOfUser)),
                 "the opset lacks the types or the form that it would need");
  if (rule_.has(kRestates)) return;  // it runs or fails as it did
  if (rule_.has(kOfUser)) return decline_unless(!analysis.obstacle(draft).is_failure(), "the new node would fail");
  const Obstacle& obstacle = analysis.obstacle(draft);
  decline_unless(draft.rule && !(rule_.has(kMends) ? obstacle.troubles_loaders() : obstacle.forbids_edits()),
                 "the new node would fail");
  // Whoever ran the original has a kernel for each of its nodes.
  const auto shares_kernel = [&](const Node* old) {
    const Value *theirs = kernel_operand(*old), *ours = kernel_operand(draft);
    return old->rule == draft.rule && (theirs == ours || (theirs && ours && elem(theirs) == elem(ours)));
  };
  decline_unless(
      shares_kernel(&node_) || std::ranges::any_of(seen_, shares_kernel) || has_common_kernel(analysis, draft),
      "runtimes have no kernel for the new node");
}

bool Rewriter::can_become_output(const Value& value) const {
  if (value.graph == proposal_.inlined) return !value.keeps_name;
  return Editor::can_become_output(value, *node_.graph);
}

// A graph's output must have its own name and be defined in that graph, and so must a value that is referred to by
// name. Where the new value cannot be, an Identity is.
void Rewriter::give_outputs_their_own_nodes() {
  std::unordered_set<const Value*> renamed;
  for (auto& [old, replacement] : proposal_.replacements) {
    if (!old->is_output && !old->keeps_name) continue;
    const bool can_take_its_place = can_become_output(*replacement) && !ends_function_in_cast(*old, *replacement);
    if (can_take_its_place && renamed.insert(replacement).second) continue;
    decline_unless(!node_.is("Identity"), "it is the Identity that an output needs");
    const Node& identity = draft({"Identity", {replacement}, {}});
    if (!node_.callee) check_runs(identity);  // a function's result may be of any type
    replacement = identity.output();
  }
}

void Rewriter::drop_unused_drafts() {
  if (proposal_.drafts.empty()) return;
  std::unordered_set<const Node*> needed;
  for (const auto& [old, replacement] : proposal_.replacements) needed.insert(replacement->producer);
  for (auto draft = proposal_.drafts.rbegin(); draft != proposal_.drafts.rend(); ++draft) {
    if (!needed.contains(*draft)) continue;
    for_each_read(**draft, [&](const Value& input) { needed.insert(input.producer); });
  }
  std::erase_if(proposal_.drafts, [&](const Node* draft) { return !needed.contains(draft); });
}

// Nothing is known yet of the values that the walk has not come to.
void Rewriter::check_keeps_types() const {
  if (rule_.has(kBeforeAnalysis)) return;
  for (const auto& [old, replacement] : proposal_.replacements) {
    if ((old->producer != &node_ && !has_passed(*old)) || may_be_equal(facts(old).type, facts(replacement).type))
      continue;
    if (!rule_.has(kOfUser)) session_.count("stopped_by_the_gate", rule_.name);
    throw Declined{"its replacement would have another type or shape"};
  }
}

// No lowering can go round in a circle. One leaves work only to those after it in the list, and ONNX's own definitions
// come last and have no circle. Each step of lowering a rank makes the next one easier, and each respelling breaks
// fewer clauses. A node may become one against which less speaks, but never the other way round.
bool Rewriter::will_be_lowered(const Node& draft) const {
  if (draft.is("Identity") || (draft.output() && facts(draft.output()).constant)) return true;
  if (draft.is("Cast") && elem(draft.input(0)) == elem(draft.output())) return true;
  const Objection of_draft = *objection_to(draft);
  if (of_draft.clause == Objection::Clause::kRank || draft.definition) return true;
  if (const auto of_node = objection(); of_node && of_node->weight() != of_draft.weight())
    return of_node->weight() > of_draft.weight();
  if (rule_.has(kRespells)) {
    const auto faults = [&](const Node& node) { return profile().converter->clauses_against(analysis(), node).size(); };
    return draft.rule == node_.rule && faults(draft) < faults(node_);
  }
  const bool is_only_misspelt = of_draft.of_converter && !of_draft.of_converter->conditions.empty();
  const auto respells_it = [&](const RewriteRule& rule) { return rule.has(kRespells) && rule.names(draft); };
  if (is_only_misspelt && std::ranges::any_of(scope_.rules, respells_it))
    return draft.rule != node_.rule || rule_.has(kLowersRank);
  if (of_draft.of_converter && rule_.has(kLowersRank)) return false;
  if (draft.rule == node_.rule || (draft.is("Gather") && !constant(draft.input(1)))) return false;
  const auto lowers_it = [&](const RewriteRule& rule) {
    return rule.has(kLowers) && !rule.has(kLowersRank | kRespells) && rule.names(draft);
  };
  const auto found = std::ranges::find_if(scope_.rules, lowers_it);
  if (found != scope_.rules.end()) return &*found > &rule_ || rule_.op_types.empty();
  return session_.definitions && session_.definitions->has(draft.op_type, opset());
}

// What is rejected may come in only where it takes the place of its like, or where it will go again.
void Rewriter::check_profile_accepts() const {
  // A node must follow its opset, and an If must load, in any case. Lowerings or a refusal come afterwards.
  if (rule_.has(kRestates | kOfUser) || (rule_.has(kMends) && node_.is("If"))) return;
  for (const Node* draft : brought_in_) {
    const bool is_unused =
        draft->graph == node_.graph && !std::ranges::binary_search(proposal_.drafts, draft->id, {}, &Node::id);
    if (is_unused || session_.accepts(*draft)) continue;
    const auto is_alike = [&](const Node* old) { return old->op_type == draft->op_type && !session_.accepts(*old); };
    decline_unless(
        rule_.has(kLowers) ? will_be_lowered(*draft) : is_alike(&node_) || std::ranges::any_of(absorbed_, is_alike),
        "the target would reject its replacement too");
  }
}

// The drafts stand where the node stood. So they read nothing that comes later, and no earlier node reads them.
void Rewriter::check_keeps_order() const {
  const auto comes_later = [&](const Value* input) {
    if (!input || has_passed(*input) || input->graph == proposal_.inlined) return false;
    return input->producer->id < proposal_.drafts[0]->id;
  };
  for (const Node* draft : proposal_.drafts)
    decline_unless(std::ranges::none_of(draft->inputs, comes_later), "an input comes after the node");
  if (proposal_.replaced.size() == 1 && proposal_.replaced[0] == &node_) return;

  const std::unordered_set<const Node*> leaving(absorbed_.begin(), absorbed_.end());
  for (const auto& replaced : proposal_.replacements) {
    const Value& old = *replaced.first;
    const auto may_read_a_draft = [&](const Use& use) {
      return use.node ? !has_passed(*use.node) || leaving.contains(use.node) : old.is_output;
    };
    decline_unless(!has_passed(old) || old.all_uses(may_read_a_draft), "a reader comes before the node");
  }
}

void Rewriter::check_tips_no_step() const {
  const auto is_inexact = [](const Node* node) { return is_inexact_anyway(*node); };
  if (rule_.is_exact() || !scope_.last_digits.lead_to_a_step(node_)) return;
  decline_unless(is_inexact(&node_) || std::ranges::any_of(absorbed_, is_inexact), "a last digit may decide a step");
}

void Rewriter::check_shares_no_quantized_weight() const {
  if (rule_.has(kEverywhere)) return;
  for (const auto& [old, replacement] : proposal_.replacements) {
    const TensorPtr& weight = constant(replacement);
    if (!weight || replacement->all_uses([&](const Use& use) { return use.node == &node_; })) continue;
    decline_unless(may_be_shared(*weight, *old) && may_be_shared(*weight, *replacement), "a quantizer needs its own");
  }
}

void Rewriter::check_sequence_map_loads() const {
  const auto& owners = scope_.owners;
  if (std::ranges::none_of(owners, [](const Node* owner) { return owner->is("SequenceMap"); })) return;
  const auto breaks_it = [&](const Node* node) {
    if (!node->graph || (rule_.has(kRestates) && node->op_type == node_.op_type)) return false;
    // A call is expanded on loading too, so only a missing kernel directly in the body is news.
    if (node_.callee) return owners.back()->is("SequenceMap") && may_lack_a_kernel(session_.analysis, *node);
    return is_expanded_on_loading(session_.analysis, *node);
  };
  const bool branch_breaks_it = proposal_.inlined && std::ranges::any_of(proposal_.inlined->nodes, breaks_it);
  decline_unless(!branch_breaks_it && std::ranges::none_of(proposal_.drafts, breaks_it),
                 "ONNX Runtime may not load it in the body of a SequenceMap");
}

std::optional<Proposal> Rewriter::approve(const Value* result) {
  if (node_.output() && result != &kAlreadyReplaced) {
    replace(node_.output(), result);
    std::ranges::rotate(proposal_.replacements, proposal_.replacements.end() - 1);
  }
  std::ranges::sort(proposal_.replaced, {}, &Node::id);
  proposal_.replaced.erase(std::ranges::unique(proposal_.replaced).begin(), proposal_.replaced.end());

  const auto is_needed = [](const Value* value) { return is_read(value); };
  int64_t unreplaced =
      -std::ranges::count_if(proposal_.replacements, is_needed, [](const auto& pair) { return pair.first; });
  for (const Node* node : proposal_.replaced) unreplaced += std::ranges::count_if(node->outputs, is_needed);
  if (unreplaced > 0 || proposal_.replaced.empty()) return std::nullopt;

  check_keeps_types();
  give_outputs_their_own_nodes();
  drop_unused_drafts();
  check_keeps_order();
  check_tips_no_step();
  check_shares_no_quantized_weight();
  check_profile_accepts();
  check_sequence_map_loads();
  if (!may_add_nodes() && !costs_no_more(session_, proposal_)) return std::nullopt;
  return std::move(proposal_);
}

}  // namespace ofn
