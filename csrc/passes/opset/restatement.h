// One node on its way to another opset: what it will be, and the new nodes that must come before it.
#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

class Restatement {
 public:
  Restatement(Rewriter& rewriter, const Node& node);

  Rewriter& rewriter;
  const Node& node;
  const int64_t target;
  NewNode form;                               // starts as the node is
  ElemType result_type = ElemType::kUnknown;  // to cast its one result to, if the form computes in another

  const Value* input(size_t index) const { return index < form.inputs.size() ? form.inputs[index] : nullptr; }
  Formula operand(size_t index) const { return {rewriter, input(index)}; }
  const Facts& facts(const Value* value) const { return rewriter.facts(value); }
  const Facts& data() const { return facts(input(0)); }

  // These decline an attribute that a function's caller gives.
  std::optional<Attribute> take(std::string_view name, Attribute::Kind kind);
  int64_t take_int(std::string_view name, int64_t fallback);
  std::string_view string_or(std::string_view name, std::string_view fallback) const;
  // For an attribute that the older opset lacks. These decline unless it is absent or has the value that changes
  // nothing.
  void drop(std::string_view name, int64_t neutral);
  void drop(std::string_view name, std::string_view neutral);
  void set(Attribute attribute) { form.attributes = with(std::move(form.attributes), std::move(attribute)); }
  void set_input(size_t index, const Value* value);

  // A new node, in the form that the target has.
  const Value* emit(std::string_view op_type, std::vector<const Value*> inputs, Attributes attributes = {}) {
    return rewriter.emit(op_type, std::move(inputs), std::move(attributes));
  }
  const Value* emit_constant(TensorPtr tensor) { return rewriter.emit_constant(std::move(tensor)); }
  const Value* emit_list(const Ints& numbers) { return rewriter.emit_constant(numbers); }
  const Value* emit_floats(Ints shape, const std::vector<double>& numbers) {
    return emit_constant(Tensor::of(ElemType::kFloat, std::move(shape), numbers));
  }
  // Takes the attribute, and answers with a value that holds it, or with null if there is none.
  const Value* take_as_value(std::string_view name, Attribute::Kind kind);

  // Other nodes take this one's place, and no further step is needed.
  void become(const Value* result) { answer_ = rewriter.replace_outputs({result}); }
  void become(const std::vector<const Value*>& results) { answer_ = rewriter.replace_outputs(results); }
  void lower_by(const Value* (*lowering)(Rewriter&, const Node&)) { answer_ = lowering(rewriter, node); }
  bool is_replaced() const { return answer_; }

  bool has_changed() const;
  // The rule's answer.
  const Value* finish();

 private:
  const Value* emit_reference(const Attribute& reference);

  const Value* answer_ = nullptr;
};

// How an operator changed at one opset. What cannot follow throws Declined.
struct OpsetChange {
  int64_t opset;
  std::string_view op_types;  // between spaces
  // Null where there is nothing to do. No model goes down past `kOldestTargetOpset`.
  void (*up)(Restatement&);
  void (*down)(Restatement&) = nullptr;
};

inline bool is_on_the_way(const OpsetChange& change, std::string_view op_type, int64_t from, int64_t to) {
  return change.opset > from && change.opset <= to && lists(change.op_types, op_type);
}

// The oldest first. An operator that is not here only gained types.
std::span<const OpsetChange> opset_changes();

}  // namespace ofn
