// A Loop or a Scan whose turns can be counted becomes one copy of its body for each turn.
//
// Each copy is analysed as it is made, so a condition that the body computes from the counter is known in turn.
#include <bit>
#include <set>

#include "analysis/control_flow.h"
#include "ir/hash.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

bool is_seeded(const Node& node) {
  constexpr std::string_view kDrawing =
      "Bernoulli BiasDropout Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike";
  return lists(kDrawing, node.op_type) && node.find("seed");
}

bool has_seeds(const Function& function, std::set<const Function*>& searched) {
  bool found = false;
  if (!searched.insert(&function).second) return false;
  for_each_node(*function.body,
                [&](const Node& node) { found |= node.callee ? has_seeds(*node.callee, searched) : is_seeded(node); });
  return found;
}

// A seeded node goes on through its numbers from turn to turn. Its copies would all start anew, so each gets a seed.
void reseed(const Node& node, Attributes& attributes, int64_t turn) {
  const Attribute& old = *node.find("seed");
  decline_unless(old.reference.empty(), "a seed comes from its function's caller; --inline-functions would settle it");
  const uint64_t mixed = mix(mix(mix(uint64_t(old.integer), std::bit_cast<uint32_t>(old.real)), uint64_t(turn)), 0);
  const auto seed = int64_t(mixed >> 40);  // few enough bits for a float
  attributes =
      with(std::move(attributes), old.kind == Attribute::Kind::kInt ? Attribute::of_int("seed", seed)
                                                                    : Attribute::of_float("seed", float(seed)));
}

class Unrolling {
 public:
  Unrolling(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        parts_(rewriter.op(node)),
        copier_(rewriter.copier()),
        steps_(parts_.collected) {
    for (size_t index = 0; index < parts_.carried; ++index) carried_.push_back(node.input(parts_.first_input + index));
    decline_unless(std::ranges::count(carried_, nullptr) == 0, "an input is missing");
  }

  const Value* run() {
    const int64_t most_turns = parts_.is_scan ? scanned_length() : trip_count();
    for (const Value* weight : parts_.body.initializers) rewriter_.emit_copy(copier_, *weight);
    for (int64_t turn = 0; turn < most_turns; ++turn) {
      decline_unless(turn < limits::kLoopIterations, "it has more turns than the limit allows");
      emit_turn(turn);
      if (parts_.is_scan || turn + 1 == most_turns || truth(result(0))) continue;
      decline_unless(node_.input(1), "runtimes differ on whether its body's condition counts");
      break;
    }
    std::vector<const Value*> outputs = carried_;
    for (size_t index = 0; index < parts_.collected; ++index)
      outputs.push_back(is_read(node_.output(parts_.carried + index)) ? stacked(index) : nullptr);
    return rewriter_.replace_outputs(outputs);
  }

 private:
  const Value* result(size_t index) const { return copier_.find(parts_.body.outputs[index]->value); }

  int64_t number(const Value* value) const {
    const TensorPtr& tensor = rewriter_.constant(value);
    decline_unless(tensor && tensor->count() == 1 && is_real(tensor->type()), "its turns cannot be counted");
    return tensor->values<int64_t>()[0];
  }
  bool truth(const Value* condition) const { return number(condition) != 0; }

  int64_t trip_count() const {
    if (node_.input(1) && !truth(node_.input(1))) return 0;
    return node_.input(0) ? number(node_.input(0)) : INT64_MAX;
  }

  size_t scanned_axis(size_t index) const {
    const Shape* shape = rewriter_.shape(node_.input(parts_.carried + index));
    decline_unless(shape, "its turns cannot be counted");
    return checked_axis(parts_.setting("scan_input_axes", index), shape->size());
  }

  // All scanned inputs have one length, so any that is known will do.
  int64_t scanned_length() const {
    for (size_t index = 0; index < parts_.scanned; ++index) {
      const size_t axis = scanned_axis(index);
      const Dim length = (*rewriter_.shape(node_.input(parts_.carried + index)))[axis];
      if (length.is_constant()) return length.value();
    }
    throw Declined{"its turns cannot be counted"};
  }

  // ONNX Runtime gives the counter and the condition the rank that the body declares for them.
  void bind_counter(size_t input, ElemType elem, int64_t value) {
    const Declaration& declared = *parts_.body.inputs[input];
    if (!is_read(declared.value)) return;
    const Ints shape(declared.type.shape && !declared.type.shape->empty(), 1);
    copier_.bind(*declared.value, rewriter_.emit_constant(Tensor::of(elem, shape, Ints{value})));
  }

  void emit_turn(int64_t turn) {
    copier_.adjust = [this, turn](const Node& node, Attributes& attributes) {
      if (turn == 0) return;
      decline_unless(!node.callee || !has_seeds(*node.callee, searched_),
                     "it calls a function with a seeded node; --inline-functions would settle it");
      if (is_seeded(node)) reseed(node, attributes, turn);
    };
    if (!parts_.is_scan) {
      bind_counter(0, ElemType::kInt64, turn);
      bind_counter(1, ElemType::kBool, 1);
    }
    for (size_t index = 0; index < parts_.carried; ++index)
      copier_.bind(parts_.body_input(parts_.first_input + index), carried_[index]);
    for (size_t index = 0; index < parts_.scanned; ++index) {
      const int64_t place = parts_.setting("scan_input_directions", index) == 0 ? turn : scanned_length() - 1 - turn;
      const Value* position = rewriter_.emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{place}));
      copier_.bind(parts_.body_input(parts_.carried + index),
                   rewriter_.emit("Gather", {node_.input(parts_.carried + index), position},
                                  {Attribute::of_int("axis", int64_t(scanned_axis(index)))}));
    }
    for (const Node* inner : parts_.body.nodes) rewriter_.emit_copy(copier_, *inner);
    for (size_t index = 0; index < parts_.carried; ++index) carried_[index] = result(parts_.first_result + index);
    for (size_t index = 0; index < parts_.collected; ++index)
      steps_[index].push_back(result(parts_.first_result + parts_.carried + index));
  }

  const Value* stacked(size_t index) {
    std::vector<const Value*>& steps = steps_[index];
    if (parts_.setting("scan_output_directions", index) != 0) std::ranges::reverse(steps);
    if (!steps.empty()) return emit_stack(rewriter_, steps, parts_.setting("scan_output_axes", index));
    const Type& type = rewriter_.facts(node_.output(parts_.carried + index)).type;
    const auto sizes = type.shape ? static_shape(*type.shape) : std::nullopt;
    decline_unless(sizes && element_count(*sizes) == 0 && is_real(type.elem), "its empty result has no known shape");
    return rewriter_.emit_constant(Tensor::of(type.elem, *sizes, Ints{}));
  }

  Rewriter& rewriter_;
  const Node& node_;
  const LoopParts parts_;
  Copier copier_;
  std::set<const Function*> searched_;
  std::vector<const Value*> carried_;
  std::vector<std::vector<const Value*>> steps_;
};

}  // namespace

const Value* unroll(Rewriter& rewriter, const Node& node) { return Unrolling(rewriter, node).run(); }

// With no turn there is no copy, so this is no lowering.
const Value* remove_idle_loop(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const bool is_switched_off = op.has(1) && op.integer(1) == 0;
  if (!is_switched_off && !(op.has(0) && op.integer(0).value_or(1) == 0)) return nullptr;
  return Unrolling(rewriter, node).run();
}

}  // namespace ofn
