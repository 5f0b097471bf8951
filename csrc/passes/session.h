// What the passes share while they work on one model.
#pragma once

#include "ir/graph.h"

namespace ofn {

// A pass is a tag on rules. The analysis always runs, and the selection gates only the edits.
enum Pass : unsigned {
  kConstantFold = 1 << 0,
  kFoldShapes = 1 << 1,
  kFoldIf = 1 << 2,
  kInferTypes = 1 << 3,
  kSimplify = 1 << 4,
  kDeduplicate = 1 << 5,
  kFuseWeights = 1 << 6,
  kAllPasses = (1 << 7) - 1,
};

// In the order of their bits.
constexpr std::string_view kPassNames[] = {"constant_fold", "fold_shapes", "fold_if",     "infer_types",
                                           "simplify",      "deduplicate", "fuse_weights"};

// The bytes by which the file may still grow.
struct GrowthBudget {
  int64_t left = 0;
  bool ran_out = false;

  bool spend(int64_t bytes) {
    // Freeing a weight is no reason to fill its room, so only small savings count.
    constexpr int64_t kLargestCredit = 4096;
    if (bytes > left) return !(ran_out = true);
    if (left < INT64_MAX - kLargestCredit) left -= std::max(bytes, -kLargestCredit);
    return true;
  }
};

// Runs one node in onnx.reference. Answers with no tensors where it will not.
using ReferenceEvaluator =
    std::function<std::vector<TensorPtr>(const Node&, int64_t opset, const std::vector<TensorPtr>& inputs)>;

struct Session {
  Model& model;
  Runtime& runtime;
  unsigned passes = 0;
  GrowthBudget growth = {};
  ReferenceEvaluator reference = {};

  int64_t reference_work_left = 0;
  int64_t body_visits_left = 0;        // for calls, for the types of loops, and for constant loops
  std::deque<DimPool> dim_pools = {};  // one for each walk, so that no walk knows more than a new run would

  std::map<std::pair<std::string_view, std::string_view>, int64_t> applied = {};  // by rule and operator

  void count(std::string_view rule, std::string_view op_type) { ++applied[{rule, op_type}]; }
  bool selects(unsigned any_pass) const { return passes & any_pass; }
};

inline int64_t default_opset(const Opsets& opsets) { return opsets.contains("") ? opsets.at("") : 0; }

}  // namespace ofn
