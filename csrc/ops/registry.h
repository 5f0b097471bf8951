// One entry for each operator that we know.
#pragma once

#include "ops/op.h"

namespace ofn {

constexpr int64_t kOldestOpset = 7, kNewestOpset = 29, kNewestMlOpset = 5;
constexpr std::string_view kOnnxRuntimeDomain = "com.microsoft";

enum Trait : unsigned {
  kMovesFirst = 1 << 0,      // only moves the elements of its first input, so it can move expressions too
  kMovesAll = 1 << 1,        // the same, of all its inputs
  kElementwise = 1 << 2,     // each output element depends on the broadcast inputs at its own position
  kView = 1 << 3,            // the first input under another shape
  kRandom = 1 << 4,          // never constant, never merged
  kQuantizes = 1 << 5,       // stays, because runtimes match on it
  kReference = 1 << 6,       // evaluated by onnx.reference
  kSizedByValues = 1 << 7,   // its shape depends on values, and its size is bounded by its inputs'
  kKnownFromFacts = 1 << 8,  // `infer` itself gives the constant
  kControlFlow = 1 << 9,     // typed and evaluated by the analysis, which can enter its bodies
};

using Rule = std::function<void(Op&)>;

struct OpRule {
  std::string_view name;
  int64_t since;
  std::string_view attributes;  // all that the rules understand, between spaces; "*" if none can change a shape unseen
  Rule infer;
  Rule evaluate = {};
  unsigned traits = 0;
  Rule symbolic = {};  // sets the first output's `elements`
  std::string_view domain = {};

  bool has(unsigned any_trait) const { return traits & any_trait; }
};

using OpRules = std::vector<OpRule>;

const OpRules& all_rules();

// Null for an operator, an opset or an attribute that we do not know.
const OpRule* find_rule(const Node& node, const Opsets& opsets);

// Whether `word` is among `words`, which stand between spaces.
bool lists(std::string_view words, std::string_view word);

// Rules that many operators share.
void same_as_input(Op& op);
// The shape that a standard operator would give, with the attributes of this node and inputs of those types.
std::optional<Shape> shape_as_if(std::string_view op_type, const Op& op, const std::vector<Type>& inputs);

// The families.
void add_arithmetic_ops(OpRules& rules);
void add_attention_ops(OpRules& rules);
void add_axis_ops(OpRules& rules);
void add_cast_ops(OpRules& rules);
void add_concat_ops(OpRules& rules);
void add_contrib_ops(OpRules& rules);
void add_control_flow_ops(OpRules& rules);
void add_convolution_ops(OpRules& rules);
void add_einsum_ops(OpRules& rules);
void add_float_function_ops(OpRules& rules);
void add_gather_ops(OpRules& rules);
void add_generator_ops(OpRules& rules);
void add_layout_ops(OpRules& rules);
void add_machine_learning_ops(OpRules& rules);
void add_matmul_ops(OpRules& rules);
void add_network_ops(OpRules& rules);
void add_pad_ops(OpRules& rules);
void add_quantization_ops(OpRules& rules);
void add_quantized_form_ops(OpRules& rules);
void add_reduce_ops(OpRules& rules);
void add_reshape_ops(OpRules& rules);
void add_resize_ops(OpRules& rules);
void add_scatter_ops(OpRules& rules);
void add_sequence_ops(OpRules& rules);
void add_signal_ops(OpRules& rules);
void add_slice_ops(OpRules& rules);
void add_text_ops(OpRules& rules);

}  // namespace ofn
