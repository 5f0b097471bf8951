#include "passes/opset/raise_opset.h"

#include "loaders/declarations.h"
#include "ops/schemas.h"
#include "passes/opset/restatement.h"

namespace ofn {
namespace {

// Of the first release of ONNX that had the opset.
int64_t least_ir_version(int64_t opset) {
  constexpr int64_t kLastOpsets[] = {8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27};  // of IR 3, 4, and so on
  return 3 + std::ranges::count_if(kLastOpsets, [&](int64_t last) { return last < opset; });
}

class Raiser {
 public:
  Raiser(Editor& editor, const Analysis& analysis, const Function* function, int64_t opset, int64_t target)
      : editor_(editor), analysis_(analysis), function_(function), opset_(opset), target_(target) {}

  void raise(const Graph& graph) {
    analysis_.runtime.poll();
    for (const Node* node : editor_.take_nodes(graph)) {
      node->for_each_subgraph([&](const Graph& body) { raise(body); });
      refusing(*node, [&] { raise(*node); });
    }
    editor_.erase_annotations_of_the_dead(graph);
  }

  // A graph among a function's defaults is only copied.
  void check_copied(const Node& node) {
    refusing(node, [&] { decline_unless(!is_standard(node) || !has_changes(node), "it is in a default graph"); });
  }

 private:
  static bool is_standard(const Node& node) { return node.domain.empty() && !node.callee; }
  bool is_on_the_way(const OpsetChange& change, std::string_view op_type) const {
    return change.opset > opset_ && change.opset <= target_ && lists(change.op_types, op_type);
  }
  bool has_changes(const Node& node) const {
    return std::ranges::any_of(opset_changes(),
                               [&](const auto& change) { return is_on_the_way(change, node.op_type); });
  }

  void refusing(const Node& node, const std::function<void()>& action) const try {
    action();
  } catch (const Declined& declined) {
    throw Error("opset", text(node.op_type, " '", node.label(), "' cannot go from opset ", opset_, " to ", target_,
                              ": ", declined.why));
  }

  void raise(const Node& node) {
    if (!is_standard(node)) return editor_.append(node);
    check_is_known(node);
    check_types(node);
    if (!has_changes(node)) return editor_.append(node);
    Restatement step(editor_, analysis_, function_, node, target_);
    for (const OpsetChange& change : opset_changes()) {
      if (is_on_the_way(change, step.form.op_type)) change.apply(step);
    }
    decline_unless(!node.has_subgraphs, "it has a subgraph");
    step.finish();
  }

  void check_is_known(const Node& node) const {
    // ONNX Runtime has these before ONNX does, with the same meaning. The last has been withdrawn.
    if (lists("LayerNormalization SimplifiedLayerNormalization ThresholdedRelu", node.op_type)) return;
    if (node.op_type == "GroupNormalization" && opset_ >= 18) return;
    decline_unless(find_schema(node.op_type, opset_),
                   opset_ < kOldestOpset ? "its form before opset 7 is not known" : "its opset has no such operator");
  }

  // An operator may lose types, and the older LayerNormalization could mix them.
  void check_types(const Node& node) const {
    const Schema* schema = find_schema(node.op_type, target_);
    const auto type_of = [&](size_t input) {
      const Value* value = node.input(input);
      return value && analysis_.was_walked(*value->graph) ? analysis_.facts(*value).type.elem : ElemType::kUnknown;
    };
    if (!schema || schema->since <= opset_ || !is_known(type_of(0))) return;
    const TypeSet allowed = schema->types_of(schema->input_letter(0));
    decline_unless(allowed.tensors == 0 || allowed.contains(TypeSet::of(Type::tensor(type_of(0)))),
                   "the newer operator does not take its type");
    decline_unless(node.op_type != "LayerNormalization" || !is_known(type_of(1)) || type_of(1) == type_of(0),
                   "the newer operator takes only one type");
  }

  Editor& editor_;
  const Analysis& analysis_;
  const Function* function_;
  const int64_t opset_, target_;
};

}  // namespace

bool raise_opset(Editor& editor, Analysis& analysis, int64_t target) {
  const Model& model = editor.model();
  if (default_opset(model.opsets) > target) {
    throw Error("option", text("the model has opset ", default_opset(model.opsets),
                               ", and an opset cannot be lowered to ", target));
  }
  bool is_behind = !model.opsets.contains("");
  model.for_each_root(
      [&](const Graph&, const Opsets& opsets) { is_behind |= opsets.contains("") && default_opset(opsets) < target; });
  if (!is_behind) return false;
  if (model.has_training_info) throw Error("opset", "a model with training information keeps its opset");

  analysis.walk_model();
  if (default_opset(model.opsets) < 22 && target >= 22) forget_sizes_after_disputed_pools(editor, analysis);
  Raiser(editor, analysis, nullptr, default_opset(model.opsets), target).raise(*model.graph);
  for (const Function* function : model.functions) {
    Raiser raiser(editor, analysis, function, default_opset(function->opsets), target);
    raiser.raise(*function->body);
    for (const Node* node : function->nodes_in_defaults) raiser.check_copied(*node);
  }
  editor.raise_opset(target, least_ir_version(target));
  return true;
}

}  // namespace ofn
