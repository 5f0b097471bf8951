// The gate between a rule and the graph.
//
// A rule sees a const node and a Rewriter. It looks at what comes before the node, drafts new nodes, and answers with
// the value that may stand for the node's first output. Nothing changes until then: the driver asks `approve`, and
// makes all the edits or none. So a rule need only keep the answers. It cannot make a node that is illegal, add nodes,
// change a type or a shape, bring in what the profile rejects, move work into a loop, tip a Floor or a comparison, or
// break the layout of an idiom.
//
// Whatever a rule cannot work with throws Declined, which leaves the node as it is.
#pragma once

#include "ir/copier.h"
#include "rewrite/duplicates.h"
#include "rewrite/last_digits.h"
#include "rewrite/session.h"
#include "rewrite/shape_table.h"

namespace ofn {

class Rewriter;

enum RuleTrait : unsigned {
  kBeforeAnalysis = 1 << 0,  // sees the node before its bodies are walked
  kOnAnyNode = 1 << 1,       // also on calls, and on nodes that the analysis could not see through
  kOnConstants = 1 << 2,     // also on nodes that folding is about to remove
  kLowers = 1 << 3,          // sees only nodes that the profile rejects, and may add nodes
  kMends = 1 << 4,           // sees only nodes that trouble a loader, and may add nodes
  kRestates = 1 << 5,        // says a node in the form of another opset, and may add nodes
  kEverywhere = 1 << 6,      // also on nodes that would fail or keep a name, and in the bodies of unknown operators
  kLowersRank = 1 << 7,      // beside kLowers: sees only nodes whose one fault is a tensor with too many axes
  kOfOnnxRuntime = 1 << 8,   // its operators are of the domain com.microsoft
  kRespells = 1 << 9,        // beside kLowers: for a converter that takes the operator, but not in this form
  kOnEveryNode = 1 << 10,    // has a walk of its own, and decides for itself which nodes it changes
  kOfUser = 1 << 11,         // may add nodes of any operator, and look through them
};

struct RewriteRule {
  using WithState = std::function<const Value*(Rewriter&, const Node&)>;

  std::string_view name;
  Pass pass;
  std::string_view op_types;  // between spaces; empty for all
  // Since the walks repeat until nothing changes, it must make something smaller, and its file says what.
  const Value* (*apply)(Rewriter&, const Node&);
  unsigned traits = 0;
  const WithState* apply_with_state = nullptr;  // in the place of `apply`

  bool has(unsigned any_trait) const { return traits & any_trait; }
  bool names(const Node& node) const {
    return node.rule && node.domain == (has(kOfOnnxRuntime) ? kOnnxRuntimeDomain : "") && lists(op_types, node.op_type);
  }
  // The fusing passes keep the answers only in real arithmetic.
  bool is_exact() const { return pass != Pass::kFuseWeights && pass != Pass::kFuseOperators; }
};

// What the walk has passed that the current graph can read.
struct InScope {
  ShapeTable shapes;
  Duplicates duplicates;
  LastDigits last_digits;
  std::span<const RewriteRule> rules;
  SideTable<Node, bool> passed = {};
  std::vector<const Node*> owners = {};  // whose bodies the walk is in, the outermost first
};

// The edits that one rule asks for.
struct Proposal {
  std::vector<const Node*> drafts;
  std::vector<std::pair<const Value*, const Value*>> replacements;  // the old value, and the new
  std::vector<const Node*> replaced;
  const Graph* inlined = nullptr;
  int64_t growth = 0;
  std::vector<const Node*> free;  // drafts that are left out of the cost
};

class Rewriter {
 public:
  Rewriter(Session& session, InScope& scope, const RewriteRule& rule, const Node& node);

  // What is known of values that come before the node, of its outputs, and of drafts.
  const Facts& facts(const Value* value) const;
  ElemType elem(const Value* value) const { return facts(value).type.elem; }
  const Shape* shape(const Value* value) const;  // null if the rank is unknown
  const TensorPtr& constant(const Value* value) const { return facts(value).constant; }
  TensorPtr stored(const Value* value) const { return value ? stored_constant(session_.analysis, *value) : nullptr; }
  // The tensor that the file spells out for a value. This alone also holds for what comes after the node.
  TensorPtr literal(const Value* value) const;
  Op op(const Node& node) const { return session_.analysis.op(node); }
  const Obstacle& obstacle(const Node& node) const { return session_.analysis.obstacle(node); }
  bool must_fail(const Graph& body) const { return session_.analysis.must_fail(body); }
  const Model& model() const { return session_.model; }
  const Function* function() const { return session_.analysis.function(); }  // that the node is in, or null
  bool will_fold(const Node& node) const { return session_.storage.will_fold(node); }
  int64_t opset() const { return session_.analysis.opset(); }
  Runtime& runtime() const { return session_.runtime; }
  bool has_passed(const Node& node) const { return scope_.passed.at(node); }
  bool has_passed(const Value& value) const { return !value.producer || has_passed(*value.producer); }
  // Whether the node gives the same result each time, and does not fail.
  bool is_pure(const Node& node) const {
    return !session_.analysis.obstacle(node) && scope_.duplicates.can_merge(node);
  }
  bool forbids_any(std::string_view op_types) const { return session_.profile.forbids_any(op_types); }
  const Profile& profile() const { return session_.profile; }
  std::optional<Objection> objection_to(const Node& node) const {
    return profile().objection_to(session_.analysis, node);
  }
  // To the rule's own node.
  std::optional<Objection> objection() const { return objection_to(node_); }
  // The opset that the result will have. What is emitted now has the form of `opset`.
  int64_t final_opset() const { return std::min(opset(), profile().opset.value_or(kNewestOpset)); }
  // Whether a node of that standard operator and type may stay in the result, for a lowering that has a choice.
  bool may_use(std::string_view op_type, ElemType type) const;
  // Whether the opset has the operator, runtimes run it on that type, and it is not forbidden. If only the opset is too
  // old, that is kept for the explanations.
  bool can_fuse_into(std::string_view op_type, ElemType type);
  bool leads_to_a_step() { return scope_.last_digits.lead_to_a_step(node_); }
  bool may_add_nodes() const { return rule_.has(kLowers | kMends | kRestates | kOfUser); }
  const InScope& in_scope() const { return scope_; }

  // The node whose first output is `value`, to look through it. It may be in any scope. No type means any.
  const Node* peek(const Value* value, std::string_view op_type = {});
  // The same, to take over its work. It is in this graph, and the rule accounts for all `reads` of it.
  const Node* absorb(const Value* value, std::string_view op_type = {}, int64_t reads = 1);
  // The same for any node of this graph, also a later one. The rule accounts for all its readers.
  bool take_over(const Node& node);

  // Drafts a node, and answers with its result. That may be a value that the graph has already.
  const Value* emit(std::string_view op_type, std::vector<const Value*> inputs, Attributes attributes = {});
  std::vector<const Value*> emit_node(NewNode contents);
  // The same for a node that succeeds an absorbed one, whose name and doc string it keeps.
  const Value* emit_successor(const Node& old, std::vector<const Value*> inputs, Attributes attributes);
  // The rule's own node in another form, with its name.
  std::vector<const Value*> emit_in_its_place(NewNode contents);
  // For a list that is the attribute `name` before the opset `since`, and the second input from then on.
  const Value* emit_with_list(std::string_view op_type, const Value* input, std::string_view name, int64_t since,
                              const Ints& list);
  // It is named after `source`, if that is given.
  const Value* emit_constant(TensorPtr tensor, const Value* source = nullptr);
  const Value* emit_constant(const Ints& list) { return emit_constant(Tensor::list(list)); }

  // Copies of the nodes of a body, in the node's graph or as a new body.
  Copier copier();
  void emit_copy(Copier& copier, const Node& node);
  void emit_copy(Copier& copier, const Value& initializer);
  const Graph& copy_body(Copier& copier, const Graph& body, const BodyParts& kept);
  // A new branch for an If, with copies of the nodes of `like` or with none. `finish` drafts into it: it gets the
  // copied results, and answers with the new ones.
  using Values = std::vector<const Value*>;
  const Graph& emit_branch(const Graph& like, bool copies_nodes, const std::function<Values(Values)>& finish);
  // Drafts the body of the function that the node calls, and answers with its results.
  std::vector<const Value*> emit_callee();
  // Drafts the function by which ONNX defines the node, and answers with its results.
  std::vector<const Value*> emit_definition();
  // The same for a function that the model does not hold, with the inputs and the attributes of `call`.
  std::vector<const Value*> emit_function(const Function& function, const Node& call);
  // For a draft of an operator that we do not know.
  void define(const Node& draft, const Function& definition) { session_.editor.define(draft, definition); }

  // Replaces each output of the node that is read, and gives the rule its answer.
  const Value* replace_outputs(const std::vector<const Value*>& results);
  // The same, also for those that are not read, which then keep their names.
  const Value* replace_all_outputs(const std::vector<const Value*>& results);
  // Also replaces another output of the node, or an output of another node of this graph.
  void replace(const Value* old, const Value* replacement);
  // The answer of a rule that has called `replace` for all that it replaces.
  const Value* replace_outputs_as_given() const { return &kAlreadyReplaced; }
  // For a node whose form is the same at the new opset.
  void keep_form() { session_.editor.end_former_opset(node_, session_.analysis.opsets()); }
  // For the message, if the node cannot follow to a lower one.
  void note_needed_opset(int64_t opset) { session_.needed_opset[node_] = opset; }
  // For the reason of a Declined. It lives as long as the model.
  const char* keep(std::string why) { return session_.keep(std::move(why)).data(); }
  const Analysis& analysis() const { return session_.analysis; }
  // Puts the nodes of one of the node's branches in its place, and answers with the first result.
  const Value* inline_branch(const Graph& branch);
  // Runs `draft`. With `is_free`, its nodes are left out of the cost: other layers will use them too, or they only keep
  // a fused operator right.
  template <class Draft>
  auto at_no_cost(bool is_free, Draft draft) {
    const size_t before = proposal_.drafts.size();
    const auto result = draft();
    if (is_free) proposal_.free.insert(proposal_.free.end(), proposal_.drafts.begin() + before, proposal_.drafts.end());
    return result;
  }
  // Declines if the file may not grow by that much.
  void grow_file(int64_t bytes);

  // For the driver. `result` is the rule's answer.
  std::optional<Proposal> approve(const Value* result);

 private:
  static inline const Value kAlreadyReplaced{};

  const Node& draft(NewNode contents);
  void add_draft(const Node& draft);
  void check_runs(const Node& draft) const;
  void import_domain(const Function& function, const Node& node);
  void spend_on_copy(const Node& node);
  void spend_on_lowering();
  bool will_be_lowered(const Node& draft) const;
  void check_profile_accepts() const;
  bool can_become_output(const Value& value) const;
  void give_outputs_their_own_nodes();
  void drop_unused_drafts();
  void check_keeps_types() const;
  void check_keeps_order() const;
  void check_tips_no_step() const;
  void check_shares_no_quantized_weight() const;
  void check_sequence_map_loads() const;

  Session& session_;
  InScope& scope_;
  const RewriteRule& rule_;
  const Node& node_;
  const Graph* graph_;  // that drafts go into
  std::vector<const Node*> seen_, absorbed_, brought_in_;
  Proposal proposal_;
};

// Whether the edits leave the node's graph with no more nodes, no more passes over tensors and no more products.
bool costs_no_more(const Session& session, const Proposal& proposal);

}  // namespace ofn
