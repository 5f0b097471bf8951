// One model, from its bytes to its result. The only place where reading, the passes and writing meet.
#pragma once

#include "io/model_writer.h"
#include "io/target.h"
#include "passes/explain.h"
#include "passes/pipeline.h"

namespace ofn {

struct Options {
  unsigned passes = kAllPasses;
  std::optional<int64_t> max_growth;  // by default, 1% and 64 KiB
  ExternalData external_data = ExternalData::kKeep;
  InterfaceOptions interface;
};

using OpCounts = std::map<std::string, int64_t>;

// Takes a model of one node, and answers with a TensorProto for each output, or with none.
using RunReference = std::function<std::vector<std::string>(std::string_view model)>;

class Job {
 public:
  // Without a `source`, external data is not loaded.
  Job(std::shared_ptr<const Blob> input, std::shared_ptr<Source> source, Options options, Runtime runtime,
      RunReference run_reference);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The data file's name counts towards the size. It is empty for a result in memory.
  void fold(std::string data_name);
  Saved save(Target& target);
  std::shared_ptr<Blob> serialize();
  // The labels of the result's nodes of that operator, which is named with its domain or without.
  std::vector<std::string> nodes_of_type(std::string_view op_type) const;

  OpCounts ops_before, ops_after;
  int64_t bytes_before = 0, bytes_after = 0;
  bool budget_ran_out = false;
  std::vector<Explanation> explanations;
  decltype(Session::applied) applied;
  std::vector<std::string> reference_nodes;
  Runtime runtime;

 private:
  Session start(unsigned passes);
  void attempt(unsigned passes, std::optional<int64_t> growth, int64_t baseline);
  int64_t allowance() const;
  int64_t largest_result(int64_t baseline) const;
  int64_t excess(int64_t baseline) const;
  std::vector<TensorPtr> evaluate_in_reference(const Node& node, int64_t opset, const std::vector<TensorPtr>& inputs);
  ModelLayout lay_out_for(const std::string& data_name, int64_t largest = INT64_MAX);

  std::shared_ptr<const Blob> input_;
  std::shared_ptr<Source> source_;
  std::string data_name_;
  Options options_;
  RunReference run_reference_;
  std::vector<LoadRisk> frozen_;
  std::unique_ptr<Model> model_;
  std::optional<ModelLayout> layout_;
};

}  // namespace ofn
