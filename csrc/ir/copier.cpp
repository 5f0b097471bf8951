#include "ir/copier.h"

namespace ofn {

void Copier::enter(const Node& call, const Function& function) {
  call_ = &call;
  function_ = &function;
  for (size_t index = 0; const Declaration* input : function.body->inputs) bind(*input->value, call.input(index++));
}

const Value* Copier::find(const Value* old) const {
  const auto found = bound_.find(old);
  return found == bound_.end() ? old : found->second;
}

Value& Copier::copy(const Value& value, const Graph& into) {
  decline_unless(!value.keeps_name, "something that we do not edit refers to one of its values by name");
  Value& copied = editor_.model_.new_value(into, origin_ == Origin::kCall ? "" : value.name);
  copied.moved = true;
  bind(value, &copied);
  return copied;
}

const Declaration* Copier::copy(const Declaration& declaration) {
  Declaration& copied = editor_.model_.new_declaration() = declaration;
  copied.value = find(declaration.value);
  copied.use = nullptr;
  if (declaration.value->declaration == &declaration && copied.value != declaration.value)
    Editor::change(*copied.value).declaration = &copied;
  return &copied;
}

std::optional<Attribute> Copier::copy(const Attribute& attribute) {
  const Attribute* given = &attribute;
  if (call_ && !attribute.reference.empty()) {
    given = call_->find(attribute.reference);
    const auto fallback = std::ranges::find(function_->defaults, attribute.reference, &Attribute::name);
    if (!given && fallback != function_->defaults.end()) given = &*fallback;
    if (!given) return std::nullopt;
    decline_unless(given->kind != Attribute::Kind::kGraph || !given->graphs.empty(), "a default of it is a graph");
  }
  Attribute copied = *given;
  if (given != &attribute) {
    copied.name = attribute.name;
    copied.source = {};
  }
  for (const Graph*& body : copied.graphs) {
    // A graph that the call passes in may be used more than once.
    for_each_value(*body, [&](const Value& value) { bound_.erase(&value); });
    body = &copy(*body, {std::vector(body->inputs.size(), true), std::vector(body->outputs.size(), true)});
  }
  return copied;
}

const Node& Copier::copy(const Node& node, const Graph& into) {
  Node& copied = editor_.model_.new_node(&into);
  copied.op_type = node.op_type;
  copied.domain = node.domain;
  copied.overload = node.overload;
  copied.callee = node.callee;
  copied.definition = node.definition ? node.definition : editor_.model_.definition_of(copied);
  copied.moved = true;
  if (origin_ == Origin::kCall) {
    copied.is_new = true;
    copied.origin = call_->origin;
  } else {
    copied.is_new = node.is_new;
    copied.name = node.name;
    copied.source = node.source;
    copied.origin = node.origin;
  }
  for (const Value* input : node.inputs) copied.inputs.push_back(find(input));
  for (const Attribute& attribute : node.attributes) {
    if (auto own = copy(attribute)) copied.attributes.push_back(std::move(*own));
  }
  if (adjust) adjust(node, copied.attributes);
  copied.has_subgraphs =
      std::ranges::any_of(copied.attributes, [](const Attribute& one) { return !one.graphs.empty(); });
  for (const Value* output : node.outputs) {
    Value* own = output ? &copy(*output, into) : nullptr;
    if (own) {
      own->producer = &copied;
      own->place = output->place;
    }
    copied.outputs.push_back(own);
  }
  copied.rule = editor_.find_rule_(copied, opsets_);
  return copied;
}

const Node& Copier::copy_as_constant(const Value& initializer, const Graph& into) {
  const std::string_view name = initializer.initializer->is_sparse() ? "sparse_value" : "value";
  const Node& node =
      editor_.draft(into, opsets_, {"Constant", {}, {Attribute::of_tensor(name, initializer.initializer)}}, nullptr);
  editor_.rename(*node.output(), initializer.name);
  bind(initializer, node.output());
  return node;
}

const Graph& Copier::copy(const Graph& body, const BodyParts& kept) {
  Graph& graph = editor_.model_.new_graph();
  graph.source = body.source;
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    if (!kept.inputs[index]) continue;
    copy(*body.inputs[index]->value, graph).is_input = true;
    graph.inputs.push_back(copy(*body.inputs[index]));
  }
  for (const Value* value : body.initializers) {
    decline_unless(!value->is_input, "an input of a body has a default");
    if (bound_.contains(value)) continue;
    Value& own = copy(*value, graph);
    own.initializer = value->initializer;
    graph.initializers.push_back(&own);
  }
  for (const Node* node : body.nodes) {
    const bool is_bound = std::ranges::any_of(node->outputs, [&](const Value* one) { return bound_.contains(one); });
    if (node->graph && !is_bound) graph.nodes.push_back(&copy(*node, graph));
  }
  const auto is_own = [&](const Value* old) { return find(old) && find(old)->graph == &graph; };
  for (size_t index = 0; index < body.outputs.size(); ++index) {
    if (!kept.outputs[index]) continue;
    const Value* old = body.outputs[index]->value;
    decline_unless(is_own(old) || (old->graph != &body && find(old)), "a body must define its own results");
    if (is_own(old)) Editor::change(*find(old)).is_output = true;
    graph.outputs.push_back(copy(*body.outputs[index]));
  }
  for (const Declaration* annotation : body.annotations) {
    if (annotation->value && is_own(annotation->value)) graph.annotations.push_back(copy(*annotation));
  }
  return graph;
}

}  // namespace ofn
