// Groups of nodes that runtimes and converters match as one layer. A shorter spelling would cost them the match.
#pragma once

#include "ir/graph.h"

namespace ofn {

// The Reshapes around GroupNorm's InstanceNormalization, and the nodes that lay out a recurrent layer's output.
bool is_layout_of_an_idiom(const Node& node);
// Whether only such nodes read the output of this recurrent layer.
bool has_exported_layout(const Node& layer);
// Whether scaling `value` by a constant is the last step of GELU, HardSwish, HardSigmoid or a norm.
bool awaits_its_scale(const Value& value);
// The mean or the variance in a norm that is spelled out, which is matched only along the last axes.
bool is_mean_of_a_norm(const Node& node);
// Whether the constant `value`, which holds `weight`, may become one with its equal. TensorRT needs a weight of its own
// for each quantizer, so tools clone them.
bool may_be_shared(const Tensor& weight, const Value& value);

}  // namespace ofn
