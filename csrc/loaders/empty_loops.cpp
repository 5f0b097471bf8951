#include "loaders/empty_loops.h"

#include "analysis/control_flow.h"
#include "loaders/declarations.h"
#include "loaders/hazards.h"

namespace ofn {
namespace {

bool reads_a_scan_output(const Node& node) {
  if (!node.has_subgraphs || !node.is("Loop") || first_scan_output(node) > node.outputs.size()) return false;
  return std::any_of(node.outputs.begin() + first_scan_output(node), node.outputs.end(), is_read);
}

// Whether the declaration has the rank and each fixed size of the type.
bool says_as_much(const DeclaredType& declared, const Type& type) {
  const auto has_it = [](const DeclaredDim& stated, Dim dim) {
    return !dim.is_constant() || stated.value == dim.value();
  };
  return declared.shape && (!type.shape || std::ranges::equal(*declared.shape, *type.shape, has_it));
}

bool is_all_fixed(const DeclaredType& declared) {
  return declared.shape && std::ranges::all_of(*declared.shape, &DeclaredDim::is_fixed);
}

// A loader goes on with the declared sizes, so what follows must not be given the true ones.
bool has_stale_scan_output(const Analysis& analysis, const Node& loop) {
  if (!reads_a_scan_output(loop) || !analysis.may_never_run(loop)) return false;
  const auto& results = loop.subgraph("body")->outputs;
  return std::any_of(results.begin() + 1 + first_scan_output(loop), results.end(), [&](const Declaration* result) {
    return is_stale(result->type, analysis.facts(*result->value).type);
  });
}

bool knows_more_than_it_declares(const Analysis& analysis, const Node& loop) {
  return std::ranges::any_of(steps_that_may_be_missing(analysis, loop), [&](const Declaration* step) {
    return !says_as_much(step->type, analysis.facts(*step->value).type);
  });
}

// The values whose rank and fixed sizes a loader knows just as we do.
class SeenValues {
 public:
  explicit SeenValues(const Analysis& analysis) : analysis_(analysis) {
    for_each_graph(*analysis.model.graph, [&](const Graph& graph) {
      for_each_value(graph, [&](const Value& value) { seen_[value] = is_seen(value); });
    });
  }

  bool contains(const Value& value) const { return seen_.at(value); }

 private:
  bool is_seen(const Value& value) const {
    const Facts& facts = analysis_.facts(value);
    if (!facts.type.shape || (facts.doubts & kLoaderKnowsMore)) return false;
    if (value.initializer || (value.declaration && says_as_much(value.declaration->type, facts.type))) return true;
    const Node* node = value.producer;
    if (!node || !is_always_inferred(*node) || analysis_.obstacle(*node) || analysis_.used_demands(*node)) return false;
    bool all_static = true;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      const Value* input = node->inputs[index];
      if (!input) continue;
      if (!contains(*input) || (is_argument(analysis_, *node, index) && !is_shown_argument(analysis_, *node, *input)))
        return false;
      all_static &= static_count(analysis_.facts(*input).type).has_value();
    }
    // Of dynamic sizes, others may make something fixed by arithmetic that a loader does not do.
    return all_static || node->rule->has(kElementwise) ||
           lists("Identity MatMul Gemm Gather Transpose Softmax Squeeze Unsqueeze", node->op_type);
  }

  const Analysis& analysis_;
  SideTable<Value, bool> seen_;
};

}  // namespace

bool has_scan_outputs(const Model& model) {
  bool found = false;
  for_each_node(model, [&](const Node& node) { found |= reads_a_scan_output(node); });
  return found;
}

Origins loops_that_start(const Analysis& analysis) {
  Origins starting, doubtful;  // the copies of one Loop may differ
  for_each_node(analysis.model, [&](const Node& node) {
    if (reads_a_scan_output(node)) (analysis.may_never_run(node) ? doubtful : starting).insert(node.origin);
  });
  for (const size_t origin : doubtful) starting.erase(origin);
  return starting;
}

std::vector<Hazard> unsettled_by_edits(const Analysis& analysis, const Protection& protection,
                                       const Origins& starting) {
  std::vector<Hazard> hazards;
  for_each_node(analysis.model, [&](const Node& node) {
    if (!protection.hides(node) && !starting.contains(node.origin) && knows_more_than_it_declares(analysis, node))
      hazards.push_back({node.origin, Obstacle::Kind::kUnseenShape});
  });
  return hazards;
}

std::vector<Hazard> settle_empty_loops(Editor& editor, const Analysis& analysis, bool is_pinned) {
  const SeenValues seen(analysis);
  const auto settle = [&](const Node& loop, bool in_function) {
    bool settled = true;
    for (const Declaration* step : steps_that_may_be_missing(analysis, loop)) {
      const Declaration& result = *step;
      const Facts& facts = analysis.facts(*result.value);
      // In a function, each call may give the result other sizes.
      const bool nobody_knows_more = is_all_fixed(result.type) || (!in_function && !(facts.doubts & kLoaderKnowsMore));
      if (nobody_knows_more && says_as_much(result.type, facts.type)) continue;
      // Even a stale declaration has a say in the empty shape. Only pins, which make another model, may correct it.
      const bool is_seen = seen.contains(*result.value) && is_known(facts.type.elem) &&
                           (is_pinned || !is_stale(result.type, facts.type));
      if (is_seen) editor.retype(result, merged(result.type, declare(facts.type)));
      settled &= is_seen;
    }
    return settled;
  };

  std::vector<Hazard> hazards;
  std::unordered_set<const Function*> unsettled;
  const auto search = [&](const Graph& root, const Function* function) {
    for_each_node(root, [&](const Node& node) {
      if (!unsettled.contains(node.callee) && settle(node, function)) return;
      using enum Obstacle::Kind;
      hazards.push_back({node.origin, has_stale_scan_output(analysis, node) ? kDisputedShape : kUnseenShape});
      if (function) unsettled.insert(function);
    });
  };
  const Model& model = analysis.model;
  for (auto function = model.callers_first.rbegin(); function != model.callers_first.rend(); ++function)
    search(*(*function)->body, *function);
  search(*model.graph, nullptr);
  return hazards;
}

}  // namespace ofn
