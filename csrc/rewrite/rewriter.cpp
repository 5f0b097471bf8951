#include "rewrite/rewriter.h"

#include "loaders/idioms.h"
#include "ops/schemas.h"
#include "target/kernels.h"
#include "target/legality.h"

namespace ofn {

Rewriter::Rewriter(Session& session, InScope& scope, const RewriteRule& rule, const Node& node)
    : session_(session), scope_(scope), rule_(rule), node_(node), graph_(node.graph) {}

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

bool Rewriter::may_use(std::string_view op_type, ElemType type) const {
  const bool has_kernel = has_common_kernel(op_type, type) && !has_lost_its_kernel(op_type, final_opset());
  return find_schema(op_type, final_opset()) && has_kernel && !forbids_any(op_type);
}

bool Rewriter::can_fuse_into(std::string_view op_type, ElemType type) {
  if (!has_common_kernel(op_type, type) || has_lost_its_kernel(op_type, opset()) || forbids_any(op_type)) return false;
  if (profile().fuses_for_converter && std::ranges::count(profile().converter->fused, op_type) == 0) return false;
  const int64_t needed = first_opset_with(op_type, final_opset());
  if (needed > final_opset()) note_needed_opset(needed);
  return needed == final_opset();
}

const Node* Rewriter::peek(const Value* value, std::string_view op_type) {
  const Node* node = value && value->graph && value->place == 0 ? value->producer : nullptr;
  if (node && rule_.has(kOfUser)) return obstacle(*node).is_failure() ? nullptr : seen_.emplace_back(node);
  if (!node || !node->rule || (!op_type.empty() && !node->is(op_type)) || session_.analysis.obstacle(*node))
    return nullptr;
  if (rule_.pass != Pass::kFuseOperators && !rule_.has(kLowers) && is_layout_of_an_idiom(*node)) return nullptr;
  seen_.push_back(node);
  return node;
}

const Node* Rewriter::absorb(const Value* value, std::string_view op_type, int64_t reads) {
  const Node* node = value && value->uses == reads ? peek(value, op_type) : nullptr;
  if (!node || node->graph != node_.graph || node->keeps_a_name() || will_fold(*node)) return nullptr;
  if (std::any_of(node->outputs.begin() + 1, node->outputs.end(), is_read)) return nullptr;
  absorbed_.push_back(node);
  return node;
}

bool Rewriter::take_over(const Node& node) {
  if (node.graph != node_.graph || node.keeps_a_name()) return false;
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
  const Node& node = session_.editor.draft(*graph_, session_.analysis.opsets(), std::move(contents), &node_);
  spend_on_lowering();
  add_draft(node);
  if (!node.is("Constant")) brought_in_.push_back(&node);
  return node;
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
  session_.editor.pass_origin_on(old, node);
  return node.output();
}

std::vector<const Value*> Rewriter::emit_in_its_place(NewNode contents) {
  const Node& node = draft(std::move(contents));
  check_runs(node);
  session_.editor.pass_name_on(node_, node);
  return node.outputs;
}

const Value* Rewriter::emit_with_list(std::string_view op_type, const Value* input, std::string_view name,
                                      int64_t since, const Ints& list) {
  return opset() < since ? emit(op_type, {input}, {Attribute::of_ints(name, list)})
                         : emit(op_type, {input, emit_constant(list)});
}

const Value* Rewriter::emit_constant(TensorPtr tensor, const Value* source) {
  decline_unless(can_hold_constant(session_.analysis, *graph_, tensor->type()), "the graph cannot hold a constant");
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
  return &kAlreadyReplaced;
}

const Value* Rewriter::replace_all_outputs(const std::vector<const Value*>& results) {
  for (const Value* output : node_.outputs) {
    const bool has_result = output && output->place < results.size();
    if (has_result) replace(output, results[output->place]);
    decline_unless(has_result || !output || !(is_read(output) || output->keeps_name), "it has too many outputs");
  }
  return &kAlreadyReplaced;
}

void Rewriter::replace(const Value* old, const Value* replacement) {
  decline_unless(old && replacement && replacement->graph && old != replacement, "a value is missing");
  const Node& node = *old->producer;
  const bool is_protected = &node != &node_ && node.keeps_a_name();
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

}  // namespace ofn
