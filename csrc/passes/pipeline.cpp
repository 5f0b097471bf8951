#include "passes/pipeline.h"

#include "passes/annotate.h"
#include "passes/constant_fold.h"
#include "passes/dead_code.h"
#include "passes/driver.h"
#include "passes/loader_needs.h"
#include "passes/naming.h"

namespace ofn {
namespace {

// One walk does nearly all. Later ones see exact use counts and stored weights, and the last only confirms.
constexpr int kMostWalks = 32;

void analyse_only(Session& session) {
  ConstantPrints unused;
  const unsigned passes = std::exchange(session.passes, 0);
  Driver(session, unused).walk_model();
  session.passes = passes;
}

}  // namespace

void change_interface(Session& session, const InterfaceOptions& options) {
  if (!options.changes_anything()) return;
  // The types at a cut follow from the old inputs, so those are pinned first and the new ones afterwards.
  const auto is_new_input = [&](std::string_view name) { return std::ranges::count(options.inputs, name) > 0; };
  pin_inputs(session.model, options, [&](std::string_view name) { return !is_new_input(name); });
  if (!options.cuts()) return;
  analyse_only(session);
  cut_model(session.model, options);
  pin_inputs(session.model, options, is_new_input);
}

std::vector<LoadRisk> run_passes(Session& session, bool interface_changed, const std::vector<LoadRisk>& frozen) {
  if (session.passes == 0 && !interface_changed) return {};
  Model& model = session.model;
  const bool edits_graph = session.selects(kAllPasses & ~kInferTypes);
  bool edited = interface_changed;
  ConstantPrints prints;
  keep_names_in_unknown_bodies(model);
  if (edits_graph) drop_dead_code(model);
  freeze(model, frozen);
  for (int walk = 1;; ++walk) {
    int64_t edits = Driver(session, prints).walk_model();
    if (edits > 0) drop_dead_code(model);

    if (!edits_graph) break;
    if (const int64_t stored = replace_folded_nodes(session); stored > 0) {
      edits += stored;
      drop_dead_code(model);
    }
    // A walk without edits saw the final graph, as a second fold would, so both derive the same types.
    if (edits == 0) break;
    edited = true;
    if (walk < kMostWalks) continue;
    session.runtime.work_ran_out = true;
    analyse_only(session);
    break;
  }
  if (auto risks = find_load_risks(model); !risks.empty()) return risks;
  if (edited) {
    unname_placeholder_dims(model);
    make_names_unique(model);
    declare_initializers_as_inputs(model);
  }
  if (edited || session.selects(kInferTypes)) {
    update_declarations(model, session.selects(kInferTypes) || interface_changed);
    name_sliced_dims(model);
    count_axes_from_front(model);
  }
  return {};
}

}  // namespace ofn
