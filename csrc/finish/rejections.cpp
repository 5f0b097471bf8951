#include "finish/rejections.h"

namespace ofn {

std::vector<Rejection> find_rejections(const Session& session, const Profile& profile) {
  using enum Objection::Clause;
  std::vector<Rejection> found, views;
  const Graph& graph = *session.model.graph;
  for (const auto& [kind, side] : {std::pair("input", &graph.inputs), std::pair("output", &graph.outputs)}) {
    for (const Declaration* entry : *side) {
      if (profile.max_rank && has_more_axes(session.analysis.facts(*entry->value).type, *profile.max_rank))
        found.push_back({{kRank}, kind, std::string(entry->value->name), "the model's interface stays as it is"});
    }
  }
  for_each_node(session.model, [&](const Node& node) {
    const auto objection = profile.objection_to(session.analysis, node);
    if (!objection) return;
    const char* why = session.not_lowered.at(node);
    // A view has too many axes only for the sake of another node, which the user should hear of first.
    const bool is_view = objection->clause == kRank && node.rule && node.rule->has(kView);
    (is_view ? views : found).push_back({*objection, node.op_type, node.label(), why ? why : ""});
  });
  found.insert(found.end(), views.begin(), views.end());
  return found;
}

}  // namespace ofn
