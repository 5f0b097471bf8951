// One model, from its bytes to its result.
#pragma once

#include "io/target.h"
#include "job/pipeline.h"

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
  // The labels of the result's nodes that `profile` forbids, by the operator as it names that.
  std::map<std::string_view, std::vector<std::string>> forbidden_nodes(const Profile& profile) const;

 private:
  Task task_;
  Folded folded_;
};

}  // namespace ofn
