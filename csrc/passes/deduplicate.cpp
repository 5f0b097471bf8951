#include "passes/deduplicate.h"

#include <bit>

#include "ops/network.h"
#include "ops/registry.h"
#include "passes/constant_fold.h"

namespace ofn {
namespace {

constexpr int64_t kHeadElements = 64;

bool commutes(const Node& node) {
  return node.inputs.size() == 2 &&
         (node.is("Add") || node.is("Mul") || node.is("And") || node.is("Or") || node.is("Equal"));
}

uint64_t hash_of(const Attribute& attribute) {
  uint64_t hash = mix(mix(mix(uint64_t(attribute.integer), attribute.name), attribute.string),
                      std::bit_cast<uint32_t>(attribute.real));
  for (const int64_t value : attribute.ints) hash = mix(hash, value);
  for (const float value : attribute.floats) hash = mix(hash, std::bit_cast<uint32_t>(value));
  for (const TensorPtr& tensor : attribute.tensors) {
    if (tensor->has_value() && tensor->is_computed()) hash = mix(hash, fingerprint(*tensor, kHeadElements));
  }
  return hash;
}

// Sums, where order does not matter.
uint64_t hash_of(const Node& node) {
  uint64_t hash = mix(node.outputs.size(), node.op_type);
  const bool ordered = !commutes(node);
  for (uint64_t place = 0; const Value* input : node.inputs)
    hash += mix(mix(place += ordered, 1), reinterpret_cast<uintptr_t>(input));
  for (const Attribute& attribute : node.attributes) hash += hash_of(attribute);
  return hash;
}

bool equal(const Attribute& a, const Attribute& b) {
  const auto same_bits = [](float x, float y) { return std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y); };
  if (!a.source.empty() && a.source == b.source) return true;
  return a.kind == b.kind && a.kind <= Attribute::Kind::kStrings && a.reference == b.reference &&
         a.integer == b.integer && same_bits(a.real, b.real) && a.string == b.string && a.ints == b.ints &&
         a.strings == b.strings && std::ranges::equal(a.floats, b.floats, same_bits) &&
         std::ranges::equal(a.tensors, b.tensors,
                            [](const TensorPtr& x, const TensorPtr& y) { return identical(*x, *y); });
}

// Whether `earlier` computes all that `node` does.
bool covers(const Node& earlier, const Node& node) {
  if (earlier.rule != node.rule || earlier.callee != node.callee || earlier.attributes.size() != node.attributes.size())
    return false;
  if (earlier.inputs != node.inputs && !(commutes(node) && std::ranges::is_permutation(earlier.inputs, node.inputs)))
    return false;
  const auto has_output = [](const Value* theirs, const Value* ours) { return !ours == !theirs; };
  return std::ranges::equal(earlier.outputs, node.outputs, has_output) &&
         std::ranges::all_of(node.attributes, [&](const Attribute& attribute) {
           const Attribute* other = earlier.find(attribute.name);
           return other && equal(attribute, *other);
         });
}

}  // namespace

bool Duplicates::is_deterministic(const Function& function) {
  if (const auto known = deterministic_.find(&function); known != deterministic_.end()) return known->second;
  bool deterministic = true;
  for_each_node(*function.body, [&](const Node& node) {
    Node bare = node;  // a reference hides no randomness, but would hide the rule
    std::erase_if(bare.attributes, [](const Attribute& attribute) {
      return !attribute.reference.empty() && attribute.kind != Attribute::Kind::kGraph;
    });
    const OpRule* rule = find_rule(bare, function.opsets);
    deterministic &= node.callee ? is_deterministic(*node.callee)
                                 : rule && !rule->has(kRandom) && !(rule->name == "Dropout" && node.input(2));
  });
  return deterministic_[&function] = deterministic;
}

bool Duplicates::can_merge(const Op& op) {
  const Node& node = op.node;
  if (node.has_subgraphs || node.is("Constant") || node.is("Identity") ||
      node.leftover.cause == Leftover::Cause::kWouldFail)
    return false;
  // A merged output may need an Identity, which older opsets have for tensors only.
  const auto is_tensor = [](const Value* output) { return !output || output->facts.type.kind == TypeKind::kTensor; };
  if (op.opset < 16 && !std::ranges::all_of(node.outputs, is_tensor)) return false;
  if (node.callee) return is_deterministic(*node.callee);
  if (!node.rule || node.rule->has(kRandom | kQuantizes)) return false;
  try {
    return !node.is("Dropout") || is_inference_dropout(op);
  } catch (const Declined&) {
    return false;
  }
}

const Node* Duplicates::equal_node(const Op& op) {
  if (!can_merge(op)) return nullptr;
  return nodes_.find(hash_of(op.node), [&](const Node* earlier) { return covers(*earlier, op.node); })
      .value_or(nullptr);
}

void Duplicates::note(const Op& op) {
  if (can_merge(op)) nodes_.add(hash_of(op.node), &op.node);
}

Value* Duplicates::equal_constant(Value& value) try {
  const TensorPtr& tensor = value.facts.constant;
  const bool stored = stored_constant(value) != nullptr;
  if (!tensor || (!stored && (!value.producer || tensor->count() > kHeadElements || !tensor->is_computed())))
    return nullptr;
  uint64_t key = uint64_t(tensor->type());
  for (const int64_t size : tensor->shape()) key = mix(key + 1, size);
  if (tensor->count() > kHeadElements) return equal_large_constant(value, key);

  key = mix(key + 2, fingerprint(*tensor, kHeadElements));
  // What is stored must not give way to what may never be.
  const auto twin = constants_.find(key, [&](const Value* earlier) {
    return (!stored || stored_constant(*earlier)) && identical(*earlier->facts.constant, *tensor);
  });
  if (!twin) constants_.add(key, &value);
  return twin.value_or(nullptr);
} catch (const Declined&) {
  return nullptr;
}

// Keys grow longer only on a collision: the shape, then the first elements, then all. So most weights are never read.
Value* Duplicates::equal_large_constant(Value& value, uint64_t key) {
  for (size_t level = 0;; ++level) {
    const auto holder = constants_.find(key);
    if (!holder) return constants_.add(key, &value), nullptr;
    if (level > 0 && identical(*(*holder)->facts.constant, *value.facts.constant)) return *holder;
    if (level == 2) return nullptr;
    const auto longer_key = [&](const Value& of) {
      auto& print = prints_[of.facts.constant][level];
      if (!print) print = fingerprint(*of.facts.constant, level == 0 ? kHeadElements : INT64_MAX);
      return mix(key + 3, *print);
    };
    if (const uint64_t theirs = longer_key(**holder); !constants_.find(theirs)) constants_.add(theirs, *holder);
    key = longer_key(value);
  }
}

}  // namespace ofn
