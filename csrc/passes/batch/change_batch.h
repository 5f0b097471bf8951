// Giving a model another batch, so that each row of the result answers as the original does on that row.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

struct BatchChange {
  int64_t old_size;
  std::optional<int64_t> new_size;  // otherwise it is dynamic
  // The axis that holds the rows, by name. The other inputs and outputs are the same for all rows.
  std::map<std::string, size_t> inputs, outputs = {};
  bool was_dynamic = false;  // as declared, and is now pinned to one row
};

// Whether the rule leaves alone the axes of 1 that show where the rows are, and helps to follow them.
bool prepares_for_another_batch(const RewriteRule& rule);

// The model has no functions. Fills in the outputs, and throws with the name of a node that would mix the rows.
void change_batch(Session& session, BatchChange& change);

}  // namespace ofn
