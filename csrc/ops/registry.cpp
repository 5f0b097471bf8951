#include "ops/registry.h"

#include "ir/name_map.h"

namespace ofn {

bool lists(std::string_view words, std::string_view word) {
  if (word.empty() || word.find(' ') != word.npos) return false;
  for (size_t begin = words.find(word); begin != words.npos; begin = words.find(word, begin + 1)) {
    const size_t end = begin + word.size();
    if ((begin == 0 || words[begin - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

const OpRules& all_rules() {
  static const OpRules rules = [] {
    OpRules all;
    all.reserve(256);
    for (const auto add : {add_arithmetic_ops,       add_attention_ops, add_axis_ops,          add_cast_ops,
                           add_concat_ops,           add_contrib_ops,   add_control_flow_ops,  add_convolution_ops,
                           add_float_function_ops,   add_gather_ops,    add_generator_ops,     add_layout_ops,
                           add_matmul_ops,           add_network_ops,   add_pad_ops,           add_quantization_ops,
                           add_reduce_ops,           add_reshape_ops,   add_resize_ops,        add_scatter_ops,
                           add_sequence_ops,         add_signal_ops,    add_slice_ops,         add_text_ops,
                           add_machine_learning_ops, add_einsum_ops,    add_quantized_form_ops}) {
      add(all);
    }
    return all;
  }();
  return rules;
}

const OpRule* find_rule(const Node& node, const Opsets& opsets) {
  static const auto by_name = [] {
    NameMap<std::vector<const OpRule*>> index;
    for (const OpRule& rule : all_rules()) index[rule.name].push_back(&rule);
    return index;
  }();
  const auto* named = by_name.find(node.op_type);
  const auto opset = opsets.find(node.domain);
  if (!named || node.callee || node.outputs.empty() || opset == opsets.end()) return nullptr;
  const int64_t version = opset->second;
  const int64_t oldest = node.domain.empty() ? kOldestOpset : 1;
  const int64_t newest = node.domain.empty() ? kNewestOpset : node.domain == "ai.onnx.ml" ? kNewestMlOpset : 1;
  if (version < oldest || version > newest) return nullptr;

  for (const OpRule* candidate : *named) {
    const OpRule& rule = *candidate;
    if (rule.domain != node.domain || version < rule.since) continue;
    const auto understood = [&](const Attribute& attribute) {
      if (!attribute.reference.empty() || (!attribute.graphs.empty() && !rule.has(kControlFlow))) return false;
      return rule.attributes == "*" || lists(rule.attributes, attribute.name);
    };
    return std::ranges::all_of(node.attributes, understood) ? &rule : nullptr;
  }
  return nullptr;
}

void same_as_input(Op& op) { op.set_like(0, 0); }

std::optional<Shape> shape_as_if(std::string_view op_type, const Op& op, const std::vector<Type>& inputs) {
  constexpr int64_t kAnyCommonOpset = 13;
  std::vector<Facts> facts;
  for (const Type& type : inputs) facts.push_back(Facts::of(type));
  Op plain(op.node, kAnyCommonOpset, op.runtime);
  for (const Facts& input : facts) plain.inputs.push_back(&input);
  plain.outputs.resize(1);
  std::ranges::find(all_rules(), op_type, &OpRule::name)->infer(plain);
  return plain.outputs[0].type.shape;
}

}  // namespace ofn
