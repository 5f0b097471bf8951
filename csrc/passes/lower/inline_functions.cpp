// This has a walk of its own before the fold, so that each copy is then folded as a node of the file would be.
#include "passes/lower/inline_functions.h"

#include <ranges>

#include "rewrite/driver.h"

namespace ofn {
namespace {

// Calls that call twice double at each level, so the size is worked out before anything is copied.
void check_size(const Model& model) {
  std::unordered_map<const Function*, int64_t> sizes;
  const auto copies_in = [&](const Graph& graph, int64_t each_other_node) {
    int64_t count = 0;
    for_each_node(graph, [&](const Node& node) {
      count = capped_add(count, node.callee ? capped_add(sizes[node.callee], 1) : each_other_node);
    });
    return count;
  };
  for (const Function* function : std::views::reverse(model.callers_first))
    sizes[function] = copies_in(*function->body, 1);
  if (copies_in(*model.graph, 0) > limits::kLoweredNodes)
    throw Error("limit", text("inlining the functions would add over ", limits::kLoweredNodes, " nodes"));
}

}  // namespace

// It also mends a call whose function troubles a loader only with this call's shapes.
const Value* inline_call(Rewriter& rewriter, const Node& node) {
  // A call within a function is inlined with each copy of that function.
  if (!node.callee || rewriter.function()) return nullptr;
  const std::vector<const Value*> results = rewriter.emit_callee();
  for (const Value* output : node.outputs) {
    if (output)
      decline_unless(output->place < results.size() && results[output->place],
                     "a call asks for a result that it does not give");
  }
  return rewriter.replace_all_outputs(results);
}

void inline_functions(Session& session) {
  static constexpr RewriteRule kRule{"inline_call", Pass::kLower, "", inline_call, kLowers | kEverywhere | kOnAnyNode};
  check_size(session.model);
  walk_with_only(session, {&kRule, 1});
  for_each_node(*session.model.graph, [&](const Node& node) {
    if (!node.callee) return;
    const char* why = session.not_lowered.at(node);
    throw Error("invalid_model",
                text("cannot inline the function '", node.callee->name, "': ", why ? why : "a call has no result"));
  });
}

}  // namespace ofn
