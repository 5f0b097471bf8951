// Three loops, from the outside in:
//
//   within_size       a result past the limit on growth is made again with fewer declarations, then a smaller budget
//   fold_to_the_end   walks repeat until nothing changes
//   annotate_to_fit   afterwards, new annotations give way until the result fits
#include "job/pipeline.h"

#include "finish/annotate.h"
#include "finish/naming.h"
#include "loaders/declarations.h"
#include "loaders/shared_names.h"
#include "passes/constant_fold.h"
#include "passes/dead_code.h"
#include "passes/lower/inline_functions.h"
#include "passes/narrow_integers.h"
#include "passes/opset/change_ir_version.h"
#include "passes/opset/change_opset.h"
#include "passes/precision/change_precision.h"
#include "passes/subgraph_weights.h"
#include "passes/users_rules.h"
#include "rewrite/driver.h"

namespace ofn {
namespace {

// One walk does nearly all. Later ones see stored weights, and the last only confirms.
constexpr int kMostWalks = 32;

bool meets_all_demands(const Session& session) {
  bool accepts = true;
  for_each_node(session.model, [&](const Node& node) {
    accepts = accepts && !session.profile.own_objection_to(session.analysis, node);
  });
  return accepts;
}

// Answers whether it edited anything. The last walk sees the final graph, as a second fold would. If another fold
// follows, this one need only do the lowerings, and the bulk in `enough_walks`.
bool fold_to_the_end(Session& session, std::span<const RewriteRule> rules, int enough_walks = kMostWalks + 1) {
  Driver driver(session, rules);
  bool edited = false;
  for (int walk = 0; walk < kMostWalks; ++walk) {
    using enum Driver::Stage;
    const int64_t rewritten = driver.walk_model(walk == 0                                            ? kSimplify
                                                : walk == 1 && session.selects(Pass::kFuseOperators) ? kFuse
                                                                                                     : kLower);
    if (rewritten > 0) drop_dead_code(session.editor);
    verify(session.model, "a walk");
    const int64_t stored = replace_folded_nodes(session);
    if (stored > 0) drop_dead_code(session.editor);
    verify(session.model, "storing constants");
    // Until the rest is done, the branches that share a weight may yet go.
    const int64_t edits = rewritten + stored > 0 ? rewritten + stored : move_weights_into_subgraphs(session);
    if (edits == 0 && !driver.has_work_waiting()) return edited;
    edited |= edits > 0;
    if (walk + 1 >= enough_walks && meets_all_demands(session)) return edited;
  }
  session.runtime.work_ran_out = true;
  session.analysis.walk_model();
  return true;
}

void finish(Session& session, bool edited, bool interface_changed, Refine refine) {
  if (edited) {
    unname_misleading_dims(session.editor);
    make_names_unique(session);
    declare_initializers_as_inputs(session.editor);
  }
  if (edited || session.selects(Pass::kInferTypes)) {
    update_declarations(session, interface_changed, refine);
    name_sliced_dims(session.editor, session.analysis);
    declare_sizes_of_resize(session.editor, session.analysis);
    separate_shared_names(session.editor, session.analysis);
    count_axes_from_front(session.editor, session.analysis);
  }
  verify(session.model, "finishing");
}

void forbid_rounded_products(Editor& editor) {
  for_each_node(editor.model(), [&](const Node& node) {
    if (node.op_type == "MatMulNBits" && node.rule) editor.set_attribute(node, Attribute::of_int("accuracy_level", 0));
  });
}

// The rows are followed more easily once the control flow and the sequences that can go are gone.
void fold_and_change_batch(Session& session, const Task& task, BatchChange& change) {
  std::vector<RewriteRule> rules;
  std::ranges::copy_if(task.rules, std::back_inserter(rules), prepares_for_another_batch);
  const Passes selected = session.passes;
  const auto max_rank = std::exchange(session.profile.max_rank, std::nullopt);
  session.passes.reset(size_t(Pass::kFuseOperators));
  fold_to_the_end(session, rules, 1);
  session.passes = selected;
  session.profile.max_rank = max_rank;
  change_batch(session, change);
  drop_dead_code(session.editor);
  verify(session.model, "changing the batch");
}

// Our own rules might undo the user's, so after those only constants are folded and demands are met.
bool apply_users_rules_last(Session& session, const Task& task) {
  if (session.model.rules.empty()) return false;
  const bool applied = apply_users_rules(session);
  const Passes selected = session.passes;
  for (const Pass pass : {Pass::kSimplify, Pass::kFuseWeights, Pass::kFuseOperators})
    session.passes[size_t(pass)] = session.selects(pass) && !applied;
  drop_dead_code(session.editor);
  fold_to_the_end(session, task.rules);
  session.passes = selected;
  return applied;
}

void run_passes(Attempt& attempt, const Task& task, Refine refine) {
  Session& session = attempt.session();
  const InterfaceOptions& interface = task.options.interface;
  const Profile& profile = session.profile;
  SizeChanges& sizes = attempt.size_changes = change_interface(session, interface);
  const bool changes_batch = sizes.batch && !interface.keeps_ports,
             retypes = interface.retypes() && !interface.keeps_ports;
  verify(session.model, "changing the interface");
  if (session.model.graph->outputs.empty() && session.passes.any())
    throw Error("invalid_model", "the model has no outputs, so a fold would leave nothing; name some with --outputs");
  if (task.options.multiplies_exactly) forbid_rounded_products(session.editor);
  const bool sets_versions = profile.opset || profile.ir_version || profile.precision;
  const bool has_work =
      interface.changes_anything() || sets_versions || task.options.mends || !session.model.rules.empty();
  if (session.passes.none() && !has_work) return;
  check_can_have_opset(session);
  const bool lowers_opset = profile.lowers_opset_of(session.model);
  const bool edits_graph = Passes(session.passes).reset(size_t(Pass::kInferTypes)).any();
  // What a node does with another size depends on each call.
  const bool changes_sizes = changes_batch || !sizes.resized.empty();
  session.profile.forbids_calls |= changes_sizes;
  const bool inlines =
      (changes_sizes || session.selects(Pass::kLower)) && profile.forbids_calls && !session.model.functions.empty();
  bool edited = interface.changes_anything() || inlines;
  if (inlines) inline_functions(session);
  verify(session.model, "inlining");
  keep_names_in_unknown_bodies(session.editor);
  // Dropping dead code counts as an edit, since a runtime then orders the nodes and shares their buffers differently.
  edited |= (edits_graph || changes_sizes) && drop_dead_code(session.editor);
  resize_inputs(session, sizes);
  const auto follow_opset = [&] {
    if (!profile.opset || !change_opset(session)) return;
    edited = true;
    verify(session.model, "changing the opset");
    keep_names_in_unknown_bodies(session.editor);
    if (edits_graph) drop_dead_code(session.editor);
  };
  // An initializer of IR 3 may become an ordinary one.
  if (profile.ir_version > session.model.ir_version) session.editor.set_ir_version(*profile.ir_version);
  session.passes.set(size_t(Pass::kMend), !session.model.has_training_info);
  if (changes_batch) fold_and_change_batch(session, task, *sizes.batch);
  if (retypes) retype_ports(session, interface);
  if (apply_users_rules(session)) {
    edited = true;
    drop_dead_code(session.editor);
  }
  // An older opset wants as attributes what only a fold shows to be constant.
  if (lowers_opset) edited |= fold_to_the_end(session, task.rules, 2);
  follow_opset();
  edited |= fold_to_the_end(session, task.rules);
  if (narrow_integers(session, retypes)) {
    edited = true;
    drop_dead_code(session.editor);
    fold_to_the_end(session, task.rules);
  }
  edited |= apply_users_rules_last(session, task);
  if (profile.precision) {
    edited = true;
    make_names_unique(session);  // so that the names which the report gives can be given back
    change_precision(session);
    drop_dead_code(session.editor);
    fold_to_the_end(session, task.rules);
    apply_users_rules_last(session, task);
  }
  if (profile.ir_version || lowers_opset) lower_ir_version(session);
  const bool may_spell_out = !session.model.definitions.empty() && profile.needs_lowerings();
  if (lowers_opset || profile.may_empty_a_domain() || may_spell_out) session.editor.erase_unused_imports();
  if (!interface.keeps_ports) rename_ports(session.editor, interface);
  finish(session, edited, interface.changes_anything(), refine);
}

class Pipeline {
 public:
  explicit Pipeline(Task& task) : task_(task) {}

  // The passes only estimate sizes. So that the limit on growth is a promise, each result is measured.
  Folded within_size() {
    Passes passes = task_.options.passes;
    passes.set(size_t(Pass::kLower)).reset(size_t(Pass::kMend));
    if (task_.options.profile.fuses_for_converter) passes.set(size_t(Pass::kFuseOperators));
    attempt(passes, std::nullopt);
    if (excess() <= 0 || !is_limited_) return std::move(result_);
    attempt({}, 0);
    unedited_size_ = result_.layout.size();  // more than the input, if pins or the data's new place add to it
    attempt(passes, std::nullopt);
    if (excess() > 0) {
      refine_ = Refine::kMainGraph;
      attempt(passes, std::nullopt);
    }
    if (const int64_t over = excess(); over > 0) {
      result_.budget_ran_out = true;
      attempt(passes, std::max<int64_t>(0, result_.attempt->allowance() - 2 * over));
    }
    if (excess() > 0) attempt({}, 0);
    return std::move(result_);
  }

 private:
  void attempt(Passes passes, std::optional<int64_t> growth) {
    result_.layout = {};
    result_.attempt.reset();
    result_.attempt = std::make_unique<Attempt>(task_, passes, growth);
    const Profile& profile = session().profile;
    if (!profile.needs_lowerings()) session().passes.reset(size_t(Pass::kLower));
    is_limited_ = session().passes.any();
    // Without its lowerings the model could not even be written at that opset.
    if (profile.lowers_opset_of(session().model) || profile.precision) session().passes.set(size_t(Pass::kLower));
    if (result_.ops_before.empty()) result_.ops_before = count_ops(session().model);
    run_passes(*result_.attempt, task_, refine_);
    result_.explanations = explain(session());
    result_.budget_ran_out |=
        session().storage.growth.ran_out || task_.runtime.work_ran_out || session().analysis.ran_out_of_visits();
    annotate_to_fit();
  }

  void annotate_to_fit() {
    const bool annotates = session().selects(Pass::kInferTypes);
    for (const Annotate which : {Annotate::kAll, Annotate::kControlFlow, Annotate::kNone}) {
      if (annotates) add_annotations(session(), which);
      result_.layout = result_.attempt->lay_out_for(task_.target, is_limited_ ? largest() : INT64_MAX);
      if (!annotates || excess() <= 0) return;
      result_.budget_ran_out = true;
    }
  }

  Session& session() const { return result_.attempt->session(); }
  int64_t largest() const {
    // Who asks for a lowering asks for more nodes, so only a limit that they gave themselves holds for it.
    if (session().was_lowered && !task_.options.max_growth) return INT64_MAX;
    if (session().storage.has_forced_a_fold) return INT64_MAX;
    return capped_add(std::max(unedited_size_, result_.attempt->bytes_before()), result_.attempt->allowance());
  }
  int64_t excess() const { return result_.layout.size() - largest(); }

  Task& task_;
  int64_t unedited_size_ = 0;
  Refine refine_ = Refine::kAllGraphs;
  bool is_limited_ = false;
  Folded result_;
};

Folded fold_with_calls_checked(Task& task) {
  Folded folded = Pipeline(task).within_size();
  const Session& session = folded.attempt->session();
  const Model& model = session.model;
  if (session.profile.forbids_calls && !model.functions.empty()) {
    throw Error("limit", model.has_training_info ? "the functions of a model with training information stay as they are"
                                                 : "the inlined functions do not fit in max_growth");
  }
  return folded;
}

}  // namespace

SizeChanges change_interface(Session& session, const InterfaceOptions& options) {
  if (!options.changes_anything()) return {};
  // The types at a cut follow from the old inputs, so those are pinned first and the new ones afterwards.
  const auto is_new_input = [&](std::string_view name) { return std::ranges::count(options.inputs, name) > 0; };
  pin_inputs(session.editor, options, [&](std::string_view name) { return !is_new_input(name); });
  if (options.cuts() || !options.output_types.empty()) session.analysis.walk_model();
  if (options.cuts()) {
    cut_model(session.editor, session.analysis, options);
    pin_inputs(session.editor, options, is_new_input);
  }
  return plan_size_changes(session.editor, options);
}

// A model that cannot have the converter's opset or lose its functions is still aimed in all else.
Folded run_pipeline(Task& task) {
  Profile& profile = task.options.profile;
  const std::optional<int64_t> users_opset = profile.opset;
  std::string obstacle;
  try {
    Folded folded = fold_with_calls_checked(task);
    // The node that held the model at its opset may be gone.
    if (!profile.converter || users_opset) return folded;
    profile.opset = profile.converter->opset_for(folded.attempt->session().model);
    return profile.opset ? fold_with_calls_checked(task) : std::move(folded);
  } catch (const Error& error) {
    if (!profile.converter || !lists("opset limit", error.kind)) throw;
    obstacle = error.message;
  }
  profile.opset = users_opset;
  profile.follows_versions_of_converter = false;
  Folded folded = fold_with_calls_checked(task);
  folded.why_versions_stay = std::move(obstacle);
  return folded;
}

}  // namespace ofn
