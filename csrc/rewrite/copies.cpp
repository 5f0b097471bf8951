// The Rewriter's copies of bodies and of functions, and its limits on lowering.
#include "rewrite/rewriter.h"
#include "target/legality.h"

namespace ofn {

Copier Rewriter::copier() { return {session_.editor, session_.analysis.opsets(), Copier::Origin::kOriginal}; }

void Rewriter::spend_on_copy(const Node& node) {
  spend_on_lowering();
  node.for_each_subgraph([&](const Graph& body) { for_each_node(body, [&](const Node&) { spend_on_lowering(); }); });
}

void Rewriter::emit_copy(Copier& copier, const Node& node) {
  spend_on_copy(node);
  add_draft(copier.copy(node, *node_.graph));
}

void Rewriter::emit_copy(Copier& copier, const Value& initializer) {
  decline_unless(!initializer.is_input && !initializer.keeps_name &&
                     can_hold_constant(session_.analysis, *node_.graph, initializer.initializer->type()),
                 "the graph cannot hold a constant");
  add_draft(copier.copy_as_constant(initializer, *node_.graph));
}

const Graph& Rewriter::copy_body(Copier& copier, const Graph& body, const BodyParts& kept) {
  for (const Node* node : body.nodes) spend_on_copy(*node);
  return copier.copy(body, kept);
}

const Graph& Rewriter::emit_branch(const Graph& like, bool copies_nodes, const std::function<Values(Values)>& finish) {
  Copier copier = this->copier();
  if (!copies_nodes) for_each_value(like, [&](const Value& value) { copier.bind(value, nullptr); });
  const Graph& branch = copy_body(copier, like, {{}, std::vector(like.outputs.size(), false)});
  Analysis& analysis = session_.analysis;
  analysis.begin_graph(branch);
  for (const Node* node : branch.nodes) analysis.analyse_draft(*node);
  Values results;
  for (const Declaration* output : like.outputs) results.push_back(copier.find(output->value));

  const size_t first_draft = proposal_.drafts.size();
  graph_ = &branch;
  results = finish(std::move(results));
  graph_ = node_.graph;
  for (const Node* draft : std::span(proposal_.drafts).subspan(first_draft)) session_.editor.append(*draft);
  proposal_.drafts.resize(first_draft);
  for (size_t index = 0; index < results.size(); ++index) {
    const Value& result = *results[index];
    decline_unless(Editor::can_become_output(result, branch), "a body must define its own results");
    session_.editor.give_draft_an_output(branch, result, declare(without_shapes(facts(&result).type)),
                                         *like.outputs[index]);
  }
  return branch;
}

void Rewriter::import_domain(const Function& function, const Node& node) {
  const auto own = function.opsets.find(node.domain);
  if (own != function.opsets.end() && !this->function() && !model().opsets.contains(node.domain))
    session_.editor.import_opset(node.domain, own->second);
}

std::vector<const Value*> Rewriter::emit_callee() {
  const Function& function = *node_.callee;
  const Opsets& opsets = session_.analysis.opsets();
  for_each_node(*function.body, [&](const Node& node) {
    const auto own = function.opsets.find(node.domain);
    if (node.callee || own == function.opsets.end()) return;
    import_domain(function, node);
    const int64_t version = opsets.contains(node.domain) ? opsets.at(node.domain) : 0;
    const bool is_alike =
        node.domain.empty() && find_schema(node.op_type, version) == find_schema(node.op_type, own->second);
    if (version == own->second || is_alike) return;
    throw Declined{keep(text("its ", node.op_type, " is of opset ", own->second, ", and the model of ", version))};
  });
  Copier copier = this->copier();
  copier.enter(node_, function);
  for (const Node* node : function.body->nodes) emit_copy(copier, *node);
  std::vector<const Value*> results;
  for (const Declaration* output : function.body->outputs) {
    const Value* result = results.emplace_back(copier.find(output->value));
    if (!output->value->is_input)
      session_.editor.rename(*result, "");  // so that it takes the name of the call's result
  }
  return results;
}

std::vector<const Value*> Rewriter::emit_definition() {
  const Function* function = session_.definitions ? session_.definitions->of(op(node_)) : nullptr;
  decline_unless(function, "no exact replacement is known");
  return emit_function(*function, node_);
}

std::vector<const Value*> Rewriter::emit_function(const Function& function, const Node& call) {
  for_each_node(*function.body, [&](const Node& node) {
    import_domain(function, node);
    decline_unless(analysis().opsets().contains(node.domain), "the domain of a new node is not imported");
  });
  Copier copier(session_.editor, session_.analysis.opsets(), Copier::Origin::kCall);
  copier.enter(call, function);
  for (const Node* node : function.body->nodes) {
    spend_on_lowering();
    const Node& copy = copier.copy(*node, *node_.graph);
    add_draft(copy);
    if (!copy.output() || !facts(copy.output()).constant) check_runs(copy);
    if (!copy.is("Constant")) brought_in_.push_back(&copy);
  }
  std::vector<const Value*> results;
  for (const Declaration* output : function.body->outputs) results.push_back(copier.find(output->value));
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

}  // namespace ofn
