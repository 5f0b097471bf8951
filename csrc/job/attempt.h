// One try at folding a model, from its bytes to the layout of its files. pipeline.cpp decides how many there are.
#pragma once

#include "interface/interface.h"
#include "io/model_reader.h"
#include "io/model_writer.h"
#include "io/target.h"
#include "job/onnx_definitions.h"
#include "passes/rare_operators.h"
#include "passes/rules.h"

namespace ofn {

struct Options {
  Passes passes = Passes().set().reset(size_t(Pass::kFuseOperators));  // the last two are the pipeline's
  std::optional<int64_t> max_growth;                                   // by default, 1% and 64 KiB
  ExternalData external_data = ExternalData::kKeep;
  InterfaceOptions interface;
  Profile profile;
  UsersFunctions functions;
  bool mends = false;               // also where no pass is selected and nothing is pinned
  bool multiplies_exactly = false;  // no MatMulNBits may round its input, for a check of its lowering
};

// Takes a model of one node, and answers with a TensorProto for each output, or with none.
using RunReference = std::function<std::vector<std::string>(std::string_view model)>;

// What all attempts start from.
struct Task {
  std::shared_ptr<const Blob> input;
  std::shared_ptr<Source> source;  // without one, external data is not loaded
  Options options;
  Runtime runtime;
  RunReference run_reference;          // may be empty
  AskForDefinitions definitions = {};  // may be empty too
  const Target* target = nullptr;      // the names of whose files count towards the size; null for a result in memory
  std::span<const RewriteRule> rules = rewrite_rules();
};

using OpCounts = std::map<std::string, int64_t>;
OpCounts count_ops(const Model& model);

class Attempt {
 public:
  // Reads the model afresh, which costs little, since no weight is touched. Without `growth`, it has the allowance.
  Attempt(Task& task, Passes passes, std::optional<int64_t> growth);

  int64_t bytes_before() const { return bytes_before_; }
  // The bytes by which the options let the result be larger than the input.
  int64_t allowance() const { return task_.options.max_growth.value_or(bytes_before_ / 100 + (64 << 10)); }
  // Only at the task's own target can weights stay where they are.
  ModelLayout lay_out_for(const Target* target, int64_t largest = INT64_MAX);

  Session& session() { return session_; }
  SizeChanges size_changes;  // that the options ask of this model
  const std::vector<std::string>& reference_nodes() const { return reference_nodes_; }

 private:
  std::vector<TensorPtr> evaluate_in_reference(const Node& node, int64_t opset, const std::vector<TensorPtr>& inputs);

  Task& task_;
  std::unique_ptr<Model> model_;
  int64_t bytes_before_;
  Session session_;
  OnnxDefinitions definitions_;
  std::optional<RareOperators> rare_operators_;
  std::vector<std::string> reference_nodes_;
};

}  // namespace ofn
