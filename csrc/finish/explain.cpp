#include "finish/explain.h"

#include <set>

namespace ofn {
namespace {

constexpr size_t kMostTraced = 64;
using Causes = std::set<std::pair<std::string_view, std::string_view>>;

// Whether the expressions hold a dimension. An element of a tensor says nothing of where it came from.
bool blame_symbols(const Shape& dims, Causes& causes) {
  constexpr std::string_view kCauses[] = {"named_dimension", "unnamed_dimension", "computed_dimension"};
  std::vector<const Expr*> symbols;
  for (const Dim dim : dims) collect_symbols(dim, symbols);
  if (symbols.empty() || std::ranges::any_of(symbols, [](const Expr* symbol) {
        return symbol->source.kind == SymbolSource::Kind::kElement;
      }))
    return false;
  for (const Expr* symbol : symbols) causes.emplace(kCauses[size_t(symbol->source.kind)], symbol->source.label);
  return true;
}

void blame_shape(const Analysis& analysis, const Node& shape, Causes& causes) {
  const Value* input = shape.input(0);
  if (!input || !analysis.facts(*input).type.shape) {
    const bool is_input = input && input->is_input && input->graph->role == Graph::Role::kMain;
    causes.emplace(is_input ? "unnamed_dimension" : "unknown_rank", is_input ? input->name : "");
  } else if (!blame_symbols(analysis.facts(*shape.output()).elements.value_or(Shape{}), causes) &&
             !blame_symbols(*analysis.facts(*input).type.shape, causes)) {
    causes.emplace("computed_dimension", input->producer ? input->producer->op_type : "Loop");
  }
}

void blame_condition(const Analysis& analysis, const Node& node, Causes& causes) {
  std::vector<const Value*> traced{node.input(0)};
  for (size_t next = 0; next < traced.size(); ++next) {
    const Value* value = traced[next];
    if (!value || analysis.facts(*value).constant ||
        (analysis.facts(*value).elements && blame_symbols(*analysis.facts(*value).elements, causes)))
      continue;
    const Node* producer = value->producer;
    const bool is_small = static_count(analysis.facts(*value).type).value_or(INT64_MAX) <= 8;
    if (producer && (producer->is("Shape") || producer->is("Size"))) {
      blame_shape(analysis, *producer, causes);
    } else if (value->is_input && value->graph->role == Graph::Role::kMain && (is_small || next == 0)) {
      causes.emplace(value->initializer ? "overridable" : "input_value", value->initializer ? "" : value->name);
    } else if (producer && producer->rule && !producer->has_subgraphs && !producer->rule->has(kRandom) &&
               traced.size() + producer->inputs.size() <= kMostTraced) {
      for (const Value* input : producer->inputs) {
        if (std::ranges::count(traced, input) == 0) traced.push_back(input);
      }
    } else {
      causes = {{"data", ""}};
      return;
    }
  }
}

// For a node that reads only constants and defaults.
void blame_constant_node(const Analysis& analysis, const Node& node, Causes& causes) {
  const auto any_input = [&](auto test) {
    return std::ranges::any_of(node.inputs, [&](const Value* input) { return input && test(*input); });
  };
  if (node.rule && node.rule->has(kRandom)) {
    causes.emplace("random", "");
  } else if (node.rule && node.rule->has(kQuantizes)) {
    causes.emplace("quantized", "");
  } else if (!node.rule && !node.callee) {
    causes.emplace("unknown_operator", node.domain);
  } else if (any_input([&](const Value& input) { return !analysis.facts(input).is_known() && input.is_input; })) {
    causes.emplace("overridable", "");
  } else if (any_input([&](const Value& input) { return !analysis.facts(input).is_known(); })) {
    causes.emplace("not_loaded", "");
  } else if (!node.has_subgraphs) {
    causes.emplace("no_evaluator", "");
  }
}

Causes blame_obstacle(const Obstacle& obstacle) {
  using enum Obstacle::Kind;
  const bool would_fail = obstacle.kind == kBadValues || obstacle.kind == kBadShapes || obstacle.kind == kZeroDivisor;
  return {{would_fail ? "would_fail" : obstacle.kind == kPastLimit ? "past_limit" : "not_proved", obstacle.why}};
}

Causes blame_storage(Storage::Refusal refusal) {
  if (refusal == Storage::Refusal::kTooLarge) return {{"too_large", ""}};
  if (refusal == Storage::Refusal::kTooMuchWork) return {{"past_limit", "it needs more work than the limit allows"}};
  return {{"not_proved", "a file cannot hold its result as a tensor of its own"}};
}

Causes causes_of(const Node& node, const Session& session, bool in_function) {
  const Analysis& analysis = session.analysis;
  const bool reads_shape = node.is("Shape") || node.is("Size"), is_if = node.is("If");
  const bool constant_inputs = std::ranges::all_of(node.inputs, [&](const Value* input) {
    return !input || analysis.facts(*input).is_known() || input->initializer;
  });
  const Obstacle& obstacle = analysis.obstacle(node);
  const bool needs_a_reason = reads_shape || is_if || constant_inputs || obstacle.forbids_edits();
  if (node.op_type == "Constant" || !node.output() || !needs_a_reason) return {};

  if (obstacle) return blame_obstacle(obstacle);
  if (const auto refusal = session.storage.refusal(node); refusal != Storage::Refusal::kNone)
    return blame_storage(refusal);
  const Facts& result = analysis.facts(is_if && node.input(0) ? *node.input(0) : *node.output());
  if (result.is_known()) {
    const Pass pass = is_if ? Pass::kFoldIf : folding_pass(result);
    if (session.selects(pass)) return {{"protected", ""}};
    return {{"pass_skipped", kPassNames[size_t(pass)]}};
  }
  if (in_function && (reads_shape || is_if || !node.rule)) return {{"in_function", ""}};
  Causes causes;
  if (reads_shape) {
    blame_shape(analysis, node, causes);
  } else if (is_if) {
    blame_condition(analysis, node, causes);
  } else {
    blame_constant_node(analysis, node, causes);
  }
  return causes;
}

}  // namespace

std::vector<Explanation> explain(const Session& session) {
  std::vector<Explanation> explanations;
  session.model.for_each_root([&](const Graph& root, const Opsets&) {
    for_each_graph(root, [&](const Graph& graph) {
      if (!session.analysis.was_walked(graph)) return;
      for (const Node* node : graph.nodes) {
        for (const auto& [cause, subject] : causes_of(*node, session, root.role == Graph::Role::kFunction)) {
          explanations.push_back({cause, subject, node->op_type, node->label()});
        }
      }
    });
  });
  return explanations;
}

}  // namespace ofn
