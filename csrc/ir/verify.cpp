#include <cstdio>
#include <cstdlib>

#include "ir/editor.h"
#include "ir/side_table.h"

namespace ofn {
namespace {

class Verifier {
 public:
  explicit Verifier(std::string_view phase) : phase_(phase) {}

  void check(const Graph& graph) {
    for (const Declaration* input : graph.inputs) {
      expect(input->value->is_input && !input->value->producer, "an input is no input", *input->value);
      define(*input->value, graph);
    }
    for (const Value* value : graph.initializers) {
      expect(value->initializer && !value->producer, "an initializer has no tensor", *value);
      if (!value->is_input) define(*value, graph);
    }
    for (const Node* node : graph.nodes) check(*node, graph);
    for (const Declaration* output : graph.outputs) {
      read(*output->value);
      expect(output->value->is_output || output->value->graph != &graph, "an output is no output", *output->value);
    }
    for_each_value(graph, [&](const Value& value) {
      int64_t listed = 0;
      const bool all_read_it = value.all_uses([&](const Use& use) {
        ++listed;
        return (use.node ? use.node->input(use.input()) : use.output->value) == &value;
      });
      expect(all_read_it && listed == value.uses && listed == reads_.at(value), "a list of uses is wrong", value);
      in_scope_[value] = false;
    });
  }

 private:
  void check(const Node& node, const Graph& graph) {
    for (const Value* input : node.inputs) {
      if (input) read(*input);
    }
    node.for_each_subgraph([&](const Graph& body) { check(body); });
    for (const Value* output : node.outputs) {
      if (!output) continue;
      expect(output->producer == &node && node.graph == &graph, "a node is out of place", *output);
      define(*output, graph);
    }
  }

  void define(const Value& value, const Graph& graph) {
    expect(value.graph == &graph && !in_scope_.at(value), "a value is defined out of place", value);
    in_scope_[value] = true;
  }

  void read(const Value& value) {
    expect(in_scope_.at(value), "a value is read out of its scope", value);
    ++reads_[value];
  }

  void expect(bool holds, std::string_view fault, const Value& value) const {
    if (holds) return;
    std::fputs(text("onnxfold: after ", phase_, ", ", fault, " (value ", value.id, ")\n").c_str(), stderr);
    std::abort();
  }

  std::string_view phase_;
  SideTable<Value, bool> in_scope_;
  SideTable<Value, int64_t> reads_;
};

#ifdef ONNXFOLD_VERIFY
constexpr bool kVerifies = true;
#else
constexpr bool kVerifies = false;
#endif

}  // namespace

void verify(const Model& model, std::string_view after_phase) {
  if (!kVerifies) return;
  Verifier verifier(after_phase);
  model.for_each_root([&](const Graph& root, const Opsets&) { verifier.check(root); });
}

}  // namespace ofn
