// Why each Shape, each If, each forbidden node, each idiom that was to be fused and each node with constant inputs is
// still there.
#pragma once

#include "finish/blame.h"
#include "rewrite/session.h"

namespace ofn {

// The nodes that the same causes keep. onnxfold_native/_explain/causes.py has the words for each cause.
struct Explanation {
  Causes causes;
  std::vector<const Node*> nodes;
};

// Needs the facts of the last walk. Each node is in one explanation at most.
std::vector<Explanation> explain(const Session& session);

}  // namespace ofn
