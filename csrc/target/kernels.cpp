#include "target/kernels.h"

#include "target/legality.h"

namespace ofn {
namespace {

constexpr uint32_t bit(ElemType type) { return 1u << int(type); }

uint32_t common_types(std::string_view op_type) {
  using enum ElemType;
  constexpr uint32_t kFloats = bit(kFloat) | bit(kFloat16), kIntegers = bit(kInt32) | bit(kInt64);
  constexpr uint32_t kAllButNarrow = (bit(kBfloat16) << 1) - 1 - bit(kComplex64) - bit(kComplex128) - bit(kUnknown);
  constexpr std::pair<std::string_view, uint32_t> kKernels[] = {
      {"Cast CastLike Compress Concat Flatten Gather GatherElements GatherND Identity Reshape ScatterND "
       "SequenceConstruct Shape Slice Split Squeeze Transpose Unsqueeze",
       kAllButNarrow},
      {"Abs Add Div Equal Greater Less MatMul Max Min Mul Neg Range Size Sub Where",
       kFloats | bit(kDouble) | kIntegers},
      {"GreaterOrEqual LessOrEqual ReduceMax ReduceMin ReduceSum Tile", kFloats | bit(kDouble) | kIntegers},
      {"Exp Gemm Log Pow Reciprocal ReduceMean Relu Sigmoid Softmax Sqrt Tanh", kFloats | bit(kDouble)},
      {"Expand", kFloats | bit(kDouble) | kIntegers | bit(kBool) | bit(kUint8)},
      {"ConstantOfShape", bit(kInt64)},
      {"MatMulInteger", bit(kInt8) | bit(kUint8)},
      {"NonZero", kFloats | kIntegers | bit(kBool) | bit(kUint8)},
      {"CumSum Pad", kFloats | bit(kDouble) | kIntegers},
      {"Mod ReduceProd", kFloats | kIntegers},
      {"Ceil Floor Round Sign", kFloats | bit(kDouble)},
      {"DequantizeLinear",
       bit(kInt8) | bit(kUint8) | bit(kInt16) | bit(kUint16) | bit(kInt32) | bit(kInt4) | bit(kUint4)},
      {"And If Not Or Xor", bit(kBool)},
  };
  for (const auto& [op_types, types] : kKernels) {
    if (lists(op_types, op_type)) return types;
  }
  return kFloats;
}

}  // namespace

bool has_lost_its_kernel(std::string_view op_type, int64_t opset) {
  constexpr std::pair<int64_t, std::string_view> kLostAt[] = {
      {22, "Bernoulli GlobalLpPool MaxRoiPool Multinomial RoiAlign"},
      {22, "RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
      {25, "Swish"},
      {28, "DequantizeLinear Optional OptionalGetElement OptionalHasElement QuantizeLinear"},
  };
  return std::ranges::any_of(kLostAt,
                             [&](const auto& lost) { return opset >= lost.first && lists(lost.second, op_type); });
}

bool is_run_as_a_function(const Node& node, int64_t opset) {
  constexpr std::string_view kWithoutKernel =
      "Bernoulli CausalConvWithState CenterCropPad GeGLU GroupNormalization GroupedMatMul HardSwish LinearAttention "
      "LogCumSumExp Mish NegativeLogLikelihoodLoss Pack SequenceMap SoftmaxCrossEntropyLoss SwiGLU Swish Unpack";
  return (node.domain.empty() && lists(kWithoutKernel, node.op_type)) || (node.is("Attention") && opset >= 25);
}

bool may_lack_a_kernel(const Analysis& analysis, const Node& node) {
  constexpr std::string_view kWithKernelsForFewTypes =
      "Attention Celu Elu Gelu HardSigmoid LeakyRelu LogSoftmax PRelu ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
      "ReduceSumSquare Relu Selu Softmax Softplus Softsign ThresholdedRelu";
  if (is_run_as_a_function(node, default_opset(analysis.model.opsets))) return true;
  if (!node.domain.empty() || !lists(kWithKernelsForFewTypes, node.op_type) || !node.input(0)) return false;
  const ElemType type = analysis.facts(*node.input(0)).type.elem;
  return type == ElemType::kFloat16 || !has_common_kernel(node.op_type, type);
}

bool is_expanded_on_loading(const Analysis& analysis, const Node& node) {
  return node.callee || node.is("CastLike") || may_lack_a_kernel(analysis, node);
}

bool may_not_load(const Analysis& analysis, const Graph& sequence_map_body) {
  bool lacks_a_kernel = false;
  for_each_node(sequence_map_body, [&](const Node& node) { lacks_a_kernel |= may_lack_a_kernel(analysis, node); });
  const auto is_expanded = [&](const Node* node) { return is_expanded_on_loading(analysis, *node); };
  return lacks_a_kernel && std::ranges::any_of(sequence_map_body.nodes, is_expanded);
}

bool ends_function_in_cast(const Value& output, const Value& replacement) {
  const auto is_cast = [](const Node* node) { return node && (node->is("Cast") || node->is("CastLike")); };
  return output.graph->role == Graph::Role::kFunction && is_cast(replacement.producer) && !is_cast(output.producer);
}

bool is_empty_start_of_loop(const Value& value, const Tensor& tensor) {
  return tensor.count() == 0 && !value.producer->is("Constant") &&
         !value.all_uses([](const Use& use) { return !use.node || !use.node->is("Loop"); });
}

bool has_common_kernel(std::string_view op_type, ElemType type) {
  return is_known(type) && (common_types(op_type) & bit(type));
}

const Value* kernel_operand(const Node& node) { return node.op_type == "Where" ? node.input(1) : node.input(0); }

bool has_common_kernel(const Analysis& analysis, const Node& node) {
  const Value* operand = kernel_operand(node);
  if (!operand) return true;
  uint32_t possible = possible_types(analysis, *operand).tensors;
  // No runtime has complex numbers, so a value of unknown type is not one.
  if (!is_known(analysis.facts(*operand).type.elem))
    possible &= ~(bit(ElemType::kComplex64) | bit(ElemType::kComplex128));
  return !(possible & ~common_types(node.op_type));
}

}  // namespace ofn
