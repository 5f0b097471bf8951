#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// LayerNormalization, or without `centres` RMSNormalization.
struct LayerNorm {
  Formula input;
  const Value *scale, *bias;
  bool centres;
  float epsilon;
  int64_t axis = -1;
  const Value *mean = nullptr, *inverse_deviation = nullptr;  // the outputs that hold these, if there are any

  // The operator where the result may hold it, and otherwise its formula. It replaces the statistics that are read.
  Formula emit() const;
};

}  // namespace ofn
