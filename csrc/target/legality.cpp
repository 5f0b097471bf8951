#include "target/legality.h"

namespace ofn {
namespace {

const Schema* schema_here(const Analysis& analysis, std::string_view op_type) {
  const Schema* schema = find_schema(op_type, analysis.opset());
  const auto agrees = [&](int64_t opset) { return schema == find_schema(op_type, opset); };
  const Model& model = analysis.model;
  if (analysis.is_in_function() && !agrees(default_opset(model.opsets))) return nullptr;
  return !model.overridden_opset || agrees(model.overridden_opset) ? schema : nullptr;
}

// The specification says so in words, and not in its schemas.
bool must_be_scalar(const Node& node, size_t input) {
  return (node.op_type == "Clip" && input > 0) || node.op_type == "Range";
}

}  // namespace

TypeSet possible_types(const Analysis& analysis, const Value& value, int depth) {
  constexpr int kDeepest = 8, kMostReaders = 8;
  const Type& type = analysis.facts(value).type;
  TypeSet possible = TypeSet::of(type);
  if (is_known(type.elem)) return possible;
  const auto schema_of = [&](const Node* node) {
    return node && node->rule && node->domain.empty() ? find_schema(node->op_type, analysis.opset()) : nullptr;
  };
  int readers = 0;
  value.all_uses([&](const Use& use) {
    if (const Schema* schema = schema_of(use.node))
      possible = possible & schema->types_of(schema->input_letter(use.input()));
    return ++readers < kMostReaders;
  });
  const Schema* schema = schema_of(value.producer);
  if (!schema) return possible;
  const char letter = schema->output_letter(value.place);
  const bool passes_type_on =
      !value.producer->has_subgraphs && value.producer->input(0) && schema->input_letter(0) == letter;
  if (passes_type_on && depth < kDeepest)
    possible = possible & possible_types(analysis, *value.producer->input(0), depth + 1);
  return possible & schema->types_of(letter);
}

bool takes_types_of(const Schema& schema, const Analysis& analysis, const Node& node, bool trusts_the_unknown) {
  std::array<ElemType, 8> bound{};
  const auto allows = [&](char letter, const Value* value) {
    if (!letter || !value) return true;
    const Type& type = analysis.facts(*value).type;
    const ElemType elem = innermost(type).elem;
    if (!is_known(elem))
      return trusts_the_unknown || schema.types_of(letter).contains(possible_types(analysis, *value));
    // The values that a body takes and gives share a letter, but no type.
    const ElemType earlier = std::exchange(bound[letter - 'a'], elem);
    if (is_known(earlier) && earlier != elem && !node.has_subgraphs) return false;
    return schema.types_of(letter).contains(TypeSet::of(type));
  };
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (!allows(schema.input_letter(index), node.inputs[index])) return false;
  }
  return std::ranges::all_of(node.outputs, [&](const Value* output) {
    return !output || allows(schema.output_letter(output->place), output);
  });
}

bool is_legal(const Analysis& analysis, const Node& node, bool trusts_the_unknown) {
  const Schema* schema = schema_here(analysis, node.op_type);
  if (!schema || std::ssize(node.inputs) < schema->least_inputs) return false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Value* input = node.inputs[index];
    if (!schema->input_letter(index)) return false;
    if (!input) continue;
    const auto& shape = analysis.facts(*input).type.shape;
    if (must_be_scalar(node, index) && !(shape ? shape->empty() : trusts_the_unknown)) return false;
  }
  if (!node.outputs.empty() && !schema->output_letter(node.outputs.size() - 1)) return false;
  if (!takes_types_of(*schema, analysis, node, trusts_the_unknown)) return false;
  return std::ranges::all_of(node.attributes,
                             [&](const Attribute& attribute) { return lists(schema->attributes, attribute.name); });
}

bool can_hold_constant(const Analysis& analysis, const Graph& graph, ElemType type) {
  const bool gets_initializers =
      !analysis.is_in_function() && (graph.role == Graph::Role::kMain || analysis.model.ir_version >= 4);
  if (gets_initializers) return true;
  const Schema* schema = schema_here(analysis, "Constant");
  return schema && schema->types_of(schema->output_letter(0)).contains(TypeSet::of(Type::tensor(type)));
}

}  // namespace ofn
