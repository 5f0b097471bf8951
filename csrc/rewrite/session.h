// What the passes share while they work on one model.
#pragma once

#include <bitset>

#include "ir/editor.h"
#include "rewrite/definitions.h"
#include "storage/storage.h"
#include "target/profile.h"

namespace ofn {

// A pass is a tag on rules. The analysis always runs, and the selection gates only the edits.
enum class Pass {
  kConstantFold,
  kFoldShapes,
  kFoldIf,
  kInferTypes,
  kSimplify,
  kDeduplicate,
  kFuseWeights,
  kFuseOperators,
  kLower,
  kMend,
};
// Users choose neither of the last two: one follows from the profile, and the other comes with any edit.
constexpr std::string_view kPassNames[] = {"constant_fold", "fold_shapes", "fold_if",      "infer_types",
                                           "simplify",      "deduplicate", "fuse_weights", "fuse_operators"};
using Passes = std::bitset<std::size(kPassNames) + 2>;

// The pass that would store this constant.
inline Pass folding_pass(const Facts& facts) { return facts.from_shapes ? Pass::kFoldShapes : Pass::kConstantFold; }

// By rule and operator.
using RuleCounts = std::map<std::pair<std::string_view, std::string_view>, int64_t>;

struct Session {
  const Model& model;
  Runtime& runtime;
  Passes passes;
  Editor editor;
  Analysis analysis;
  Storage storage;
  Profile profile;
  Definitions* definitions = nullptr;
  int64_t lowered_nodes = 0;  // drafted, whether they were kept or not
  bool was_lowered = false;
  RuleCounts applied = {};
  SideTable<Node, const char*> not_lowered = {};  // the first reason that a lowering gave
  SideTable<Node, int64_t> needed_opset = {};  // for the idiom that ends in the node to be fused, or to keep the node
  SideTable<Node, std::string_view> name_before_conversion = {};  // of a result of each node that changed its precision
  std::vector<std::pair<const Node*, const char*>> kept_in_old_type = {};  // with the reason
  std::vector<std::string> skipped_rewrites = {};  // where a user's rule matched and could not be applied, and why

  bool selects(Pass pass) const { return passes[size_t(pass)]; }
  bool accepts(const Node& node) const { return profile.accepts(analysis, node); }
  // The text lives as long as the model.
  std::string_view keep(std::string words) { return editor.keep(std::move(words)); }
  void count(std::string_view rule, std::string_view op_type) { ++applied[{rule, op_type}]; }
};

}  // namespace ofn
