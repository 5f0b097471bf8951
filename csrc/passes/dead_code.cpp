#include "passes/dead_code.h"

#include <ranges>
#include <unordered_set>

namespace ofn {
namespace {

using Functions = std::unordered_set<const Function*>;

// Backwards, so that a node's readers, in subgraphs too, are gone before it is looked at.
bool sweep(Editor& editor, const Graph& graph, Functions& called) {
  bool erased = false;
  for (const Node* node : std::views::reverse(graph.nodes)) {
    if (node->graph && !node->is_needed()) {
      editor.erase(*node);
      erased = true;
    }
    if (!node->graph) continue;
    node->for_each_subgraph([&](const Graph& body) { erased |= sweep(editor, body, called); });
    if (node->callee) called.insert(node->callee);
  }
  editor.close_gaps(graph);
  editor.erase_unused_entries(graph);
  return erased;
}

}  // namespace

bool drop_dead_code(Editor& editor) {
  Functions called;
  bool erased = sweep(editor, *editor.model().graph, called);
  for (const Function* function : editor.model().callers_first) {
    if (!called.contains(function)) continue;
    erased |= sweep(editor, *function->body, called);
    for (const Node* node : function->nodes_in_defaults) called.insert(node->callee);
  }
  editor.keep_functions([&](const Function& function) { return called.contains(&function); });
  return erased;
}

}  // namespace ofn
