// Why each Shape, each If and each node with constant inputs is still there.
#pragma once

#include "rewrite/session.h"

namespace ofn {

// onnxfold_native/explain.py has the words for each cause.
struct Explanation {
  std::string_view cause;
  std::string_view subject;  // the dimension, input or operator that is to blame, or the reason in words
  std::string_view op_type;
  std::string node;
};

// Needs the facts of the last walk.
std::vector<Explanation> explain(const Session& session);

}  // namespace ofn
