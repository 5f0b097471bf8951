// Other names and types for the inputs and outputs.
#include "interface/interface.h"

namespace ofn {
namespace {

const Declaration& find_port(const std::vector<const Declaration*>& ports, std::string_view what,
                             std::string_view name) {
  std::vector<std::string_view> names;
  for (const Declaration* port : ports) {
    if (port->value->name == name) return *port;
    names.push_back(port->value->name);
  }
  throw unknown_name(what, name, std::move(names));
}

ElemType type_named(std::string_view name) {
  for (auto type = ElemType::kFloat; is_known(type); type = ElemType(int(type) + 1)) {
    if (info(type).name == name) return type;
  }
  throw Error("option", text("there is no type '", name, "'"));
}

NewNode cast(const Value& value, ElemType to) { return {"Cast", {&value}, {Attribute::of_int("to", int64_t(to))}}; }

// Answers whether it is another type.
bool check_can_retype(const Session& session, const Value& value, ElemType from, ElemType to) {
  const auto refuse = [&](std::string_view why) { return Error("option", text(value.name, ": ", why)); };
  if (from == to) return false;
  if (!is_arithmetic(from)) throw refuse("only a tensor of numbers can change its type");
  if (value.keeps_name || (value.is_input && (value.is_output || value.initializer)))
    throw refuse("it cannot change its type, since it has a second role in the model");
  const int64_t opset = default_opset(session.model.opsets);
  if (opset < (to == ElemType::kBfloat16 ? 13 : kOldestOpset)) throw refuse(text("opset ", opset, " cannot cast it"));
  return true;
}

void declare_type(Session& session, const Value& value, ElemType to) {
  const Graph& graph = *session.model.graph;
  for (const auto* list : {&graph.inputs, &graph.outputs, &graph.annotations}) {
    for (const Declaration* entry : *list) {
      if (entry->value != &value) continue;
      DeclaredType type = entry->type;
      type.kind = TypeKind::kTensor;
      type.elem = to;
      session.editor.retype(*entry, std::move(type));
    }
  }
}

}  // namespace

void retype_ports(Session& session, const InterfaceOptions& options) {
  for (const auto& [name, type] : options.input_types) {
    const Declaration& input = find_input(session.model, options, name);
    if (!check_can_retype(session, *input.value, input.type.elem, type_named(type))) continue;
    session.editor.pass_input_through(*input.value, cast(*input.value, input.type.elem));
    declare_type(session, *input.value, type_named(type));
  }
  for (const auto& [name, type] : options.output_types) {
    const Declaration& output = find_port(session.model.graph->outputs, "output", name);
    const bool is_untyped = output.type.kind == TypeKind::kUnknown;
    const ElemType old = is_untyped ? session.analysis.facts(*output.value).type.elem : output.type.elem;
    if (!check_can_retype(session, *output.value, old, type_named(type))) continue;
    session.editor.pass_output_through(*output.value, cast(*output.value, type_named(type)));
    declare_type(session, *output.value, type_named(type));
  }
}

void rename_ports(Editor& editor, const InterfaceOptions& options) {
  const Graph& graph = *editor.model().graph;
  std::vector<const Declaration*> ports = graph.inputs;
  std::erase_if(ports,
                [&](const Declaration* input) { return editor.model().ir_version < 4 && input->value->initializer; });
  ports.insert(ports.end(), graph.outputs.begin(), graph.outputs.end());
  std::map<std::string_view, const Value*> by_new_name;
  for (const auto& [old, now] : options.rename) {
    const Value* value = find_port(ports, "input or output", old).value;
    if (value->keeps_name)
      throw Error("option", text(old, ": something that we do not edit refers to it by that name"));
    if (!by_new_name.emplace(now, value).second) throw Error("option", text("two tensors would be named '", now, "'"));
  }
  for (const auto& [now, value] : by_new_name) editor.rename(*value, now);
  for_each_value(graph, [&](const Value& value) {
    const auto owner = by_new_name.find(value.name);
    if (owner == by_new_name.end() || owner->second == &value) return;
    if (value.keeps_name || std::ranges::count(ports, &value, &Declaration::value) > 0)
      throw Error("option", text("two tensors would be named '", value.name, "'"));
    editor.rename(value, {});
  });
}

}  // namespace ofn
