#include "passes/opset/raise_opset.h"

#include "ops/schemas.h"
#include "passes/opset/restatement.h"
#include "rewrite/driver.h"

namespace ofn {
namespace {

// Of the first release of ONNX that had the opset.
int64_t least_ir_version(int64_t opset) {
  constexpr int64_t kLastOpsets[] = {8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27};  // of IR 3, 4, and so on
  return 3 + std::ranges::count_if(kLastOpsets, [&](int64_t last) { return last < opset; });
}

bool is_on_the_way(const OpsetChange& change, std::string_view op_type, int64_t from, int64_t to) {
  return change.opset > from && change.opset <= to && lists(change.op_types, op_type);
}

void check_is_known(const Node& node, int64_t opset) {
  // ONNX Runtime has these before ONNX does, with the same meaning. The last has been withdrawn.
  if (lists("LayerNormalization SimplifiedLayerNormalization ThresholdedRelu", node.op_type)) return;
  if (node.op_type == "GroupNormalization" && opset >= 18) return;
  decline_unless(find_schema(node.op_type, opset),
                 opset < kOldestOpset ? "its form before opset 7 is not known" : "its opset has no such operator");
}

// An operator may lose types, and the older LayerNormalization could mix them.
void check_types(Rewriter& rewriter, const Node& node) {
  const Schema* schema = find_schema(node.op_type, rewriter.opset());
  const auto type_of = [&](size_t input) {
    return node.input(input) ? rewriter.elem(node.input(input)) : ElemType::kUnknown;
  };
  if (!schema || schema->since <= node.older_opset || !is_known(type_of(0))) return;
  const TypeSet allowed = schema->types_of(schema->input_letter(0));
  decline_unless(allowed.tensors == 0 || allowed.contains(TypeSet::of(Type::tensor(type_of(0)))),
                 "the newer operator does not take its type");
  decline_unless(node.op_type != "LayerNormalization" || !is_known(type_of(1)) || type_of(1) == type_of(0),
                 "the newer operator takes only one type");
}

const Value* follow_opset(Rewriter& rewriter, const Node& node) {
  if (!node.older_opset) return nullptr;
  check_is_known(node, node.older_opset);
  check_types(rewriter, node);
  std::optional<Restatement> step;
  for (const OpsetChange& change : opset_changes()) {
    if (!is_on_the_way(change, step ? step->form.op_type : node.op_type, node.older_opset, rewriter.opset())) continue;
    change.apply(step ? *step : step.emplace(rewriter, node));
  }
  if (step && step->has_changed()) return step->finish();
  rewriter.keep_form();
  return nullptr;
}

Error cannot_follow(const Node& node, int64_t from, int64_t to, const char* why) {
  return {"opset", text(node.op_type, " '", node.label(), "' cannot go from opset ", from, " to ", to, ": ", why)};
}

// A graph among a function's defaults is only copied.
void check_default_graphs(const Function& function, int64_t target) {
  const int64_t opset = default_opset(function.opsets);
  for (const Node* node : function.nodes_in_defaults) {
    const auto changes_it = [&](const OpsetChange& change) {
      return is_on_the_way(change, node->op_type, opset, target);
    };
    if (node->domain.empty() && !node->callee && std::ranges::any_of(opset_changes(), changes_it))
      throw cannot_follow(*node, opset, target, "it is in a default graph");
  }
}

}  // namespace

bool raise_opset(Session& session) {
  static constexpr RewriteRule kRule{"follow_opset", Pass::kLower, "", follow_opset,
                                     kRestates | kEverywhere | kOnAnyNode};
  const Model& model = session.model;
  const int64_t target = *session.profile.opset;
  if (default_opset(model.opsets) > target) {
    throw Error("option", text("the model has opset ", default_opset(model.opsets),
                               ", and an opset cannot be lowered to ", target));
  }
  bool is_behind = !model.opsets.contains("");
  model.for_each_root(
      [&](const Graph&, const Opsets& opsets) { is_behind |= opsets.contains("") && default_opset(opsets) < target; });
  if (!is_behind) return false;
  if (model.has_training_info) throw Error("opset", "a model with training information keeps its opset");

  for (const Function* function : model.functions) check_default_graphs(*function, target);
  session.editor.raise_opset(target, least_ir_version(target));
  walk_with_only(session, kRule);
  for_each_node(model, [&](const Node& node) {
    const char* why = session.not_lowered.at(node);
    if (node.older_opset) throw cannot_follow(node, node.older_opset, target, why ? why : "it would fail");
  });
  return true;
}

}  // namespace ofn
