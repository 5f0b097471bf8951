#include "passes/opset/restatement.h"

namespace ofn {
namespace {

constexpr const char* kFromCaller = "an attribute comes from its function's caller; --inline-functions would settle it";

bool is_always_given(const Model& model, const Function& function, std::string_view name) {
  bool always = true;
  const bool has_default = std::ranges::count(function.defaults, name, &Attribute::name) > 0;
  for_each_live_node(model, [&](const Node& call) {
    if (call.callee != &function) return;
    const Attribute* given = call.find(name);
    always &= has_default || (given && given->reference.empty());
  });
  return always;
}

}  // namespace

Restatement::Restatement(Rewriter& gate, const Node& old)
    : rewriter(gate),
      node(old),
      target(gate.opset()),
      form{old.op_type, old.inputs, old.attributes, old.outputs.size()} {}

std::optional<Attribute> Restatement::take(std::string_view name, Attribute::Kind kind) {
  const auto found = std::ranges::find(form.attributes, name, &Attribute::name);
  if (found == form.attributes.end()) return std::nullopt;
  decline_unless(found->reference.empty(), kFromCaller);
  decline_unless(found->kind == kind, "an attribute has the wrong type");
  Attribute taken = std::move(*found);
  form.attributes.erase(found);
  return taken;
}

int64_t Restatement::take_int(std::string_view name, int64_t fallback) {
  const auto taken = take(name, Attribute::Kind::kInt);
  return taken ? taken->integer : fallback;
}

std::string_view Restatement::string_or(std::string_view name, std::string_view fallback) const {
  const auto found = std::ranges::find(form.attributes, name, &Attribute::name);
  if (found == form.attributes.end()) return fallback;
  decline_unless(found->reference.empty(), kFromCaller);
  return found->string;
}

void Restatement::drop(std::string_view name, int64_t neutral) {
  if (take_int(name, neutral) != neutral) throw Declined{rewriter.keep(text("the older opset lacks its ", name))};
}

void Restatement::drop(std::string_view name, std::string_view neutral) {
  const auto taken = take(name, Attribute::Kind::kString);
  if (taken && taken->string != neutral) throw Declined{rewriter.keep(text("the older opset lacks its ", name))};
}

void Restatement::set_input(size_t index, const Value* value) {
  form.inputs.resize(std::max(form.inputs.size(), index + 1));
  form.inputs[index] = value;
  while (!form.inputs.empty() && !form.inputs.back()) form.inputs.pop_back();
}

// A Constant whose attribute the caller left out would be invalid.
const Value* Restatement::emit_reference(const Attribute& reference) {
  using enum Attribute::Kind;
  const Function* function = rewriter.function();
  decline_unless(function && target >= 12 && is_always_given(rewriter.model(), *function, reference.reference),
                 kFromCaller);
  Attribute contents;
  contents.kind = reference.kind;
  contents.reference = reference.reference;
  contents.name = reference.kind == kInt     ? "value_int"
                  : reference.kind == kInts  ? "value_ints"
                  : reference.kind == kFloat ? "value_float"
                                             : "value_floats";
  return emit("Constant", {}, {std::move(contents)});
}

const Value* Restatement::take_as_value(std::string_view name, Attribute::Kind kind) {
  if (const Attribute* given = node.find(name, kind); given && !given->reference.empty()) {
    form.attributes = without(std::move(form.attributes), name);
    return emit_reference(*given);
  }
  const auto taken = take(name, kind);
  if (!taken) return nullptr;
  const std::vector<double> floats(taken->floats.begin(), taken->floats.end());
  switch (kind) {
    case Attribute::Kind::kInt: return emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{taken->integer}));
    case Attribute::Kind::kInts: return emit_constant(Tensor::list(taken->ints));
    case Attribute::Kind::kFloat:
      return emit_constant(Tensor::of(ElemType::kFloat, {}, std::vector<double>{taken->real}));
    default: return emit_constant(Tensor::of(ElemType::kFloat, {std::ssize(floats)}, floats));
  }
}

bool Restatement::has_changed() const {
  const auto is_as_it_was = [](const Attribute& now, const Attribute& old) {
    return !now.source.empty() && now.source == old.source;
  };
  return answer_ || form.op_type != node.op_type || form.inputs != node.inputs || form.outputs != node.outputs.size() ||
         !std::ranges::equal(form.attributes, node.attributes, is_as_it_was);
}

const Value* Restatement::finish() {
  if (answer_) return answer_;
  decline_unless(!node.has_subgraphs, "it has a subgraph");
  form.outputs = std::min(form.outputs, node.outputs.size());
  std::vector<const Value*> results = rewriter.emit_node(std::move(form));
  if (is_known(result_type)) results[0] = Formula(rewriter, results[0]).as(result_type);
  return rewriter.replace_all_outputs(results);
}

}  // namespace ofn
