// The order of a job's steps, and every loop and retry among them.
#pragma once

#include "finish/explain.h"
#include "job/attempt.h"

namespace ofn {

struct Folded {
  std::unique_ptr<Attempt> attempt;  // the last, which owns the model
  ModelLayout layout;
  std::vector<Explanation> explanations;
  OpCounts ops_before;
  bool budget_ran_out = false;
  std::string why_versions_stay;  // as they are, though the converter wants others
};

// Pins and cuts, and answers with the changes of size that are still to be proved.
SizeChanges change_interface(Session& session, const InterfaceOptions& options);

// The task must outlive the result.
Folded run_pipeline(Task& task);

}  // namespace ofn
