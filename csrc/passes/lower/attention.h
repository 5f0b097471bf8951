// Attention and rotary embeddings: the operator where the result may hold it, and otherwise its formula.
#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

// Between [batch, sequence, heads * size] and [batch, heads, sequence, size].
Formula with_heads_apart(Formula packed, int64_t heads);
Formula with_heads_packed(Formula apart);

// Answers with both conditions, of which the first may be null.
inline Formula and_also(const Value* earlier, Formula further) {
  return earlier ? further.combine("And", earlier) : further;
}

struct Attending {
  Formula queries, keys, values;  // with their heads apart
  // These broadcast to the scores, and have their last axis in full. Either may be null.
  const Value* bias = nullptr;
  const Value* is_visible = nullptr;
  std::optional<float> scale = {};
  float softcap = 0;
  bool bias_may_be_lowest = true;

  Formula emit() const;
};

// `x` has its heads apart, and the tables are [position, half of what is turned].
Formula emit_rotary(Formula x, const Value* cosines, const Value* sines, Formula positions, bool is_interleaved);

}  // namespace ofn
