#include "rewrite/last_digits.h"

#include <cmath>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ops/registry.h"

namespace ofn {
namespace {

using NodeTest = bool (*)(const Node&);

bool is_quantizer(const Node& node) {
  return lists("DynamicQuantizeLSTM DynamicQuantizeLinear DynamicQuantizeMatMul QuantizeLinear", node.op_type);
}

// The first input in which the node has steps.
std::optional<size_t> first_stepped_input(const Node& node) {
  constexpr std::string_view kSteps =
      "ArgMax ArgMin Binarizer CastLike Ceil Equal Floor Greater GreaterOrEqual Hardmax LabelEncoder Less LessOrEqual "
      "Mod NonMaxSuppression NonZero OneHot OneHotEncoder Range Round Shrink Sign ThresholdedRelu TopK TreeEnsemble "
      "TreeEnsembleClassifier TreeEnsembleRegressor Unique";
  if (node.op_type == "Cast") {
    const Attribute* to = node.find("to");
    return to && is_arithmetic(ElemType(to->integer)) && is_float(ElemType(to->integer)) ? std::nullopt
                                                                                         : std::optional<size_t>(0);
  }
  if (lists(kSteps, node.op_type) || is_quantizer(node) || (node.op_type == "MaxPool" && node.output(1))) return 0;
  if (lists("MaxRoiPool Resize RoiAlign Upsample", node.op_type)) return 1;
  const Attribute* mode = node.op_type == "GridSample" ? node.find("mode") : nullptr;
  return mode && mode->string == "nearest" ? std::optional<size_t>(1) : std::nullopt;
}

// The stored numbers of a weight, in whatever order.
TensorPtr numbers_of(const Value* weight) {
  constexpr int kMostSteps = 4;
  for (int step = 0; weight && step < kMostSteps; ++step) {
    const Node* node = weight->producer;
    if (!node) return weight->initializer;
    const Attribute* contents = node->is("Constant") ? node->find("value") : nullptr;
    if (contents && !contents->tensors.empty()) return contents->tensors[0];
    weight = lists("Cast Identity Reshape Squeeze Transpose Unsqueeze", node->op_type) ? node->input(0) : nullptr;
  }
  return nullptr;
}

// The numbers of a filter that a person wrote are whole, or short as 3/16 is, or few.
bool looks_trained(const Tensor& weight) try {
  constexpr int64_t kSampled = 512;
  constexpr int kShortBits = 6;
  constexpr size_t kFew = 3;
  if (!weight.has_value() || !is_float(weight.type())) return false;
  std::vector<double> numbers(std::min(weight.count(), kSampled));
  widen(weight.type(), weight.read_head(std::ssize(numbers)).data, std::ssize(numbers), numbers.data());
  std::erase(numbers, 0);
  std::set<double> some_sizes;
  size_t long_numbers = 0;
  for (const double number : numbers) {
    int exponent;
    const double digits = std::ldexp(std::frexp(number, &exponent), kShortBits);
    if (digits == std::trunc(digits) || number == std::trunc(number) || std::isnan(number)) continue;
    ++long_numbers;
    if (some_sizes.size() <= kFew) some_sizes.insert(std::fabs(number));
  }
  return some_sizes.size() > kFew && 2 * long_numbers > numbers.size();
} catch (const Declined&) {
  return false;
}

bool is_trained_layer(const Node& node) {
  if (!node.rule || !lists("Conv ConvTranspose GRU Gemm LSTM MatMul RNN", node.op_type)) return false;
  return std::ranges::any_of(std::array{node.input(1), node.input(0)}, [](const Value* operand) {
    const TensorPtr weight = numbers_of(operand);
    return weight && looks_trained(*weight);
  });
}

// By their origins, the nodes whose numbers reach one of the `open` values without passing a barrier.
std::vector<bool> nodes_before(const Model& model, std::vector<const Value*> open, NodeTest is_barrier) {
  if (open.empty()) return {};
  // A body's inputs come from the nodes that run it, and their results from the body.
  std::unordered_multimap<const Graph*, const Node*> runners;
  const auto for_each_body = [](const Node& node, const auto& visit) {
    node.for_each_subgraph(visit);
    if (node.callee) visit(*node.callee->body);
  };
  for_each_live_node(
      model, [&](const Node& node) { for_each_body(node, [&](const Graph& body) { runners.emplace(&body, &node); }); });

  std::vector<bool> found(model.all_nodes().size());
  std::unordered_set<const void*> seen;
  const auto reach = [&](const Node& node) {
    if (node.is("Shape") || node.is("Size") || !seen.insert(&node).second || is_barrier(node)) return;
    found[node.origin] = true;
    open.insert(open.end(), node.inputs.begin(), node.inputs.end());
    for_each_body(node, [&](const Graph& body) {
      if (!seen.insert(&body.outputs).second) return;
      for (const Declaration* output : body.outputs) open.push_back(output->value);
    });
  };
  while (!open.empty()) {
    const Value* value = open.back();
    open.pop_back();
    if (value && value->producer) reach(*value->producer);
    if (!value || !value->is_input || !seen.insert(&value->graph->inputs).second) continue;
    for (auto [runner, end] = runners.equal_range(value->graph); runner != end; ++runner) reach(*runner->second);
  }
  return found;
}

bool has(const std::vector<bool>& origins, const Node& node) {
  return node.origin < origins.size() && origins[node.origin];
}

}  // namespace

bool is_inexact_anyway(const Node& node) {
  constexpr std::string_view kRounding =
      "Attention Erf Gelu GroupNormalization InstanceNormalization LayerNormalization Mish RMSNormalization Sigmoid "
      "Softmax Softplus Sqrt Swish Tanh";
  return lists(kRounding, node.op_type) || is_trained_layer(node);
}

bool LastDigits::lead_to_a_step(const Node& node) {
  if (!before_steps_) {
    std::vector<const Value*> stepped;
    std::unordered_set<const OpRule*> without_steps;  // whatever their attributes
    for_each_live_node(model_, [&](const Node& step) {
      if (step.inputs.empty() || (step.rule && without_steps.contains(step.rule))) return;
      if (!lists("Cast GridSample MaxPool", step.op_type) && !first_stepped_input(step))
        without_steps.insert(step.rule);
      for (size_t input = first_stepped_input(step).value_or(step.inputs.size()); input < step.inputs.size(); ++input)
        stepped.push_back(step.inputs[input]);
    });
    before_steps_ = nodes_before(model_, std::move(stepped), is_trained_layer);
  }
  return has(*before_steps_, node);
}

bool LastDigits::lead_to_a_quantizer(const Node& node) {
  if (!before_quantizers_) {
    std::vector<const Value*> quantized;
    for_each_live_node(model_, [&](const Node& step) {
      if (is_quantizer(step)) quantized.insert(quantized.end(), step.inputs.begin(), step.inputs.end());
    });
    before_quantizers_ = nodes_before(model_, std::move(quantized), [](const Node&) { return false; });
  }
  return has(*before_quantizers_, node);
}

}  // namespace ofn
