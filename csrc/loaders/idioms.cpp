#include "loaders/idioms.h"

#include "ops/registry.h"

namespace ofn {
namespace {

constexpr int kLongestTail = 3;
constexpr int64_t kMostReaders = 8;

const Node* made_by(const Value* value, std::string_view op_types) {
  const Node* node = value && value->place == 0 ? value->producer : nullptr;
  return node && lists(op_types, node->op_type) ? node : nullptr;
}

bool is_only_read_by(const Value* value, std::string_view op_types) {
  return is_read(value) && value->uses <= kMostReaders &&
         value->all_uses([&](const Use& use) { return use.node && lists(op_types, use.node->op_type); });
}

bool is_recurrent_layout(const Node* node) { return node && made_by(node->input(0), "RNN GRU LSTM"); }

bool is_stored(const Value* value) { return value && (value->initializer || made_by(value, "Constant")); }

bool is_scaled_already(const Node& node) {
  if (node.op_type == "Mul") return std::ranges::any_of(node.inputs, is_stored);
  return node.op_type == "Div" && is_stored(node.input(1));
}

bool follows_core(const Value* value, int steps_left) {
  if (made_by(value, "Erf Sqrt InstanceNormalization")) return true;
  if (const Node* clip = made_by(value, "Clip")) return made_by(clip->input(0), "Add");
  const Node* node = made_by(value, "Add Cast Div Mul Reciprocal Reshape");
  if (!node || steps_left == 0 || is_scaled_already(*node)) return false;
  return std::ranges::any_of(node->inputs, [&](const Value* input) {
    return (node->op_type == "Add" && made_by(input, "Tanh")) || follows_core(input, steps_left - 1);
  });
}

bool is_quantized(const Value& weight, int steps_left) {
  int64_t readers = 0;
  bool found = false;
  weight.all_uses([&](const Use& use) {
    const OpRule* rule = use.node && use.input() == 0 && use.node->output() ? use.node->rule : nullptr;
    const bool passes_it_on = rule && steps_left > 0 && (rule->has(kMovesFirst) || lists("Cast Identity", rule->name));
    found = (rule && rule->has(kQuantizes)) || (passes_it_on && is_quantized(*use.node->output(), steps_left - 1));
    return !found && ++readers < kMostReaders;
  });
  return found;
}

}  // namespace

bool may_be_shared(const Tensor& weight, const Value& value) {
  return weight.shape().empty() || weight.type() == ElemType::kInt64 || !is_quantized(value, 2);
}

bool is_layout_of_an_idiom(const Node& node) {
  if (node.op_type == "Transpose" || node.op_type == "Squeeze") return is_recurrent_layout(&node);
  if (node.op_type != "Reshape") return false;
  return is_recurrent_layout(made_by(node.input(0), "Transpose")) || made_by(node.input(0), "InstanceNormalization") ||
         is_only_read_by(node.output(), "InstanceNormalization");
}

bool has_exported_layout(const Node& layer) { return is_only_read_by(layer.output(), "Transpose Squeeze"); }

bool awaits_its_scale(const Value& value) { return follows_core(&value, kLongestTail); }

bool is_mean_of_a_norm(const Node& node) {
  return node.op_type == "ReduceMean" && node.int_or("keepdims", 1) != 0 && is_only_read_by(node.output(), "Sub Add");
}

}  // namespace ofn
