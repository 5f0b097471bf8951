// What the analysis can tell of a run before anyone starts it.
#pragma once

#include "job/attempt.h"

namespace ofn {

// Of a tensor, or 0 if a size is unknown.
int64_t known_bytes(const Type& type);

// The first node that always runs and is proved to fail, in words and with the sizes of its inputs.
std::optional<std::string> certain_failure(const Analysis& analysis);

// The most bytes that the nodes' results hold at one time. A size that is not known counts as nothing.
int64_t peak_bytes(const Analysis& analysis);

// The model with the task's pins and cuts, analysed with more sizes for its inputs. -1 leaves an axis open.
std::unique_ptr<Attempt> analyse_with_shapes(Task& task, const std::map<std::string, Ints>& shapes,
                                             Analysis::Trust trust = Analysis::Trust::kNoName);

}  // namespace ofn
