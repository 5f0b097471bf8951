// One node on its way to a newer opset: what it will be, and the new nodes that must come before it.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

class Restatement {
 public:
  Restatement(Rewriter& rewriter, const Node& node);

  const Node& node;
  const int64_t target;
  NewNode form;  // starts as the node is

  const Facts& facts(const Value* value) const { return rewriter_.facts(value); }
  const Facts& data() const { return facts(form.inputs.empty() ? nullptr : form.inputs[0]); }

  // These decline an attribute that a function's caller gives.
  std::optional<Attribute> take(std::string_view name, Attribute::Kind kind);
  int64_t take_int(std::string_view name, int64_t fallback);
  std::string_view string_or(std::string_view name, std::string_view fallback) const;
  void set(Attribute attribute) { form.attributes = with(std::move(form.attributes), std::move(attribute)); }
  void set_input(size_t index, const Value* value);

  // A new node, in the form that the target has.
  const Value* emit(std::string_view op_type, std::vector<const Value*> inputs, Attributes attributes = {}) {
    return rewriter_.emit(op_type, std::move(inputs), std::move(attributes));
  }
  const Value* emit_constant(TensorPtr tensor) { return rewriter_.emit_constant(std::move(tensor)); }
  const Value* emit_list(const Ints& numbers) { return emit_constant(Tensor::list(numbers)); }
  const Value* emit_floats(Ints shape, const std::vector<double>& numbers) {
    return emit_constant(Tensor::of(ElemType::kFloat, std::move(shape), numbers));
  }
  // Takes the attribute, and answers with a value that holds it, or with null if there is none.
  const Value* take_as_value(std::string_view name, Attribute::Kind kind);

  bool has_changed() const;
  // The rule's answer.
  const Value* finish();

 private:
  const Value* emit_reference(const Attribute& reference);

  Rewriter& rewriter_;
};

// How an operator changed at one opset. What cannot follow throws Declined.
struct OpsetChange {
  int64_t opset;
  std::string_view op_types;  // between spaces
  void (*apply)(Restatement&);
};

// The oldest first. An operator that is not here only gained types, or attributes whose defaults change nothing.
std::span<const OpsetChange> opset_changes();

}  // namespace ofn
