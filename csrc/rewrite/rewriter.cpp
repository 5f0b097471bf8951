#include "rewrite/rewriter.h"

#include <unordered_set>

#include "loaders/idioms.h"
#include "loaders/legality.h"
#include "ops/schemas.h"

namespace ofn {
namespace {

const Value kNoValue;
const Value* const kAlreadyReplaced = &kNoValue;

}  // namespace

Rewriter::Rewriter(Session& session, InScope& scope, const RewriteRule& rule, const Node& node)
    : session_(session), scope_(scope), rule_(rule), node_(node) {}

const Facts& Rewriter::facts(const Value* value) const {
  decline_unless(value, "an input is missing");
  return session_.analysis.current(*value);
}

const Shape* Rewriter::shape(const Value* value) const {
  const auto& known = facts(value).type.shape;
  return known ? &*known : nullptr;
}

TensorPtr Rewriter::literal(const Value* value) const {
  if (!value) return nullptr;
  if (!value->producer) return value->initializer ? constant(value) : nullptr;
  if (!value->producer->is("Constant")) return nullptr;
  Op constant = op(*value->producer);
  constant.outputs.resize(1);
  value->producer->rule->infer(constant);
  return constant.outputs[0].constant;
}

bool Rewriter::can_fuse_into(std::string_view op_type, ElemType type) {
  if (!has_common_kernel(op_type, type) || has_lost_its_kernel(op_type, opset()) || forbids_any(op_type)) return false;
  int64_t needed = opset();
  while (needed < kNewestOpset && !find_schema(op_type, needed)) ++needed;
  if (needed > opset()) session_.needed_opset[node_] = needed;
  return needed == opset();
}

const Node* Rewriter::peek(const Value* value, std::string_view op_type) {
  const Node* node = value && value->graph && value->place == 0 ? value->producer : nullptr;
  if (!node || !node->rule || (!op_type.empty() && !node->is(op_type)) || session_.analysis.obstacle(*node))
    return nullptr;
  if (rule_.pass != Pass::kFuseOperators && is_layout_of_an_idiom(*node)) return nullptr;
  seen_.push_back(node);
  return node;
}

const Node* Rewriter::absorb(const Value* value, std::string_view op_type, int64_t reads) {
  const Node* node = value && value->uses == reads ? peek(value, op_type) : nullptr;
  if (!node || node->graph != node_.graph || node->keeps_a_name() || will_fold(*node)) return nullptr;
  if (std::any_of(node->outputs.begin() + 1, node->outputs.end(), is_read)) return nullptr;
  if (session_.protection.hides(*node) && !rule_.has(kTellsNothing)) return nullptr;
  absorbed_.push_back(node);
  return node;
}

bool Rewriter::take_over(const Node& node) {
  if (node.graph != node_.graph || node.keeps_a_name() || session_.protection.hides(node)) return false;
  if (is_layout_of_an_idiom(node) || (has_passed(node) && session_.analysis.obstacle(node))) return false;
  seen_.push_back(&node);
  absorbed_.push_back(&node);
  return true;
}

void Rewriter::add_draft(const Node& draft) {
  session_.analysis.analyse_draft(draft);
  proposal_.drafts.push_back(&draft);
}

const Node& Rewriter::draft(NewNode contents) {
  for (const Value* input : contents.inputs) decline_unless(!input || input->graph, "an input is gone");
  const Node& node = session_.editor.draft(*node_.graph, session_.analysis.opsets(), std::move(contents), &node_);
  spend_on_lowering();
  add_draft(node);
  if (!node.is("Constant")) brought_in_.push_back(&node);
  return node;
}

void Rewriter::check_runs(const Node& draft) const {
  const Analysis& analysis = session_.analysis;
  decline_unless(draft.rule && !analysis.obstacle(draft).forbids_edits(), "the new node would fail");
  decline_unless(is_legal(analysis, draft), "the opset does not allow the new node");
  // Whoever ran the original has a kernel for each of its nodes.
  const auto shares_kernel = [&](const Node* old) {
    const Value *theirs = kernel_operand(*old), *ours = kernel_operand(draft);
    return old->rule == draft.rule && theirs && ours && elem(theirs) == elem(ours);
  };
  decline_unless(
      shares_kernel(&node_) || std::ranges::any_of(seen_, shares_kernel) || has_common_kernel(analysis, draft),
      "runtimes have no kernel for the new node");
}

std::vector<const Value*> Rewriter::emit_node(NewNode contents) {
  const Node& node = draft(std::move(contents));
  check_runs(node);
  const Node* twin = session_.selects(Pass::kDeduplicate) ? scope_.duplicates.equal_node(node) : nullptr;
  return twin ? twin->outputs : node.outputs;
}

const Value* Rewriter::emit(std::string_view op_type, std::vector<const Value*> inputs, Attributes attributes) {
  const Value* result = emit_node({op_type, std::move(inputs), std::move(attributes)})[0];
  const Value* equal = session_.selects(Pass::kFoldShapes) ? scope_.shapes.equal_value(facts(result)) : nullptr;
  return equal ? equal : result;
}

const Value* Rewriter::emit_successor(const Node& old, std::vector<const Value*> inputs, Attributes attributes) {
  decline_unless(std::ranges::count(absorbed_, &old) > 0, "only an absorbed node has a successor");
  const Node& node = draft({old.op_type, std::move(inputs), std::move(attributes), old.outputs.size()});
  check_runs(node);
  session_.editor.pass_name_on(old, node);
  if (!session_.protection.hides(node_)) session_.editor.pass_origin_on(old, node);
  return node.output();
}

const Value* Rewriter::emit_with_list(std::string_view op_type, const Value* input, std::string_view name,
                                      int64_t since, const Ints& list) {
  return opset() < since ? emit(op_type, {input}, {Attribute::of_ints(name, list)})
                         : emit(op_type, {input, emit_constant(list)});
}

const Value* Rewriter::emit_constant(TensorPtr tensor, const Value* source) {
  decline_unless(can_hold_constant(session_.analysis, *node_.graph, tensor->type()),
                 "the graph cannot hold a constant");
  if (session_.selects(Pass::kDeduplicate)) {
    // A new form of a weight may be meant for a quantizer.
    const Value* twin = scope_.duplicates.equal_small_constant(*tensor, true);
    if (twin && may_be_shared(*tensor, *twin) && (!source || may_be_shared(*tensor, *source))) return twin;
  }
  const Value* constant = draft({"Constant", {}, {Attribute::of_tensor("value", std::move(tensor))}}).output();
  if (source) session_.editor.rename(*constant, source->name);
  return constant;
}

const Value* Rewriter::replace_outputs(const std::vector<const Value*>& results) {
  for (const Value* output : node_.outputs) {
    if (is_read(output)) replace(output, output->place < results.size() ? results[output->place] : nullptr);
  }
  return kAlreadyReplaced;
}

void Rewriter::replace(const Value* old, const Value* replacement) {
  decline_unless(old && replacement && replacement->graph && old != replacement, "a value is missing");
  const Node& node = *old->producer;
  const bool is_protected = &node != &node_ && (node.keeps_a_name() || session_.protection.hides(node));
  decline_unless(node.graph == node_.graph && !is_protected, "another node cannot be replaced");
  proposal_.replacements.emplace_back(old, replacement);
  if (proposal_.replaced.empty() || proposal_.replaced.back() != &node) proposal_.replaced.push_back(&node);
}

const Value* Rewriter::inline_branch(const Graph& branch) {
  proposal_.inlined = &branch;
  for (const Value* value : branch.initializers) {
    decline_unless(can_hold_constant(session_.analysis, *node_.graph, value->initializer->type()),
                   "the graph cannot hold a constant");
  }
  for (size_t index = 0; index < branch.outputs.size(); ++index) {
    const Declaration& result = *branch.outputs[index];
    // The walk has yet to pass it, so all that is known is its declaration.
    if (result.value->graph == &branch) {
      const Type stated = result.value->initializer ? Facts::of(result.value->initializer).type
                                                    : without_shapes(believe(result.type, false));
      session_.analysis.assign_as_is(*result.value, Facts::of(stated));
    }
    if (index > 0 && node_.output(index)) replace(node_.output(index), result.value);
  }
  return branch.outputs[0]->value;
}

void Rewriter::grow_file(int64_t bytes) {
  proposal_.growth += bytes;
  if (session_.storage.growth.covers(proposal_.growth)) return;
  session_.storage.growth.ran_out = true;
  throw Declined{"the file may not grow by so much"};
}

bool Rewriter::can_become_output(const Value& value) const {
  if (value.graph == proposal_.inlined) return !value.keeps_name;
  // An output's declaration would tell the other readers of a hidden value its shape.
  const bool has_other_readers = !value.all_uses([&](const Use& use) { return use.node == &node_; });
  const bool is_hidden = session_.protection.hides(value) && (has_other_readers || !value.producer);
  return !is_hidden && Editor::can_become_output(value, *node_.graph);
}

// A graph's output must have its own name and be defined in that graph. Where the new value cannot be, an Identity is.
void Rewriter::give_outputs_their_own_nodes() {
  std::unordered_set<const Value*> renamed;
  for (auto& [old, replacement] : proposal_.replacements) {
    if (!old->is_output) continue;
    const bool can_take_its_place = can_become_output(*replacement) && !ends_function_in_cast(*old, *replacement);
    if (can_take_its_place && renamed.insert(replacement).second) continue;
    decline_unless(!node_.is("Identity"), "it is the Identity that an output needs");
    const Node& identity = draft({"Identity", {replacement}, {}});
    check_runs(identity);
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

// A rule that tells nothing still would, if it made use of a constant that a loader cannot see.
void Rewriter::check_tells_nothing() const {
  const auto is_unseen = [&](const Value* value) {
    if (!value || (!constant(value) && !facts(value).elements)) return false;
    return session_.protection.hides(*value) && !stored(value);
  };
  const auto uses_unseen = [&](const Node* node) {
    return std::ranges::any_of(node->inputs, is_unseen) || std::ranges::any_of(node->outputs, is_unseen);
  };
  decline_unless(!uses_unseen(&node_) && std::ranges::none_of(seen_, uses_unseen), "a loader would learn from it");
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
  if (rule_.is_exact() || is_inexact(&node_) || std::ranges::any_of(absorbed_, is_inexact)) return;
  decline_unless(!scope_.last_digits.lead_to_a_step(node_), "a last digit may decide a step");
}

void Rewriter::check_shares_no_quantized_weight() const {
  for (const auto& [old, replacement] : proposal_.replacements) {
    const TensorPtr& weight = constant(replacement);
    if (!weight || replacement->all_uses([&](const Use& use) { return use.node == &node_; })) continue;
    decline_unless(may_be_shared(*weight, *old) && may_be_shared(*weight, *replacement), "a quantizer needs its own");
  }
}

void Rewriter::check_sequence_map_loads() const {
  if (!scope_.mapped_graphs.contains(node_.graph)) return;
  const auto breaks_it = [&](const Node* node) {
    return node->graph && is_expanded_on_loading(session_.analysis, *node);
  };
  const bool branch_breaks_it = proposal_.inlined && std::ranges::any_of(proposal_.inlined->nodes, breaks_it);
  decline_unless(!branch_breaks_it && std::ranges::none_of(proposal_.drafts, breaks_it),
                 "ONNX Runtime may not load it within a SequenceMap");
}

std::optional<Proposal> Rewriter::approve(const Value* result) {
  if (node_.output() && result != kAlreadyReplaced) {
    replace(node_.output(), result);
    std::ranges::rotate(proposal_.replacements, proposal_.replacements.end() - 1);
  }
  if (session_.protection.hides(node_)) check_tells_nothing();
  std::ranges::sort(proposal_.replaced, {}, &Node::id);
  proposal_.replaced.erase(std::ranges::unique(proposal_.replaced).begin(), proposal_.replaced.end());

  const auto is_needed = [](const Value* value) { return is_read(value); };
  int64_t unreplaced =
      -std::ranges::count_if(proposal_.replacements, is_needed, [](const auto& pair) { return pair.first; });
  for (const Node* node : proposal_.replaced) unreplaced += std::ranges::count_if(node->outputs, is_needed);
  if (unreplaced > 0 || proposal_.replaced.empty()) return std::nullopt;

  give_outputs_their_own_nodes();
  drop_unused_drafts();
  check_keeps_order();
  check_tips_no_step();
  check_shares_no_quantized_weight();
  check_brings_in_nothing_forbidden();
  check_sequence_map_loads();
  if (!rule_.has(kLowers) && !costs_no_more(session_, proposal_)) return std::nullopt;
  return std::move(proposal_);
}

}  // namespace ofn
