#include "passes/precision/wiring.h"

#include <unordered_map>

#include "ops/schemas.h"

namespace ofn {
namespace {

constexpr const char* kLacksTheType = "the operator lacks the type at this opset";

// Those of ONNX Runtime's own operators whose floats have one type, but for their statistics.
constexpr std::string_view kUniformVendorOperators =
    "Attention BiasGelu EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul Gelu GroupQueryAttention "
    "LayerNormalization MultiHeadAttention QuickGelu RotaryEmbedding SimplifiedLayerNormalization "
    "SkipLayerNormalization SkipSimplifiedLayerNormalization";

// The mean or the deviation of a norm, which has a type of its own.
bool is_a_statistic(const Node& node, const Value& output) {
  const bool is_norm = node.op_type.ends_with("LayerNormalization") && node.op_type != "EmbedLayerNormalization";
  return is_norm && (output.place == 1 || output.place == 2);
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

  bool narrows() const { return width(wiring_.to) < 4; }

  // Null if it can.
  const char* why_it_cannot_change(const Node& node, const Schema* schema) const {
    const bool is_known_to_us = schema || lists(kUniformVendorOperators, node.op_type);
    if (is_quantized(node.op_type) && (narrows() || !schema)) return "it is quantized";
    if (!node.rule || !is_known_to_us || node.has_subgraphs) return "we do not know the operator";
    if (!is_well_formed(node, schema)) return "it would fail";
    if (node.find("type") || lists("BitCast BlackmanWindow HammingWindow HannWindow MelWeightMatrix", node.op_type))
      return "it states its type";
    if (!schema) return wiring_.to == ElemType::kBfloat16 ? kLacksTheType : nullptr;
    const bool has_the_type =
        allows_new_type(*schema, schema->input_letter(0), takes_any_type(node, 0) ? nullptr : node.input(0)) &&
        allows_new_type(*schema, schema->output_letter(0), node.output());
    return has_the_type ? nullptr : kLacksTheType;
  }

  bool is_well_formed(const Node& node, const Schema* schema) const {
    const size_t needed = schema ? schema->least_inputs : 1;
    return node.inputs.size() >= needed && !analysis_.obstacle(node).is_failure() &&
           (node.has_subgraphs || std::ranges::count(std::span(node.inputs).first(needed), nullptr) == 0);
  }

  // Inputs and outputs whose type ONNX fixes stay apart from the unit.
  void add_units(const Node& node) {
    if (node.is("Constant")) return;
    const Schema* schema = node.domain.empty() ? find_schema(node.op_type, analysis_.opset()) : nullptr;
    if (node.rule && node.rule->has(kControlFlow) && !analysis_.obstacle(node) && is_well_formed(node, schema))
      return add_passed_values(node, *schema);
    const char* obstacle = new_unit(node).why_kept = why_it_cannot_change(node, schema);
    wiring_.units.back().is_understood = node.rule && node.output() && is_well_formed(node, schema);
    for (size_t place = 0; place < node.inputs.size(); ++place) {
      const Value* input = node.inputs[place];
      if (takes_any_type(node, place)) {
        readers_[&node.uses[place]] = Wire::kAnyType;
      } else if (obstacle || !schema ||
                 (allows_new_type(*schema, schema->input_letter(place), input) && !is_a_setting(node, place))) {
        join_read(input, &node.uses[place]);
      }
    }
    for (const Value* output : node.outputs) {
      if (!output || (!obstacle && is_a_statistic(node, *output))) continue;
      if (obstacle || !schema || allows_new_type(*schema, schema->output_letter(output->place), output))
        join_result(output);
    }
    // Without a kernel for halves, ONNX Runtime makes do with that for float32, but only if it has an input to cast.
    const bool generates = node.rule && (node.rule->has(kRandom) || node.is("EyeLike"));
    if (narrows() && generates && wiring_.units.back().reads.empty())
      wiring_.units.back().keep("runtimes generate no halves");
    end_unit();
  }

  static bool takes_any_type(const Node& node, size_t place) {
    if (place != 0 || !node.rule) return false;
    return lists("Cast CastLike Shape Size", node.op_type) || (node.op_type.ends_with("Like") && node.find("dtype"));
  }

  // Its type is free, and its digits matter.
  bool is_a_setting(const Node& node, size_t place) const {
    return narrows() && ((node.is("Resize") && place > 0) || (node.is("OneHot") && place < 2));
  }

  void add_passed_values(const Node& node, const Schema& schema) {
    const auto join_input = [&](size_t place) {
      if (!node.input(place)) return;
      if (!allows_new_type(schema, schema.input_letter(place), node.input(place)))
        wiring_.units.back().keep(kLacksTheType);
      join_read(node.input(place), &node.uses[place]);
    };
    const auto join_output = [&](size_t place, size_t place_in_body) {
      if (!allows_new_type(schema, schema.output_letter(place), node.output(place)))
        wiring_.units.back().keep(kLacksTheType);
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
