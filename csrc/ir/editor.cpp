#include "ir/editor.h"

#include <set>

namespace ofn {

Editor::Editor(Model& model, FindRule find_rule) : model_(model), find_rule_(find_rule) {
  model.for_each_root([&](const Graph& root, const Opsets& opsets) {
    find_rules(root, opsets);
    start_reading(root);
  });
  for (const auto* list : {&model.definitions, &model.rules}) {
    for (const Function* function : *list) {
      find_rules(*function->body, function->opsets);
      start_reading(*function->body);
    }
  }
}

void Editor::find_rules(const Graph& root, const Opsets& opsets) {
  for_each_node(root, [&](const Node& node) { change(node).rule = find_rule_(node, opsets); });
}

void Editor::link(Use& use, const Value& value) {
  use.link = &change(value).first_use;
  use.next = std::exchange(*use.link, &use);
  if (use.next) use.next->link = &use.next;
  ++change(value).uses;
}

void Editor::unlink(Use& use, const Value& value) {
  *use.link = use.next;
  if (use.next) use.next->link = use.link;
  --change(value).uses;
}

void Editor::start_reading(const Node& node) {
  Use* uses = change(node).uses = model_.new_uses(node.inputs.size());
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    uses[index].node = &node;
    if (node.inputs[index]) link(uses[index], *node.inputs[index]);
  }
  node.for_each_subgraph([&](const Graph& body) { start_reading(body); });
}

void Editor::start_reading(const Graph& graph) {
  for (const Node* node : graph.nodes) start_reading(*node);
  for (const Declaration* output : graph.outputs) start_reading(*output);
}

void Editor::start_reading(const Declaration& output) {
  Use& use = *(change(output).use = model_.new_uses(1));
  use.output = &output;
  link(use, *output.value);
}

void Editor::stop_reading_outputs(const Graph& graph, std::vector<const Value*>& released) {
  for (const Declaration* output : std::exchange(change(graph).outputs, {})) {
    unlink(*std::exchange(change(*output).use, nullptr), *output->value);
    released.push_back(output->value);
  }
}

void Editor::stop_reading(const Node& node, std::vector<const Value*>& released) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (!node.inputs[index]) continue;
    unlink(node.uses[index], *node.inputs[index]);
    released.push_back(node.inputs[index]);
  }
  for (const Value* output : node.outputs) {
    if (output) change(*output).graph = nullptr;
  }
  change(node).graph = nullptr;
  node.for_each_subgraph([&](const Graph& body) {
    stop_reading_outputs(body, released);
    for (const Node* inner : body.nodes) {
      if (inner->graph) stop_reading(*inner, released);
    }
  });
}

const Value* Editor::new_output(const Node& producer, size_t place) {
  Value& output = model_.new_value(*producer.graph, {});
  output.producer = &producer;
  output.place = uint32_t(place);
  output.moved = true;
  return &output;
}

const Node& Editor::draft(const Graph& graph, const Opsets& opsets, NewNode contents, const Node* origin) {
  Node& node = model_.new_node(&graph);
  node.op_type = contents.op_type;
  node.domain = contents.domain;
  node.definition = model_.definition_of(node);
  node.inputs = std::move(contents.inputs);
  node.attributes = std::move(contents.attributes);
  node.has_subgraphs = std::ranges::any_of(node.attributes, [](const Attribute& one) { return !one.graphs.empty(); });
  node.is_new = true;
  if (origin) node.origin = origin->origin;
  while (node.outputs.size() < contents.outputs) node.outputs.push_back(new_output(node, node.outputs.size()));
  node.rule = find_rule_(node, opsets);
  return node;
}

void Editor::give_draft_an_output(const Graph& body, const Value& result, DeclaredType type, const Declaration& like) {
  change(result).is_output = true;
  change(body).outputs.push_back(change(result).declaration = &new_declaration(result, std::move(type), like.source));
}

void Editor::pass_name_on(const Node& old, const Node& successor) {
  change(successor).name = old.name;
  change(successor).source = old.source;
}

std::vector<const Node*> Editor::take_nodes(const Graph& graph) {
  std::vector<const Node*> nodes = std::exchange(change(graph).nodes, {});
  change(graph).nodes.reserve(nodes.size());
  return nodes;
}

void Editor::append(const Node& node) { change(*node.graph).nodes.push_back(&node); }

void Editor::prepend(const Graph& graph, const std::vector<const Node*>& nodes) {
  change(graph).nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
}

void Editor::close_gaps(const Graph& graph) {
  std::erase_if(change(graph).nodes, [](const Node* node) { return !node->graph; });
}

bool Editor::can_become_output(const Value& value, const Graph& graph) {
  if (value.graph != &graph || value.is_input || value.is_output || value.keeps_name) return false;
  if (value.producer) return true;
  return graph.role == Graph::Role::kMain && value.initializer->has_value() && !value.initializer->is_sparse();
}

bool Editor::takes_name(const Value& replacement, const Value& old) {
  // With the name goes the declaration, and an input or an output must keep its own.
  const bool wants_one = replacement.name.empty() && !replacement.is_input && !replacement.is_output;
  return old.is_output || (old.producer && (old.keeps_name || (wants_one && replacement.graph == old.graph)));
}

void Editor::replace(const Value& old, const Value& replacement) {
  while (Use* use = old.first_use) {
    unlink(*use, old);
    link(*use, replacement);
    if (use->node) {
      change(*use->node).inputs[use->input()] = &replacement;
    } else {
      change(*use->output).value = &replacement;
    }
  }
  if (!takes_name(replacement, old)) return;
  Value& heir = change(replacement);
  if (heir.declaration) change(*heir.declaration).value = nullptr;
  heir.name = old.name;
  heir.moved = old.moved;
  heir.keeps_name |= old.keeps_name;
  heir.is_output = std::exchange(change(old).is_output, false);
  heir.declaration = std::exchange(change(old).declaration, nullptr);
  if (heir.declaration) change(*heir.declaration).value = &heir;

  const Node* successor = heir.producer;
  const bool is_nameless = successor && successor->is_new && successor->source.empty();
  if (is_nameless && old.producer && old.producer->output() == &old) pass_name_on(*old.producer, *successor);
}

void Editor::redirect(const Use& use, const Value& replacement) {
  Value& old = change(use.node ? *use.node->input(use.input()) : *use.output->value);
  unlink(change(use), old);
  link(change(use), replacement);
  if (use.node) {
    change(*use.node).inputs[use.input()] = &replacement;
    return;
  }
  Value& heir = change(replacement);
  change(*use.output).value = &heir;
  heir.declaration = use.output;
  if (old.declaration == use.output) old.declaration = nullptr;
  old.is_output = !old.all_uses([](const Use& other) { return other.node; });
  if (std::exchange(heir.is_output, true) || old.graph->role != Graph::Role::kMain) return;
  std::swap(heir.name, old.name);
  std::swap(heir.moved, old.moved);
}

void Editor::pass_output_through(const Value& value, NewNode contents) {
  const Node& node = draft(*model_.graph, model_.opsets, std::move(contents), nullptr);
  start_reading(node);
  append(node);
  for (const Declaration* output : model_.graph->outputs) {
    if (output->value == &value) redirect(*output->use, *node.output());
  }
}

void Editor::pass_input_through(const Value& input, NewNode contents) {
  const Node& node = draft(*model_.graph, model_.opsets, std::move(contents), nullptr);
  while (input.first_use) redirect(*input.first_use, *node.output());
  start_reading(node);
  prepend(*model_.graph, {&node});
}

void Editor::erase(const Node& node) {
  std::vector<const Value*> released;
  stop_reading(node, released);
  while (!released.empty()) {
    const Value& value = *released.back();
    released.pop_back();
    const Node* source = value.graph && value.uses == 0 ? value.producer : nullptr;
    // A Split may have very many outputs, and asking about all of them each time would be quadratic.
    constexpr size_t kMostOutputs = 64;
    if (source && source->outputs.size() <= kMostOutputs && !source->is_needed() && !source->is("Constant"))
      stop_reading(*source, released);
  }
}

void Editor::erase_unused_entries(const Graph& graph) {
  // In IR 3 every initializer is listed as an input, and is no part of the interface.
  const bool inputs_may_go = model_.ir_version < 4 && graph.role == Graph::Role::kMain;
  for (const Value* value : graph.initializers) {
    if (value->uses == 0 && !value->keeps_name && (!value->is_input || inputs_may_go)) change(*value).graph = nullptr;
  }
  std::erase_if(change(graph).initializers, [](const Value* value) { return !value->graph; });
  const auto is_gone = [&](const Declaration* entry) { return !entry->value || entry->value->graph != &graph; };
  std::erase_if(change(graph).inputs, is_gone);
  std::erase_if(change(graph).annotations, is_gone);
}

void Editor::erase_annotations_of_the_dead(const Graph& graph) {
  std::erase_if(change(graph).annotations,
                [](const Declaration* entry) { return entry->value && !entry->value->graph; });
}

void Editor::keep_functions(const std::function<bool(const Function&)>& is_needed) {
  for (auto* list : {&model_.functions, &model_.callers_first})
    std::erase_if(*list, [&](const Function* function) { return !is_needed(*function); });
}

std::vector<const Node*> Editor::move_contents(const Graph& body, const Graph& graph, const Opsets& opsets) {
  std::vector<const Value*> results;
  stop_reading_outputs(body, results);
  for_each_value(body, [&](const Value& value) {
    change(value).graph = &graph;
    change(value).is_output = false;
    change(value).moved = true;
    if (value.declaration) change(graph).annotations.push_back(value.declaration);
  });
  std::vector<const Node*> nodes;
  for (const Value* value : std::exchange(change(body).initializers, {})) {
    const std::string_view name = value->initializer->is_sparse() ? "sparse_value" : "value";
    nodes.push_back(
        &new_constant_node(*value, Attribute::of_tensor(name, std::move(change(*value).initializer)), opsets));
  }
  for (const Node* node : take_nodes(body)) {
    change(*node).graph = &graph;
    change(*node).moved = true;
    nodes.push_back(node);
  }
  return nodes;
}

void Editor::leave_producer(const Value& value) {
  const Node* producer = std::exchange(change(value).producer, nullptr);
  if (!producer) return;
  change(*producer).outputs[value.place] = new_output(*producer, value.place);
}

const Node& Editor::new_constant_node(const Value& value, Attribute contents, const Opsets& opsets) {
  Node& node = change(draft(*value.graph, opsets, {"Constant", {}, {std::move(contents)}, 0}, nullptr));
  node.outputs.push_back(&value);
  node.rule = find_rule_(node, opsets);
  change(value).producer = &node;
  change(value).place = 0;
  return node;
}

const Node& Editor::give_constant_node(const Value& value, TensorPtr tensor, const Opsets& opsets) {
  leave_producer(value);
  return new_constant_node(value, Attribute::of_tensor("value", std::move(tensor)), opsets);
}

void Editor::make_initializer(const Value& value, TensorPtr tensor) {
  Graph& graph = change(*value.graph);
  if (value.producer) change(*std::exchange(change(value).producer, nullptr)).graph = nullptr;
  if (!value.initializer) graph.initializers.push_back(&value);
  change(value).initializer = std::move(tensor);
  if (std::exchange(change(value).is_input, false)) change(value).declaration = nullptr;
}

void Editor::copy_initializer_into(const Graph& body, const Value& outer, const std::vector<const Use*>& reads) {
  Value& own = model_.new_value(body, outer.name);
  own.moved = true;
  make_initializer(own, outer.initializer);
  for (const Use* read : reads) {
    unlink(change(*read), outer);
    link(change(*read), own);
    change(*read->node).inputs[read->input()] = &own;
  }
}

void Editor::set_inputs(std::vector<const Declaration*> inputs) {
  Graph& graph = change(*model_.graph);
  for (const Declaration* input : inputs) {
    const Value& value = *input->value;
    if (value.is_input) continue;
    leave_producer(value);
    if (std::exchange(change(value).initializer, nullptr)) std::erase(graph.initializers, &value);
    std::erase(graph.annotations, std::exchange(change(value).declaration, input));
  }
  for (const Declaration* old : graph.inputs) change(*old->value).is_input = false;
  for (const Declaration* input : inputs) change(*input->value).is_input = true;
  for (const Declaration* old : std::exchange(graph.inputs, std::move(inputs))) {
    if (!old->value->is_input && !old->value->initializer) change(*old->value).graph = nullptr;
  }
}

void Editor::set_outputs(std::vector<const Declaration*> outputs) {
  Graph& graph = change(*model_.graph);
  const std::vector<const Declaration*> old_outputs = graph.outputs;
  std::vector<const Value*> released;
  stop_reading_outputs(graph, released);
  for (const Value* value : released) change(*value).is_output = false;
  for (const Declaration* output : outputs) {
    Value& value = change(*output->value);
    start_reading(*output);
    value.is_output = true;
    if (!value.is_input) std::erase(graph.annotations, std::exchange(value.declaration, output));
  }
  for (const Declaration* old : old_outputs) {
    if (!old->use && old->value->declaration == old) graph.annotations.push_back(old);
  }
  graph.outputs = std::move(outputs);
}

void Editor::list_initializer_as_input(const Value& value, DeclaredType type) {
  change(value).is_input = true;
  change(*value.graph).inputs.push_back(&new_declaration(value, std::move(type)));
}

const Declaration& Editor::new_declaration(const Value& value, DeclaredType type, std::string_view source) {
  const bool can_be_written = type.kind != TypeKind::kOther;
  return model_.new_declaration() = {&value, std::move(type), source, can_be_written, nullptr};
}

void Editor::retype(const Declaration& declaration, DeclaredType type) {
  if (type == declaration.type) return;
  change(declaration).type = std::move(type);
  change(declaration).retyped = true;
}

void Editor::annotate(const Value& value, DeclaredType type, bool provisional) {
  const Declaration& annotation = new_declaration(value, std::move(type));
  change(*value.graph).annotations.push_back(&annotation);
  if (!provisional) change(value).declaration = &annotation;
}

void Editor::erase_provisional_annotations(const Graph& graph) {
  std::erase_if(change(graph).annotations, [](const Declaration* annotation) {
    return annotation->value && annotation->source.empty() && annotation->value->declaration != annotation;
  });
}

void Editor::set_opset(int64_t opset) {
  model_.has_new_versions = true;
  model_.overridden_opset = 0;
  model_.for_each_root([&](const Graph& root, const Opsets& opsets) {
    const int64_t old = default_opset(opsets);
    for_each_node(root, [&](const Node& node) {
      if (node.domain.empty() && !node.callee && old != opset)
        change(node).former_opset = int32_t(std::clamp<int64_t>(old, 1, INT32_MAX));
    });
    if (opsets.contains("")) change(opsets)[""] = opset;
  });
  if (!model_.opsets.contains("") || model_.added_opsets.contains("")) import_opset("", opset);
}

void Editor::set_ir_version(int64_t ir_version) {
  if (model_.ir_version < 4 && ir_version >= 4) {
    // From now on, an initializer among the inputs would be only a default.
    std::erase_if(change(*model_.graph).inputs, [&](const Declaration* input) {
      if (input->value->initializer) make_initializer(*input->value, input->value->initializer);
      return !input->value->is_input;
    });
  }
  model_.has_new_versions |= ir_version != model_.ir_version;
  model_.ir_version = ir_version;
}

void Editor::erase_unused_imports() {
  std::set<std::string_view> used{""};
  for_each_node(model_, [&](const Node& node) { used.insert(node.domain); });
  for (const Function* function : model_.functions) {
    for (const Node* node : function->nodes_in_defaults) used.insert(node->domain);
  }
  const auto is_unused = [&](const auto& entry) { return !used.contains(entry.first); };
  std::erase_if(model_.added_opsets, is_unused);
  model_.has_new_versions |= std::erase_if(model_.opsets, is_unused) > 0;
}

void Editor::end_former_opset(const Node& node, const Opsets& opsets) {
  change(node).former_opset = 0;
  change(node).rule = find_rule_(node, opsets);
}

void Editor::import_opset(std::string_view domain, int64_t version) {
  model_.opsets[domain] = model_.added_opsets[domain] = version;
}

void Editor::set_attribute(const Node& node, Attribute attribute) {
  change(node).attributes = with(node.attributes, std::move(attribute));
}

}  // namespace ofn
