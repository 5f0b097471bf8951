#include <unordered_map>

#include "passes/annotate.h"
#include "passes/dead_code.h"
#include "passes/interface.h"

namespace ofn {
namespace {

std::vector<Value*> find_values(const Graph& graph, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, Value*> by_name;
  std::vector<std::string_view> all;
  for_each_value(graph, [&](Value& value) {
    by_name[value.name] = &value;
    all.push_back(value.name);
  });
  std::vector<Value*> values;
  for (const std::string& name : names) {
    if (!by_name.contains(name)) throw unknown_name("tensor", name, std::move(all));
    if (std::ranges::count(values, by_name[name]) > 0) throw Error("option", text("'", name, "' is named twice"));
    values.push_back(by_name[name]);
  }
  return values;
}

// The declaration that `value` has among `existing`, or a new one with its derived type.
Declaration* interface_entry(Model& model, Value& value, const std::vector<Declaration*>& existing) {
  const auto found = std::ranges::find(existing, &value, &Declaration::value);
  if (found != existing.end()) return *found;
  const bool use_annotation = value.declaration && (value.facts.past_unknown_op || !value.facts.type.shape);
  DeclaredType type = use_annotation ? value.declaration->type : declare(value.facts.type);
  if (type.kind == TypeKind::kUnknown)
    throw Error("option", text("the model cannot be cut at '", value.name, "', whose type is unknown"));
  std::erase(model.graph->annotations, value.declaration);
  const std::string_view source = value.declaration ? value.declaration->source : std::string_view{};
  const bool retyped = type.kind != TypeKind::kOther;
  Declaration& entry = model.new_declaration() = {&value, std::move(type), source, retyped};
  if (!value.is_input) value.declaration = &entry;
  return &entry;
}

void make_input(Model& model, Value& value) {
  if (Node* producer = std::exchange(value.producer, nullptr)) {
    std::ranges::replace(producer->outputs, &value, model.new_output(*model.graph, *producer));
  }
  if (!value.is_input && std::exchange(value.initializer, nullptr)) std::erase(model.graph->initializers, &value);
  value.is_input = true;
}

}  // namespace

void cut_model(Model& model, const InterfaceOptions& options) {
  Graph& graph = *model.graph;
  const std::vector<Value*> inputs = find_values(graph, options.inputs), outputs = find_values(graph, options.outputs);
  if (!outputs.empty()) {
    std::vector<Declaration*> entries;
    for (Value* value : outputs) entries.push_back(interface_entry(model, *value, graph.outputs));
    for (Declaration* old : std::exchange(graph.outputs, entries)) {
      old->value->is_output = false;
      if (old->value->declaration == old && std::ranges::count(entries, old) == 0) graph.annotations.push_back(old);
    }
    for (Value* value : outputs) value->is_output = true;
  }
  std::vector<Declaration*> entries;
  for (Value* value : inputs) {
    entries.push_back(interface_entry(model, *value, graph.inputs));
    make_input(model, *value);
  }
  const size_t named = entries.size();
  for (Declaration* old : graph.inputs) {
    if (std::find(entries.begin(), entries.begin() + named, old) == entries.begin() + named) entries.push_back(old);
  }
  graph.inputs = std::move(entries);

  drop_dead_code(model);
  std::erase_if(graph.inputs, [&](const Declaration* input) {
    return !(input->value->is_input = input->value->uses > 0 || std::ranges::count(inputs, input->value) > 0);
  });
  std::erase_if(graph.annotations, [](const Declaration* annotation) {
    return !annotation->value->producer && !annotation->value->initializer && !annotation->value->is_input;
  });
  drop_dead_code(model);
}

}  // namespace ofn
