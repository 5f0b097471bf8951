// A Loop that never runs has no values to take the shape of a scan output from. ONNX Runtime then takes the sizes that
// it inferred for the body's result as it loaded the model, and 0 for the others. A fold must not change what it
// infers.
#pragma once

#include "ir/editor.h"
#include "loaders/protection.h"

namespace ofn {

bool has_scan_outputs(const Model& model);

// Writes into the body's declarations the sizes that a loader is sure to infer, which is all that the analysis believes
// of such an output. Answers with the Loops of which a loader may or may not know more. The analysis has walked the
// model, and no edit so far has told a loader more of these results.
std::vector<Hazard> settle_empty_loops(Editor& editor, const Analysis& analysis, bool is_pinned);

// Such a Loop starts wherever the original answers, even if an edit removes the proof.
using Origins = std::unordered_set<size_t>;
Origins loops_that_start(const Analysis& analysis);

// After edits: the Loops that were settled and not hidden, and of whose scan outputs more can now be inferred.
std::vector<Hazard> unsettled_by_edits(const Analysis& analysis, const Protection& protection, const Origins& starting);

}  // namespace ofn
