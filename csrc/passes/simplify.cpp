#include "passes/simplify.h"

namespace ofn {

Value* simplify(Driver& driver, Node& node) {
  // clang-format off
  static constexpr std::pair<std::string_view, Rewrite> kRewrites[] = {
      {"Transpose", merge_transposes},
      {"Transpose", merge_views},
      {"Slice", merge_slices},
      {"Concat", flatten_concat},
      {"Cast", merge_casts},
      {"CastLike", cast_like_to_cast},
      {"SequenceAt", split_for_sequence_at},
      {"ConcatFromSequence", concat_for_sequence},
      {"Conv", pad_into_conv},
      {"Gemm", transpose_into_gemm},
      {"MatMul", transpose_into_gemm},
      {"Add", add_into_gemm},
  };
  // clang-format on
  if (node.leftover.cause != Leftover::Cause::kNone && !node.is("CastLike")) return nullptr;
  if (node.rule->has(kView)) {
    Value* merged = merge_views(driver, node);
    return merged ? merged : lift_elementwise_out_of_views(driver, node);
  }
  for (const auto& [op_type, rewrite] : kRewrites) {
    if (Value* simpler = node.is(op_type) ? rewrite(driver, node) : nullptr) return simpler;
  }
  return nullptr;
}

}  // namespace ofn
