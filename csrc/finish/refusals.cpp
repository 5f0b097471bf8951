#include "finish/refusals.h"

namespace ofn {
namespace {

bool has_dynamic_shape(const Analysis& analysis, const Value* value) {
  if (!value) return false;
  const Type& type = analysis.facts(*value).type;
  return !type.shape || !static_shape(*type.shape);
}

void refuse_versions(const Model& model, const Converter& converter, std::string_view why,
                     std::vector<Refusal>& found) {
  const int64_t opset = default_opset(model.opsets);
  if (const auto& range = converter.opsets;
      range && opset && (opset < range->limit.first || opset > range->limit.second))
    found.push_back({range->clause.get(), "model", text("opset ", opset), why});
  if (converter.ir_version && model.ir_version > converter.ir_version->limit)
    found.push_back({converter.ir_version->clause.get(), "model", text("IR version ", model.ir_version), why});
}

void refuse_interface(const Analysis& analysis, const Converter& converter, std::vector<Refusal>& found) {
  const Graph& graph = *analysis.model.graph;
  for (const auto& [kind, side] : {std::pair("input", &graph.inputs), std::pair("output", &graph.outputs)}) {
    for (const Declaration* entry : *side) {
      const Value& value = *entry->value;
      if (value.initializer) continue;
      if (converter.max_rank && has_more_axes(analysis.facts(value).type, converter.max_rank->most_axes))
        found.push_back({converter.max_rank.get(), kind, std::string(value.name), "the interface stays as it is"});
      if (converter.static_shapes && side == &graph.inputs && has_dynamic_shape(analysis, &value))
        found.push_back({converter.static_shapes.get(), kind, std::string(value.name), {}, nullptr, true});
    }
  }
}

// Converters work such a node out for themselves.
bool gives_only_constants(const Analysis& analysis, const Node& node) {
  return node.output() && !node.has_subgraphs && std::ranges::all_of(node.outputs, [&](const Value* output) {
           return !output || analysis.facts(*output).constant;
         });
}

}  // namespace

std::vector<Refusal> find_refusals(const Session& session, const Converter& converter,
                                   std::string_view why_versions_stay) {
  const Analysis& analysis = session.analysis;
  std::vector<Refusal> found;
  refuse_versions(session.model, converter, why_versions_stay, found);
  refuse_interface(analysis, converter, found);
  const auto is_dynamic = [&](const Value* value) { return has_dynamic_shape(analysis, value); };
  const bool is_pinned = std::ranges::none_of(session.model.graph->inputs, is_dynamic, &Declaration::value);
  for_each_node(session.model, [&](const Node& node) {
    if (gives_only_constants(analysis, node)) return;
    std::vector<const ConverterClause*> broken = converter.clauses_against(analysis, node);
    std::erase_if(broken, [](const ConverterClause* clause) { return !clause->is_sure; });
    for (const Respelling& change : converter.respellings(analysis, node)) broken.push_back(change.clause);
    // The first node whose sizes hang on the data is the one to cut.
    if (converter.static_shapes && is_pinned && node.rule && node.graph == session.model.graph &&
        std::ranges::any_of(node.outputs, is_dynamic) && std::ranges::none_of(node.inputs, is_dynamic))
      broken.push_back(converter.static_shapes.get());
    if (broken.empty()) return;
    const char* why = session.not_lowered.at(node);
    const bool pin_may_help =
        !is_pinned && (std::ranges::any_of(node.inputs, is_dynamic) || std::ranges::any_of(node.outputs, is_dynamic));
    found.push_back({broken[0], node.op_type, node.label(), why ? why : "", &node, pin_may_help});
  });
  return found;
}

}  // namespace ofn
