// The Rewriter's copies of bodies and of ONNX's functions, and its limits on lowering.
#include "loaders/legality.h"
#include "rewrite/rewriter.h"

namespace ofn {

Copier Rewriter::copier() { return {session_.editor, session_.analysis.opsets(), Copier::Origin::kOriginal}; }

void Rewriter::check_may_copy(const Node& node) {
  const auto check = [&](const Node& one) {
    decline_unless(!session_.protection.hides(one), "a loader would learn from a copy");
    spend_on_lowering();
  };
  check(node);
  node.for_each_subgraph([&](const Graph& body) { for_each_node(body, check); });
}

void Rewriter::emit_copy(Copier& copier, const Node& node) {
  check_may_copy(node);
  add_draft(copier.copy(node, *node_.graph));
}

void Rewriter::emit_copy(Copier& copier, const Value& initializer) {
  decline_unless(!initializer.is_input && !initializer.keeps_name &&
                     can_hold_constant(session_.analysis, *node_.graph, initializer.initializer->type()),
                 "the graph cannot hold a constant");
  add_draft(copier.copy_as_constant(initializer, *node_.graph));
}

const Graph& Rewriter::copy_body(Copier& copier, const Graph& body, const BodyParts& kept) {
  for (const Node* node : body.nodes) check_may_copy(*node);
  return copier.copy(body, kept);
}

std::vector<const Value*> Rewriter::emit_definition() {
  const Function* function = session_.definitions ? session_.definitions->of(op(node_)) : nullptr;
  decline_unless(function, "ONNX defines it by no function");
  Copier copier(session_.editor, session_.analysis.opsets(), Copier::Origin::kCall);
  copier.enter(node_, *function);
  for (const Node* node : function->body->nodes) {
    spend_on_lowering();
    const Node& copy = copier.copy(*node, *node_.graph);
    add_draft(copy);
    if (!copy.output() || !facts(copy.output()).constant) check_runs(copy);
    if (!copy.is("Constant")) brought_in_.push_back(&copy);
  }
  std::vector<const Value*> results;
  for (const Declaration* output : function->body->outputs) results.push_back(copier.find(output->value));
  return results;
}

// Also a try that comes to nothing pays, so that no model can make us try for long.
void Rewriter::spend_on_lowering() {
  if (!rule_.has(kLowers)) return;
  if (session_.lowered_nodes % 1024 == 0) session_.runtime.poll();
  if (++session_.lowered_nodes <= limits::kLoweredNodes) return;
  session_.runtime.work_ran_out = true;
  throw Declined{"it would take more nodes than the limit allows", true};
}

// A forbidden operator may come in only where it takes the place of its like, or where it will go again.
void Rewriter::check_brings_in_nothing_forbidden() const {
  const auto will_go = [&](const Node& draft) {
    if (draft.is("Identity") || (draft.output() && facts(draft.output()).constant)) return true;
    if (draft.is("Cast") && elem(draft.input(0)) == elem(draft.output())) return true;
    if (draft.op_type == node_.op_type) return false;
    if (draft.is("Gather")) return constant(draft.input(1)) != nullptr;
    return session_.definitions && session_.definitions->has(draft.op_type, opset());
  };
  for (const Node* draft : brought_in_) {
    if (!session_.lowering.forbids(*draft) || !std::ranges::binary_search(proposal_.drafts, draft->id, {}, &Node::id))
      continue;
    const auto is_alike = [&](const Node* old) { return old->op_type == draft->op_type; };
    decline_unless(rule_.has(kLowers) ? will_go(*draft) : is_alike(&node_) || std::ranges::any_of(absorbed_, is_alike),
                   "it would become an operator that is forbidden too");
  }
}

}  // namespace ofn
