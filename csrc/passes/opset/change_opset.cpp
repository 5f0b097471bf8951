#include "passes/opset/change_opset.h"

#include <ranges>

#include "ops/schemas.h"
#include "passes/opset/restatement.h"
#include "rewrite/driver.h"
#include "target/ir_versions.h"
#include "target/legality.h"

namespace ofn {
namespace {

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
  if (!schema || schema->since <= node.former_opset || !is_known(type_of(0))) return;
  const TypeSet allowed = schema->types_of(schema->input_letter(0));
  decline_unless(allowed.tensors == 0 || allowed.contains(TypeSet::of(Type::tensor(type_of(0)))),
                 "the newer operator does not take its type");
  decline_unless(node.op_type != "LayerNormalization" || !is_known(type_of(1)) || type_of(1) == type_of(0),
                 "the newer operator takes only one type");
}

const Value* finish_or_keep(Rewriter& rewriter, std::optional<Restatement>& step) {
  if (step && step->has_changed()) return step->finish();
  rewriter.keep_form();
  return nullptr;
}

const Value* go_up(Rewriter& rewriter, const Node& node) {
  check_is_known(node, node.former_opset);
  check_types(rewriter, node);
  std::optional<Restatement> step;
  for (const OpsetChange& change : opset_changes()) {
    if (change.up &&
        is_on_the_way(change, step ? step->form.op_type : node.op_type, node.former_opset, rewriter.opset()))
      change.up(step ? *step : step.emplace(rewriter, node));
  }
  return finish_or_keep(rewriter, step);
}

// The lowest opset down to which the operator exists and takes the node's types.
int64_t lowest_for_types(Rewriter& rewriter, const Node& node) {
  for (int64_t opset = node.former_opset; opset > rewriter.opset();) {
    const Schema* older = find_schema(node.op_type, opset - 1);
    if (!older || !takes_types_of(*older, rewriter.analysis(), node, true)) return opset;
    opset = older->since;
  }
  return rewriter.opset();
}

const Value* go_down(Rewriter& rewriter, const Node& node) {
  const Schema* schema = find_schema(node.op_type, rewriter.opset());
  const Schema* own = find_schema(node.op_type, node.former_opset);
  std::optional<Restatement> step;
  // What ONNX does not define, such as ONNX Runtime's own norms, is the same at each opset.
  if (schema == own && (schema || node.op_type != "GroupNormalization")) return finish_or_keep(rewriter, step);
  const int64_t for_types = lowest_for_types(rewriter, node);
  rewriter.note_needed_opset(for_types);
  for (const OpsetChange& change : std::views::reverse(opset_changes())) {
    if (!change.down || !is_on_the_way(change, node.op_type, rewriter.opset(), node.former_opset)) continue;
    rewriter.note_needed_opset(std::max(for_types, change.opset));
    change.down(step ? *step : step.emplace(rewriter, node));
    rewriter.note_needed_opset(for_types);
    if (step->is_replaced()) break;
  }
  decline_unless(schema, "no exact replacement is known");
  const bool has_other_inputs = step && (step->is_replaced() || step->form.inputs != node.inputs);
  decline_unless(has_other_inputs || for_types <= rewriter.opset(), "the older opset lacks its types");
  decline_unless((step && step->has_changed()) || is_legal(rewriter.analysis(), node, true),
                 "the older opset lacks its form");
  return finish_or_keep(rewriter, step);
}

const Value* follow_opset(Rewriter& rewriter, const Node& node) {
  if (!node.former_opset) return nullptr;
  return node.former_opset < rewriter.opset() ? go_up(rewriter, node) : go_down(rewriter, node);
}

Error cannot_follow(const Node& node, int64_t from, int64_t to, std::string_view why) {
  return {"opset", text(node.op_type, " '", node.label(), "' cannot go from opset ", from, " to ", to, ": ", why)};
}

// A graph among a function's defaults is only copied.
void check_default_graphs(const Function& function, int64_t target) {
  const int64_t opset = default_opset(function.opsets);
  for (const Node* node : function.nodes_in_defaults) {
    const auto changes_it = [&](const OpsetChange& change) {
      return change.up && is_on_the_way(change, node->op_type, opset, target);
    };
    if (node->domain.empty() && !node->callee && std::ranges::any_of(opset_changes(), changes_it))
      throw cannot_follow(*node, opset, target, "it is in a default graph");
  }
}

// Of the nodes that are left, it names the one that needs the highest opset.
void check_all_followed(const Session& session, int64_t target) {
  const Node* worst = nullptr;
  const auto needed = [&](const Node& node) {
    const int64_t noted = session.needed_opset.at(node);
    return noted > target ? noted : node.former_opset;
  };
  for_each_node(session.model, [&](const Node& node) {
    if (node.former_opset && (!worst || (node.former_opset > target && needed(node) > needed(*worst)))) worst = &node;
  });
  if (!worst) return;
  const char* why = session.not_lowered.at(*worst);
  const bool lacks_it = worst->former_opset > target && !find_schema(worst->op_type, target);
  const std::string advice =
      worst->former_opset > target ? text("; the lowest opset that would do is ", needed(*worst)) : "";
  throw cannot_follow(*worst, worst->former_opset, target,
                      text(lacks_it ? "the older opset lacks it, and " : "", why ? why : "it would fail", advice));
}

}  // namespace

void check_can_have_opset(const Session& session) {
  const Model& model = session.model;
  if (!session.profile.lowers_opset_of(model)) return;
  if (*session.profile.opset < kOldestTargetOpset)
    throw Error("option", text("the model has opset ", default_opset(model.opsets), ", and can go down only as far as ",
                               kOldestTargetOpset));
  if (default_opset(model.opsets) > kNewestOpset)
    throw Error("opset", text("the model has opset ", default_opset(model.opsets), ", and none past ", kNewestOpset,
                              " is known"));
}

bool change_opset(Session& session) {
  static constexpr RewriteRule kRule{"follow_opset", Pass::kLower, "", follow_opset,
                                     kRestates | kEverywhere | kOnAnyNode};
  const Model& model = session.model;
  const int64_t target = *session.profile.opset;
  bool differs = !model.opsets.contains("");
  model.for_each_root(
      [&](const Graph&, const Opsets& opsets) { differs |= opsets.contains("") && default_opset(opsets) != target; });
  if (!differs) return false;
  if (model.has_training_info) throw Error("opset", "a model with training information keeps its opset");

  for (const Function* function : model.functions) check_default_graphs(*function, target);
  session.was_lowered |= session.profile.lowers_opset_of(model);
  if (!session.profile.lowers_opset_of(model))
    session.editor.set_ir_version(std::max(model.ir_version, ir_version_for_opset(target)));
  session.editor.set_opset(target);
  walk_with_only(session, {&kRule, 1});
  check_all_followed(session, target);
  return true;
}

}  // namespace ofn
