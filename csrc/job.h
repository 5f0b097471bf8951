// One model, from its bytes to its result.
#pragma once

#include "io/target.h"
#include "pipeline.h"

namespace ofn {

class Job {
 public:
  // Folds the model.
  explicit Job(Task task) : task_(std::move(task)), folded_(run_pipeline(task_)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  Saved save(Target& target);
  std::shared_ptr<Blob> serialize() const;

  const Folded& folded() const { return folded_; }
  const Session& session() const { return folded_.attempt->session(); }
  // The labels of the result's nodes of that operator, which is named with its domain or without.
  std::vector<std::string> nodes_of_type(std::string_view op_type) const;

 private:
  Task task_;
  Folded folded_;
};

}  // namespace ofn
