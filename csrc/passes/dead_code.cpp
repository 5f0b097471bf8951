#include "passes/dead_code.h"

#include <unordered_set>

namespace ofn {
namespace {

class Sweeper {
 public:
  explicit Sweeper(const Model& model) : model_(model) {}

  // Backwards, so that a node's readers, in subgraphs too, are counted before it is.
  void sweep(Graph& graph) {
    for_each_value(graph, [](Value& value) { value.uses = 0; });
    for (Declaration* output : graph.outputs) use(output->value);
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (!is_needed(**node)) {
        for (Value* output : (*node)->outputs) {
          if (output) output->graph = nullptr;
        }
        *node = nullptr;
        continue;
      }
      for (Value*& input : (*node)->inputs) use(input);
      (*node)->for_each_subgraph([&](Graph& body) { sweep(body); });
      if ((*node)->callee) called.insert((*node)->callee);
    }
    std::erase(graph.nodes, nullptr);
    sweep_initializers(graph);
    sweep_annotations(graph);
  }

  std::unordered_set<const Function*> called;

 private:
  static void use(Value*& value) {
    value = resolve(value);
    if (value) ++value->uses;
  }

  // A node without outputs can only be there for its effects.
  static bool is_needed(const Node& node) {
    return node.outputs.empty() || std::ranges::any_of(node.outputs, is_read) || node.keeps_a_name();
  }

  void sweep_initializers(Graph& graph) const {
    // In IR 3 every initializer is listed as an input, and is no part of the interface.
    const bool inputs_may_go = model_.ir_version < 4 && graph.role == Graph::Role::kMain;
    std::erase_if(graph.initializers, [&](Value* value) {
      const bool unused = value->uses == 0 && !value->keeps_name && (!value->is_input || inputs_may_go);
      if (unused) value->graph = nullptr;
      return unused;
    });
    std::erase_if(graph.inputs, [](const Declaration* input) { return !input->value->graph; });
  }

  static void sweep_annotations(Graph& graph) {
    std::erase_if(graph.annotations, [&](Declaration* annotation) {
      Value* value = resolve(annotation->value);
      if (!value || value->graph != &graph || (value != annotation->value && value->declaration != annotation))
        return true;
      annotation->value = value;
      return false;
    });
  }

  const Model& model_;
};

}  // namespace

void drop_dead_code(Model& model) {
  Sweeper sweeper(model);
  sweeper.sweep(*model.graph);
  for (const Function* function : model.callers_first) {
    if (sweeper.called.contains(function)) sweeper.sweep(*function->body);
  }
  const auto is_unused = [&](const Function* function) { return !sweeper.called.contains(function); };
  std::erase_if(model.functions, is_unused);
  std::erase_if(model.callers_first, is_unused);
}

}  // namespace ofn
