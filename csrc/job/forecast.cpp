#include "job/forecast.h"

#include "job/pipeline.h"

namespace ofn {
namespace {

std::string sizes_in_words(const Type& type) {
  std::string sizes;
  for (const Dim dim : type.shape.value_or(Shape{}))
    sizes += text(sizes.empty() ? "" : ",", dim.is_constant() ? std::to_string(dim.value()) : "?");
  return type.shape ? text("[", sizes, "]") : "unknown";
}

int64_t bytes_of(const Analysis& analysis, const Value& value) {
  const bool is_weight = value.initializer || (value.producer && value.producer->is("Constant"));
  return is_weight ? 0 : known_bytes(analysis.facts(value).type);
}

int64_t peak_in(const Analysis& analysis, const Graph& graph) {
  if (!analysis.was_walked(graph)) return 0;
  std::unordered_map<const Value*, int64_t> reads;
  int64_t held = 0;
  for (const Declaration* input : graph.inputs) held = capped_add(held, bytes_of(analysis, *input->value));
  int64_t peak = held;
  for (const Node* node : graph.nodes) {
    for (const Value* output : node->outputs) held = capped_add(held, output ? bytes_of(analysis, *output) : 0);
    peak = std::max(peak, held);
    node->for_each_subgraph(
        [&](const Graph& body) { peak = std::max(peak, capped_add(held, peak_in(analysis, body))); });
    if (peak == INT64_MAX) break;
    for (const Value* input : node->inputs) {
      const bool is_last_read = input && input->graph == &graph && input->producer && ++reads[input] == input->uses;
      if (is_last_read) held -= bytes_of(analysis, *input);
    }
  }
  return peak;
}

}  // namespace

int64_t known_bytes(const Type& type) {
  if (!type.shape) return 0;
  int64_t bytes = width(type.elem);
  for (const Dim dim : *type.shape) bytes = capped_multiply(bytes, dim.is_constant() ? dim.value() : 0);
  return bytes;
}

std::optional<std::string> certain_failure(const Analysis& analysis) {
  constexpr size_t kMostShown = 8;
  for (const Node* node : analysis.model.graph->nodes) {
    const Obstacle& obstacle = analysis.obstacle(*node);
    if (!obstacle.is_failure()) continue;
    // Runtimes let much pass on an empty tensor that the specification forbids.
    const auto is_empty = [&](const Value* input) { return input && is_surely_empty(analysis.facts(*input).type); };
    if (std::ranges::any_of(node->inputs, is_empty)) continue;
    std::string sizes;
    for (const Value* input : std::span(node->inputs).first(std::min(node->inputs.size(), kMostShown))) {
      if (input) sizes += text(sizes.empty() ? "" : ", ", sizes_in_words(analysis.facts(*input).type));
    }
    return text(node->op_type, " '", node->label(), "' must fail, since ", obstacle.why, ". Its inputs are ", sizes);
  }
  return std::nullopt;
}

int64_t peak_bytes(const Analysis& analysis) { return peak_in(analysis, *analysis.model.graph); }

std::unique_ptr<Attempt> analyse_with_shapes(Task& task, const std::map<std::string, Ints>& shapes,
                                             Analysis::Trust trust) {
  auto attempt = std::make_unique<Attempt>(task, Passes(), 0);
  Session& session = attempt->session();
  for (const auto& [input, type] : change_interface(session, task.options.interface).resized)
    session.editor.retype(*input, type);
  for (const Declaration* input : session.model.graph->inputs) {
    const auto given = shapes.find(std::string(input->value->name));
    if (given == shapes.end()) continue;
    DeclaredType type = input->type;
    type.shape.emplace();
    for (const int64_t size : given->second) type.shape->push_back({size, {}, {}});
    session.editor.retype(*input, std::move(type));
  }
  session.analysis.trust = trust;
  session.analysis.walk_model();
  return attempt;
}

}  // namespace ofn
