#include "loaders/legality.h"

#include "ops/schemas.h"

namespace ofn {
namespace {

const Schema* schema_here(const Analysis& analysis, std::string_view op_type) {
  const Schema* schema = find_schema(op_type, analysis.opset());
  const auto agrees = [&](int64_t opset) { return schema == find_schema(op_type, opset); };
  const Model& model = analysis.model;
  if (analysis.is_in_function() && !agrees(default_opset(model.opsets))) return nullptr;
  return !model.overridden_opset || agrees(model.overridden_opset) ? schema : nullptr;
}

// The inputs of a function have no types, but the nodes around a value narrow down what it can be.
TypeSet possible_types(const Analysis& analysis, const Value& value, int depth = 0) {
  constexpr int kDeepest = 8, kMostReaders = 8;
  const Type& type = analysis.facts(value).type;
  TypeSet possible = TypeSet::of(type);
  if (is_known(type.elem)) return possible;
  const auto schema_of = [&](const Node* node) {
    return node && node->rule && node->domain.empty() ? find_schema(node->op_type, analysis.opset()) : nullptr;
  };
  int readers = 0;
  value.all_uses([&](const Use& use) {
    if (const Schema* schema = schema_of(use.node))
      possible = possible & schema->types_of(schema->input_letter(use.input()));
    return ++readers < kMostReaders;
  });
  const Schema* schema = schema_of(value.producer);
  if (!schema) return possible;
  const char letter = schema->output_letter(value.place);
  const bool passes_type_on =
      !value.producer->has_subgraphs && value.producer->input(0) && schema->input_letter(0) == letter;
  if (passes_type_on && depth < kDeepest)
    possible = possible & possible_types(analysis, *value.producer->input(0), depth + 1);
  return possible & schema->types_of(letter);
}

// The specification says so in words, and not in its schemas.
bool must_be_scalar(const Node& node, size_t input) {
  return (node.op_type == "Clip" && input > 0) || node.op_type == "Range";
}

constexpr uint32_t bit(ElemType type) { return 1u << int(type); }

uint32_t common_types(std::string_view op_type) {
  using enum ElemType;
  constexpr uint32_t kFloats = bit(kFloat) | bit(kFloat16), kIntegers = bit(kInt32) | bit(kInt64);
  constexpr uint32_t kAllButNarrow = (bit(kBfloat16) << 1) - 1 - bit(kComplex64) - bit(kComplex128) - bit(kUnknown);
  constexpr std::pair<std::string_view, uint32_t> kKernels[] = {
      {"Cast CastLike Concat Flatten Gather Identity Reshape Shape Slice Split Squeeze Transpose Unsqueeze",
       kAllButNarrow},
      {"Abs Add Div Equal Expand Greater Less MatMul Max Min Mul Neg Range Size Sub Where",
       kFloats | bit(kDouble) | kIntegers},
      {"GreaterOrEqual LessOrEqual ReduceMax ReduceMin ReduceSum Tile", kFloats | bit(kDouble) | kIntegers},
      {"Exp Gemm Log Pow Reciprocal ReduceMean Relu Sigmoid Softmax Sqrt Tanh", kFloats | bit(kDouble)},
      {"ConstantOfShape", bit(kInt64)},
      {"And Not Or Xor", bit(kBool)},
  };
  for (const auto& [op_types, types] : kKernels) {
    if (lists(op_types, op_type)) return types;
  }
  return kFloats;
}

}  // namespace

bool is_legal(const Analysis& analysis, const Node& node) {
  const Schema* schema = schema_here(analysis, node.op_type);
  if (!schema || std::ssize(node.inputs) < schema->least_inputs) return false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Value* input = node.inputs[index];
    if (!schema->input_letter(index)) return false;
    if (!input) continue;
    const auto& shape = analysis.facts(*input).type.shape;
    if (must_be_scalar(node, index) && !(shape && shape->empty())) return false;
    if (!schema->types_of(schema->input_letter(index)).contains(possible_types(analysis, *input))) return false;
  }
  for (const Value* output : node.outputs) {
    const char letter = schema->output_letter(output->place);
    if (!letter || !schema->types_of(letter).contains(possible_types(analysis, *output))) return false;
  }
  return std::ranges::all_of(node.attributes,
                             [&](const Attribute& attribute) { return lists(schema->attributes, attribute.name); });
}

bool can_hold_constant(const Analysis& analysis, const Graph& graph, ElemType type) {
  const bool gets_initializers =
      !analysis.is_in_function() && (graph.role == Graph::Role::kMain || analysis.model.ir_version >= 4);
  if (gets_initializers) return true;
  const Schema* schema = schema_here(analysis, "Constant");
  return schema && schema->types_of(schema->output_letter(0)).contains(TypeSet::of(Type::tensor(type)));
}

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
