#include "passes/subgraph_weights.h"

#include <unordered_map>

namespace ofn {
namespace {

constexpr int64_t kBytesBesideData = 32;

struct ReadsInBody {
  const Graph* body;
  std::vector<const Use*> reads;
};

// For each initializer of `graph`, its reads within the bodies of that graph's nodes.
std::unordered_map<const Value*, std::vector<ReadsInBody>> reads_in_bodies(const Graph& graph) {
  std::unordered_map<const Value*, std::vector<ReadsInBody>> found;
  const auto note_reads = [&](const Graph& body) {
    for_each_node(body, [&](const Node& reader) {
      for (size_t index = 0; index < reader.inputs.size(); ++index) {
        const Value* input = reader.inputs[index];
        if (!input || input->graph != &graph || !input->initializer) continue;
        std::vector<ReadsInBody>& bodies = found[input];
        if (bodies.empty() || bodies.back().body != &body) bodies.push_back({&body, {}});
        bodies.back().reads.push_back(&reader.uses[index]);
      }
    });
  };
  for (const Node* node : graph.nodes) node->for_each_subgraph(note_reads);
  return found;
}

int64_t move_weights_down(Session& session, const Graph& graph) {
  const auto found = reads_in_bodies(graph);
  if (found.empty()) return 0;
  int64_t moved = 0;
  for (const Value* weight : graph.initializers) {
    const auto entry = found.find(weight);
    if (entry == found.end() || weight->is_input || weight->keeps_name || weight->initializer->is_sparse()) continue;
    int64_t reads = 0;
    for (const ReadsInBody& one : entry->second) reads += std::ssize(one.reads);
    const int64_t size = stored_size(*weight->initializer) + std::ssize(weight->name) + kBytesBesideData;
    const int64_t growth = capped_multiply(std::ssize(entry->second) - 1, size);
    if (reads < weight->uses || !session.storage.growth.covers(growth)) continue;
    session.storage.growth.spend(growth);
    for (const ReadsInBody& one : entry->second) session.editor.copy_initializer_into(*one.body, *weight, one.reads);
    ++moved;
  }
  if (moved > 0) session.editor.erase_unused_entries(graph);
  return moved;
}

}  // namespace

int64_t move_weights_into_subgraphs(Session& session) {
  // Before IR 4, a subgraph would have to list them as inputs.
  if (!session.selects(Pass::kSimplify) || session.model.ir_version < 4) return 0;
  int64_t moved = 0;
  for_each_graph(*session.model.graph, [&](const Graph& graph) { moved += move_weights_down(session, graph); });
  return moved;
}

}  // namespace ofn
