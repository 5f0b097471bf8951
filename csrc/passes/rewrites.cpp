#include "passes/rewrites.h"

#include "passes/fold_shapes.h"
#include "passes/fuse_weights.h"
#include "passes/simplify.h"

namespace ofn {

std::span<const Rewrite> all_rewrites() {
  // Shapes go first: a constant target is what lets views merge. Weights go last, since they cost the most.
  static constexpr Rewrite kRewrites[] = {
      {"reuse_shape_value", kFoldShapes, "", reuse_shape_value},
      {"read_at_origin", kFoldShapes, "", read_at_origin},
      {"assemble_shape_value", kFoldShapes, "", assemble_shape_value},
      {"fix_reshape_target", kFoldShapes, "Reshape", fix_reshape_target},
      {"fix_expand_target", kFoldShapes, "Expand", fix_expand_target},
      {"fix_slice_bounds", kFoldShapes, "Slice", fix_slice_bounds},
      {"merge_transposes", kSimplify, "Transpose", merge_transposes},
      {"merge_views", kSimplify, "", merge_views},
      {"lift_elementwise_out_of_views", kSimplify, "", lift_elementwise_out_of_views},
      {"merge_slices", kSimplify, "Slice", merge_slices},
      {"flatten_concat", kSimplify, "Concat", flatten_concat},
      {"merge_casts", kSimplify, "Cast", merge_casts},
      {"cast_like_to_cast", kSimplify, "CastLike", cast_like_to_cast},
      {"split_for_sequence_at", kSimplify, "SequenceAt", split_for_sequence_at},
      {"concat_for_sequence", kSimplify, "ConcatFromSequence", concat_for_sequence},
      {"pad_into_conv", kSimplify, "Conv", pad_into_conv},
      {"transpose_into_gemm", kSimplify, "Gemm", transpose_into_gemm},
      {"transpose_into_gemm", kSimplify, "MatMul", transpose_into_gemm},
      {"add_into_gemm", kSimplify, "Add", add_into_gemm},
      {"fuse_weights", kFuseWeights, "BatchNormalization", fuse_weights},
      {"fuse_weights", kFuseWeights, "Mul", fuse_weights},
      {"fuse_weights", kFuseWeights, "Div", fuse_weights},
      {"fuse_weights", kFuseWeights, "Add", fuse_weights},
      {"fuse_weights", kFuseWeights, "Sub", fuse_weights},
  };
  return kRewrites;
}

}  // namespace ofn
