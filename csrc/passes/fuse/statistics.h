// The means and deviations in a norm that is spelled out. Each is taken over the last axes, and keeps them.
#pragma once

#include "passes/fuse/spelling.h"

namespace ofn {

// (data - its mean) / sqrt(its variance + epsilon), or without centring, data / sqrt(mean(data^2) + epsilon).
struct Normalization {
  const Value* data;  // before any widening
  size_t axis;        // the first of those that it is taken over
  bool is_centred;
  double epsilon = 0;
  std::vector<const Value*> scales = {};
  const Value* bias = nullptr;
};

// The norm that ends in `node`, which is an Add, a Div or a Mul, if nothing else reads its steps.
std::optional<Normalization> normalization_in(Rewriter& rewriter, const Node& node);

// The x of x x or of x^2, or null.
const Value* base_of_square(Spelling& spelling, const Value* value);
// The x of x^exponent, or of Sqrt(x) for 0.5, or null.
const Value* base_of_power(Spelling& spelling, const Value* value, double exponent);

}  // namespace ofn
