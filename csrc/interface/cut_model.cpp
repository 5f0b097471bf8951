#include <unordered_map>

#include "interface/interface.h"
#include "passes/dead_code.h"

namespace ofn {
namespace {

std::vector<const Value*> find_values(const Graph& graph, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, const Value*> by_name;
  std::vector<std::string_view> all;
  for_each_value(graph, [&](const Value& value) {
    by_name[value.name] = &value;
    all.push_back(value.name);
  });
  std::vector<const Value*> values;
  for (const std::string& name : names) {
    if (!by_name.contains(name)) throw unknown_name("tensor", name, std::move(all));
    if (std::ranges::count(values, by_name[name]) > 0) throw Error("option", text("'", name, "' is named twice"));
    values.push_back(by_name[name]);
  }
  return values;
}

// The declarations that `values` have among `existing`, or new ones with their derived types.
std::vector<const Declaration*> entries_for(Editor& editor, const Analysis& analysis,
                                            const std::vector<const Value*>& values,
                                            const std::vector<const Declaration*>& existing) {
  const auto entry_for = [&](const Value& value) {
    const auto found = std::ranges::find(existing, &value, &Declaration::value);
    if (found != existing.end()) return *found;
    const Facts& facts = analysis.facts(value);
    const bool use_annotation = value.declaration && ((facts.doubts & kPastUnknownOperator) || !facts.type.shape);
    DeclaredType type = use_annotation ? value.declaration->type : declare(facts.type);
    if (type.kind == TypeKind::kUnknown)
      throw Error("option", text("the model cannot be cut at '", value.name, "', whose type is unknown"));
    return &editor.new_declaration(value, std::move(type), value.declaration ? value.declaration->source : "");
  };
  std::vector<const Declaration*> entries;
  for (const Value* value : values) entries.push_back(entry_for(*value));
  return entries;
}

}  // namespace

void cut_model(Editor& editor, const Analysis& analysis, const InterfaceOptions& options) {
  const Graph& graph = *editor.model().graph;
  const auto inputs = find_values(graph, options.inputs), outputs = find_values(graph, options.outputs);
  if (!outputs.empty()) editor.set_outputs(entries_for(editor, analysis, outputs, graph.outputs));
  std::vector<const Declaration*> entries = entries_for(editor, analysis, inputs, graph.inputs);
  const auto is_named = [&](const Declaration* input) { return std::ranges::count(inputs, input->value) > 0; };
  std::ranges::remove_copy_if(graph.inputs, std::back_inserter(entries), is_named);
  editor.set_inputs(std::move(entries));

  drop_dead_code(editor);
  entries = graph.inputs;
  std::erase_if(entries, [&](const Declaration* input) { return input->value->uses == 0 && !is_named(input); });
  editor.set_inputs(std::move(entries));
  drop_dead_code(editor);
}

}  // namespace ofn
