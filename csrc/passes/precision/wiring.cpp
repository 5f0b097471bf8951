#include "passes/precision/wiring.h"

#include <unordered_map>

#include "ops/schemas.h"

namespace ofn {
namespace {

// ONNX Runtime's own operators that have one float type, with the outputs that are float32 in any case.
std::optional<std::string_view> fixed_outputs_of_vendor_operator(std::string_view op_type) {
  if (lists("LayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization", op_type)) return "12";
  if (op_type == "SimplifiedLayerNormalization") return "1";
  constexpr std::string_view kUniform =
      "Attention BiasGelu EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul Gelu GroupQueryAttention "
      "MultiHeadAttention QuickGelu RotaryEmbedding";
  return lists(kUniform, op_type) ? std::optional("") : std::nullopt;
}

bool is_quantized(std::string_view op_type) {
  return op_type.starts_with("QLinear") || op_type.find("uantize") != op_type.npos ||
         lists("MatMulIntegerToFloat MatMulNBits QAttention QGemm", op_type);
}

class WiringBuilder {
 public:
  WiringBuilder(const Analysis& analysis, Wiring& wiring) : analysis_(analysis), wiring_(wiring) {}

  void build() {
    for_each_graph(*analysis_.model.graph, [&](const Graph& graph) {
      if (!analysis_.was_walked(graph)) return;
      for_each_value(graph, [&](const Value& value) { add_wire(value); });
      graphs_.push_back(&graph);
    });
    for (const Graph* graph : graphs_) {
      for (const Node* node : graph->nodes) add_units(*node);
    }
    for (Wire& wire : wiring_.wires) {
      if (wire.value->keeps_name && wire.giver >= 0) wiring_.units[wire.giver].keep("an unknown operator reads it");
      wire.value->all_uses([&](const Use& use) {
        const auto found = readers_.find(&use);
        wire.readers.push_back({&use, found == readers_.end() ? Wire::kFixed : found->second});
        return true;
      });
    }
  }

 private:
  const Type& type_of(const Value& value) const { return analysis_.facts(value).type; }
  int wire_of(const Value* value) const { return value ? numbers_.at(*value) - 1 : -1; }

  void add_wire(const Value& value) {
    if (innermost(type_of(value)).elem != wiring_.from) return;
    const TensorPtr stored = value.keeps_name ? nullptr : stored_constant(analysis_, value);
    const bool is_weight = stored && !stored->is_sparse() && (!value.is_input || analysis_.model.ir_version < 4);
    wiring_.wires.push_back({&value, Wire::kFixed, is_weight ? stored : nullptr, !type_of(value).element});
    numbers_[value] = int(wiring_.wires.size());
  }

  Unit& new_unit(const Node& node) { return wiring_.units.emplace_back(Unit{&node}); }
  int newest() const { return int(wiring_.units.size()) - 1; }

  // These two join a value to the newest unit.
  void join_read(const Value* value, const Use* use) {
    note_if_untyped(value);
    if (wire_of(value) < 0) return;
    wiring_.units.back().reads.push_back(wire_of(value));
    readers_[use] = newest();
  }
  void join_result(const Value* value) {
    note_if_untyped(value);
    if (wire_of(value) < 0) return;
    wiring_.units.back().gives.push_back(wire_of(value));
    wiring_.wires[wire_of(value)].giver = newest();
  }
  void note_if_untyped(const Value* value) {
    if (value && !is_known(innermost(type_of(*value)).elem)) wiring_.units.back().keep("a type is unknown");
  }
  void end_unit() {
    if (wiring_.units.back().reads.empty() && wiring_.units.back().gives.empty()) wiring_.units.pop_back();
  }

  bool allows_new_type(const Schema& schema, char letter, const Value* value) const {
    if (wire_of(value) < 0) return true;
    Type wanted = Type::tensor(wiring_.to);
    if (type_of(*value).element) wanted = Type::container(type_of(*value).kind, wanted);
    return schema.types_of(letter).contains(TypeSet::of(wanted));
  }

  void add_units(const Node& node) {
    if (node.is("Constant")) return;
    const Schema* schema = node.domain.empty() ? find_schema(node.op_type, analysis_.opset()) : nullptr;
    if (node.rule && node.rule->has(kControlFlow) && !analysis_.obstacle(node).forbids_edits())
      return add_passed_values(node, *schema);
    const auto fixed_outputs = schema ? std::nullopt : fixed_outputs_of_vendor_operator(node.op_type);
    const bool narrows = width(wiring_.to) < 4;
    const char* obstacle =
        !node.rule || node.has_subgraphs || node.is("BitCast") ? "we do not know the operator"
        : is_quantized(node.op_type) && (narrows || !schema)   ? "it is quantized"
        : !schema && !fixed_outputs                            ? "we do not know the operator"
        : node.find("type") || lists("BlackmanWindow HammingWindow HannWindow MelWeightMatrix", node.op_type)
            ? "it states its type"
        : !schema && wiring_.to == ElemType::kBfloat16 ? "the operator lacks the type"
                                                       : nullptr;
    new_unit(node).why_kept = obstacle;
    for (size_t place = 0; place < node.inputs.size(); ++place) {
      const Value* input = node.inputs[place];
      if (takes_any_type(node, place)) {
        readers_[&node.uses[place]] = Wire::kAnyType;
      } else if (obstacle || !schema ||
                 has_a_part_in_the_type(node, *schema, schema->input_letter(place), input, place == 0)) {
        if (!(narrows && is_a_setting(node, place))) join_read(input, &node.uses[place]);
      }
    }
    for (const Value* output : node.outputs) {
      if (!output) continue;
      const bool follows =
          obstacle || (schema ? has_a_part_in_the_type(node, *schema, schema->output_letter(output->place), output,
                                                       output->place == 0)
                              : fixed_outputs->find(char('0' + output->place)) == std::string_view::npos);
      if (follows) join_result(output);
    }
    // Without a kernel for halves, ONNX Runtime makes do with that for float32, but only if it has an input to cast.
    const bool generates = node.rule && (node.rule->has(kRandom) || node.is("EyeLike"));
    if (narrows && generates && wiring_.units.back().reads.empty())
      wiring_.units.back().keep("runtimes generate no halves");
    end_unit();
  }

  // An input or an output that ONNX fixes stays apart from the unit, unless it is the first, which then keeps it.
  bool has_a_part_in_the_type(const Node& node, const Schema& schema, char letter, const Value* value, bool is_first) {
    if (allows_new_type(schema, letter, value))
      return is_first || !node.is("LayerNormalization") || letter == schema.input_letter(0);
    if (is_first) wiring_.units.back().keep("the operator lacks the type at this opset");
    return is_first || letter == schema.input_letter(0);
  }

  static bool takes_any_type(const Node& node, size_t place) {
    if (place != 0 || !node.rule) return false;
    return lists("Cast CastLike Shape Size", node.op_type) || (node.op_type.ends_with("Like") && node.find("dtype"));
  }

  // Its type is free, and its digits matter.
  static bool is_a_setting(const Node& node, size_t place) {
    return (node.is("Resize") && place > 0) || (node.is("OneHot") && place < 2);
  }

  void add_passed_values(const Node& node, const Schema& schema) {
    const auto join_input = [&](size_t place) {
      if (!node.input(place)) return;
      if (!allows_new_type(schema, schema.input_letter(place), node.input(place)))
        wiring_.units.back().keep("the operator lacks the type at this opset");
      join_read(node.input(place), &node.uses[place]);
    };
    const auto join_output = [&](size_t place, size_t place_in_body) {
      if (!allows_new_type(schema, schema.output_letter(place), node.output(place)))
        wiring_.units.back().keep("the operator lacks the type at this opset");
      join_result(node.output(place));
      node.for_each_subgraph([&](const Graph& body) {
        if (place_in_body < body.outputs.size())
          join_read(body.outputs[place_in_body]->value, body.outputs[place_in_body]->use);
      });
    };
    // A Loop's turn and condition come before its values. Those that it carries go in and out.
    const size_t skipped = node.is("Loop") ? 2 : 0;
    const Graph& body = *node.subgraph(node.is("If") ? "then_branch" : "body");
    const size_t passed_in = std::max(body.inputs.size(), skipped) - skipped;
    const size_t carried = node.is("Loop")   ? passed_in
                           : node.is("Scan") ? passed_in - node.int_or("num_scan_inputs", 0)
                                             : 0;
    for (size_t index = 0; index < passed_in; ++index) {
      new_unit(node);
      join_input(skipped + index);
      join_result(body.inputs[skipped + index]->value);
      if (index < carried) join_output(index, skipped / 2 + index);
      end_unit();
    }
    for (size_t index = carried; skipped / 2 + index < body.outputs.size(); ++index) {
      new_unit(node);
      join_output(index, skipped / 2 + index);
      end_unit();
    }
  }

  const Analysis& analysis_;
  Wiring& wiring_;
  std::vector<const Graph*> graphs_;
  SideTable<Value, int> numbers_;  // of the wires, from 1
  std::unordered_map<const Use*, int> readers_;
};

}  // namespace

bool Unit::is_layer() const {
  return is(
      "Attention Conv ConvTranspose DeformConv Einsum FusedConv FusedGemm FusedMatMul GRU Gemm GroupQueryAttention "
      "LSTM "
      "MatMul MultiHeadAttention RNN");
}

Wiring::Wiring(const Analysis& analysis, ElemType from, ElemType to) : from(from), to(to) {
  WiringBuilder(analysis, *this).build();
}

}  // namespace ofn
