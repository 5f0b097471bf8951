// This needs no facts, so it runs before the first walk, and each copy is then folded as a node of the file would be.
#include "passes/lower/inline_functions.h"

#include <ranges>

#include "ir/copier.h"
#include "ir/limits.h"
#include "loaders/legality.h"
#include "ops/schemas.h"

namespace ofn {
namespace {

Error cannot_inline(const Function& function, std::string_view why) {
  return {"invalid_model", text("cannot inline the function '", function.name, "': ", why)};
}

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

class Inliner {
 public:
  explicit Inliner(Editor& editor) : editor_(editor), opsets_(editor.model().opsets) {}

  void inline_in(const Graph& graph, bool is_mapped) {
    for (const Node* node : editor_.take_nodes(graph)) place(*node, is_mapped);
    editor_.close_gaps(graph);
  }

  // The copies that stand directly in the body of a SequenceMap.
  const std::vector<const Node*>& mapped_copies() const { return mapped_copies_; }

 private:
  void place(const Node& node, bool is_mapped) {
    if (!node.graph) return;
    if (!node.callee) {
      node.for_each_subgraph([&](const Graph& body) { inline_in(body, node.is("SequenceMap")); });
      return editor_.append(node);
    }
    std::vector<const Node*> copies;
    try {
      copies = replace(node);
    } catch (const Declined& declined) {
      throw cannot_inline(*node.callee, declined.why);
    }
    for (const Node* copy : copies) {
      if (is_mapped && !copy->callee) mapped_copies_.push_back(copy);
      place(*copy, is_mapped);
    }
  }

  void import_opsets(const Function& function) {
    for_each_node(*function.body, [&](const Node& node) {
      const auto own = function.opsets.find(node.domain);
      if (node.callee || own == function.opsets.end()) return;
      if (!opsets_.contains(node.domain)) editor_.import_opset(node.domain, own->second);
      const int64_t version = opsets_.at(node.domain);
      if (version == own->second) return;
      if (node.domain.empty() && find_schema(node.op_type, version) == find_schema(node.op_type, own->second)) return;
      throw cannot_inline(function,
                          text("its ", node.op_type, " is of opset ", own->second, ", and the model of ", version));
    });
  }

  std::vector<const Node*> replace(const Node& call) {
    const Graph &body = *call.callee->body, &graph = *call.graph;
    import_opsets(*call.callee);
    Copier copier(editor_, opsets_, Copier::Origin::kItself);
    copier.enter(call, *call.callee);
    std::vector<const Node*> copies;
    const auto add = [&](const Node& copy) {
      editor_.start_reading(copy);
      copies.push_back(&copy);
    };
    for (const Node* node : body.nodes) add(copier.copy(*node, graph));

    std::vector<const Value*> named;
    for (const Value* old : call.outputs) {
      if (!old) continue;
      const Value* inner = old->place < body.outputs.size() ? body.outputs[old->place]->value : nullptr;
      const Value* result = copier.find(inner);
      decline_unless(result, "a call asks for a result that it does not give");
      if (inner->is_input || std::ranges::count(named, result) > 0) {
        add(editor_.draft(graph, opsets_, {"Identity", {result}, {}}, nullptr));
        result = copies.back()->output();
      }
      named.push_back(result);
      editor_.rename(*result, "");  // so that it takes the name of the call's result
      editor_.replace(*old, *result);
      if (old->keeps_name) editor_.keep_name(*result);
    }
    editor_.erase(call);
    return copies;
  }

  Editor& editor_;
  const Opsets& opsets_;
  std::vector<const Node*> mapped_copies_;
};

void check_sequence_maps_load(const std::vector<const Node*>& copies, Analysis& analysis) {
  if (copies.empty()) return;
  analysis.walk_model();
  for (const Node* copy : copies) {
    if (!may_lack_a_kernel(analysis, *copy)) continue;
    throw Error("invalid_model", text("cannot inline the functions: ONNX Runtime may not load their ", copy->op_type,
                                      " in the body of a SequenceMap"));
  }
}

}  // namespace

void inline_functions(Editor& editor, Analysis& analysis) {
  check_size(editor.model());
  Inliner inliner(editor);
  inliner.inline_in(*editor.model().graph, false);
  check_sequence_maps_load(inliner.mapped_copies(), analysis);
}

}  // namespace ofn
