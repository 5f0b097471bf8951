// One model, from its bytes to its result.
#pragma once

#include "finish/refusals.h"
#include "finish/rejections.h"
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
  // What `profile` rejects of the result.
  std::vector<Rejection> rejections(const Profile& profile);
  std::vector<Refusal> refusals(const Converter& converter);

 private:
  void analyse_if_not_yet();

  Task task_;
  Folded folded_;
};

}  // namespace ofn
