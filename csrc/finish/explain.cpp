#include "finish/explain.h"

#include "rewrite/driver.h"
#include "target/kernels.h"

namespace ofn {
namespace {

// A cause only refers to its subject.
std::string_view in_digits(int64_t opset) {
  static const auto kNumbers = [] {
    std::array<std::string, kNewestOpset + 1> all;
    for (size_t number = 0; number < all.size(); ++number) all[number] = text(number);
    return all;
  }();
  return kNumbers.at(opset);
}

// For a node that reads only constants and defaults.
Causes blame_constant_node(const Analysis& analysis, const Node& node) {
  const auto any_input = [&](auto test) {
    return std::ranges::any_of(node.inputs, [&](const Value* input) { return input && test(*input); });
  };
  if (node.rule && node.rule->has(kRandom)) return {{"random", ""}};
  if (node.rule && node.rule->has(kQuantizes)) return {{"quantized", ""}};
  if (!node.rule && !node.callee && !node.definition) return {{"unknown_operator", node.domain}};
  if (any_input([&](const Value& input) { return !analysis.facts(input).is_known() && input.is_input; }))
    return {{"overridable", ""}};
  if (any_input([&](const Value& input) { return !analysis.facts(input).is_known(); })) return {{"not_loaded", ""}};
  return node.has_subgraphs ? Causes{} : Causes{{"no_evaluator", ""}};
}

Causes blame_obstacle(const Obstacle& obstacle) {
  if (obstacle.is_failure()) return {{"would_fail", obstacle.why}};
  return {{obstacle.kind == Obstacle::Kind::kPastLimit ? "past_limit" : "not_proved", obstacle.why}};
}

Causes blame_storage(Storage::Refusal refusal) {
  if (refusal == Storage::Refusal::kTooLarge) return {{"too_large", ""}};
  if (refusal == Storage::Refusal::kTooMuchWork) return {{"past_limit", "it needs more work than the limit allows"}};
  return {{"not_proved", "a file cannot hold its result as a tensor of its own"}};
}

class Explainer {
 public:
  explicit Explainer(const Session& session) : session_(session), analysis_(session.analysis) {}

  Causes causes_of(const Node& node, bool in_function) {
    const int64_t own_opset = default_opset(session_.model.opsets);
    if (session_.model.has_new_versions && lacks_kernel(node, own_opset)) return {{"no_kernel", in_digits(own_opset)}};
    Causes causes = why_not_folded(node, in_function);
    if (const int64_t opset = session_.needed_opset.at(node); opset && causes.empty())
      causes = {{"needs_opset", in_digits(opset)}};
    if (session_.accepts(node)) return causes;
    if (causes.empty() && in_function) return {{"in_function", ""}};
    if (causes.empty()) causes = what_a_lowering_needs(node);
    if (!causes.empty()) return causes;
    const char* why = session_.not_lowered.at(node);
    return {{"not_lowered", why ? why : "no exact replacement is known"}};
  }

 private:
  bool lacks_kernel(const Node& node, int64_t opset) const {
    if (!node.is("SequenceMap")) return node.domain.empty() && has_lost_its_kernel(node.op_type, opset);
    bool is_broken = false;
    node.for_each_subgraph([&](const Graph& body) { is_broken |= may_not_load(analysis_, body); });
    return is_broken;
  }

  const Blame& blame() { return blame_ ? *blame_ : blame_.emplace(analysis_); }

  Causes why_not_folded(const Node& node, bool in_function) {
    const bool reads_shape = node.is("Shape") || node.is("Size"), is_if = node.is("If");
    const bool constant_inputs = std::ranges::all_of(node.inputs, [&](const Value* input) {
      return !input || analysis_.facts(*input).is_known() || input->initializer;
    });
    const Obstacle& obstacle = analysis_.obstacle(node);
    const bool needs_a_reason = reads_shape || is_if || constant_inputs || obstacle.forbids_edits();
    if (node.op_type == "Constant" || !node.output() || !needs_a_reason) return {};

    if (obstacle) return blame_obstacle(obstacle);
    if (session_.profile.precision && casts_a_shared_weight(analysis_, node)) return {};
    if (const auto refusal = session_.storage.refusal(node); refusal != Storage::Refusal::kNone)
      return blame_storage(refusal);
    const Facts& result = analysis_.facts(is_if && node.input(0) ? *node.input(0) : *node.output());
    if (result.is_known()) {
      const Pass pass = is_if ? Pass::kFoldIf : folding_pass(result);
      if (session_.selects(pass)) return {{"protected", ""}};
      return {{"pass_skipped", kPassNames[size_t(pass)]}};
    }
    if (in_function && (reads_shape || is_if || !node.rule)) return {{"in_function", ""}};
    if (reads_shape) return blame().of_sizes_read(*node.output());
    return is_if ? blame().of_values({node.input(0)}) : blame_constant_node(analysis_, node);
  }

  // The pins under which the node would be lowered, or would fold.
  Causes what_a_lowering_needs(const Node& node) {
    if (node.is("Loop")) return blame().of_values({node.input(0), node.input(1)});
    if (node.is("Scan") && !node.inputs.empty() && node.inputs.back()) return blame().of_shape(*node.inputs.back());
    const bool needs_indices = node.is("Gather") || node.is("ScatterND");
    const Causes causes = blame().of_values({needs_indices ? node.input(1) : node.output()});
    return needs_indices || can_be_pinned(causes) ? causes : Causes{};
  }

  const Session& session_;
  const Analysis& analysis_;
  std::optional<Blame> blame_;
};

}  // namespace

std::vector<Explanation> explain(const Session& session) {
  Explainer explainer(session);
  std::vector<Explanation> explanations;
  std::map<Causes, size_t> places;
  session.model.for_each_root([&](const Graph& root, const Opsets&) {
    for_each_graph(root, [&](const Graph& graph) {
      if (!session.analysis.was_walked(graph)) return;
      for (const Node* node : graph.nodes) {
        Causes causes = explainer.causes_of(*node, root.role == Graph::Role::kFunction);
        if (causes.empty()) continue;
        const auto [place, is_new] = places.emplace(causes, explanations.size());
        if (is_new) explanations.push_back({std::move(causes), {}});
        explanations[place->second].nodes.push_back(node);
      }
    });
  });
  return explanations;
}

}  // namespace ofn
