#include "rewrite/duplicates.h"

#include <bit>

#include "ops/network.h"

namespace ofn {
namespace {

constexpr int64_t kHeadElements = 64;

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
  if (!earlier.graph || earlier.rule != node.rule || earlier.callee != node.callee ||
      earlier.attributes.size() != node.attributes.size())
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

uint64_t key_of_type(const Tensor& tensor) {
  uint64_t key = uint64_t(tensor.type());
  for (const int64_t size : tensor.shape()) key = mix(key + 1, size);
  return key;
}

uint64_t key_of_small(const Tensor& tensor) { return mix(key_of_type(tensor) + 2, fingerprint(tensor, kHeadElements)); }

}  // namespace

bool commutes(const Node& node) {
  return node.inputs.size() == 2 &&
         (node.is("Add") || node.is("Mul") || node.is("And") || node.is("Or") || node.is("Equal"));
}

bool Duplicates::is_deterministic(const Function& function) const {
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

bool Duplicates::can_merge(const Node& node) const try {
  if (node.has_subgraphs || node.is("Constant") || node.is("Identity")) return false;
  if (analysis_.obstacle(node).forbids_edits()) return false;
  if (node.callee) return is_deterministic(*node.callee);
  if (!node.rule || node.rule->has(kRandom | kQuantizes)) return false;
  return !node.is("Dropout") || is_inference_dropout(analysis_.op(node));
} catch (const Declined&) {
  return false;
}

const Node* Duplicates::equal_node(const Node& node) const {
  if (!can_merge(node)) return nullptr;
  return nodes_.find(hash_of(node), [&](const Node* earlier) { return covers(*earlier, node); }).value_or(nullptr);
}

void Duplicates::note(const Node& node) {
  if (can_merge(node)) nodes_.add(hash_of(node), &node);
}

// A large constant that is yet to be computed is not worth computing for this.
bool Duplicates::is_compared(const Value& value) const {
  const TensorPtr& tensor = analysis_.facts(value).constant;
  if (!tensor) return false;
  return stored_constant(analysis_, value) ||
         (value.producer && tensor->count() <= kHeadElements && tensor->is_computed());
}

const Value* Duplicates::equal_small_constant(const Tensor& tensor, bool must_be_stored) const {
  if (tensor.count() > kHeadElements) return nullptr;
  const auto is_equal = [&](const Value* earlier) {
    if (!earlier->graph || (must_be_stored && !stored_constant(analysis_, *earlier))) return false;
    return identical(*analysis_.facts(*earlier).constant, tensor);
  };
  return constants_.find(key_of_small(tensor), is_equal).value_or(nullptr);
}

// The key of a large constant grows longer only on a collision: its shape, then its first elements, then all. So most
// weights are never read. The first holder of a key keeps it, and gets the longer one too when a second comes.
const Value* Duplicates::holder_of(uint64_t key) const {
  return constants_.find(key, [](const Value* holder) { return holder->graph; }).value_or(nullptr);
}

uint64_t Duplicates::longer_key(uint64_t key, const Value& value, size_t level) const {
  const TensorPtr& tensor = analysis_.facts(value).constant;
  auto& print = prints_[tensor][level];
  if (!print) print = fingerprint(*tensor, level == 0 ? kHeadElements : INT64_MAX);
  return mix(key + 3, *print);
}

const Value* Duplicates::equal_constant(const Value& value) const try {
  if (!is_compared(value)) return nullptr;
  const Tensor& tensor = *analysis_.facts(value).constant;
  if (tensor.count() <= kHeadElements)
    return equal_small_constant(tensor, stored_constant(analysis_, value) != nullptr);
  uint64_t key = key_of_type(tensor);
  const Value* holder = holder_of(key);
  for (size_t level = 0; holder && level < 2; ++level) {
    const uint64_t theirs = longer_key(key, *holder, level);
    key = longer_key(key, value, level);
    if (key != theirs) holder = holder_of(key);
    if (holder && identical(*analysis_.facts(*holder).constant, tensor)) return holder;
  }
  return nullptr;
} catch (const Declined&) {
  return nullptr;
}

void Duplicates::note(const Value& value) try {
  if (!is_compared(value)) return;
  const Tensor& tensor = *analysis_.facts(value).constant;
  if (tensor.count() <= kHeadElements) return constants_.add(key_of_small(tensor), &value);
  uint64_t key = key_of_type(tensor);
  for (size_t level = 0; const Value* holder = holder_of(key); ++level) {
    if (level == 2) return;
    if (const uint64_t theirs = longer_key(key, *holder, level); !holder_of(theirs)) constants_.add(theirs, holder);
    key = longer_key(key, value, level);
  }
  constants_.add(key, &value);
} catch (const Declined&) {
}

}  // namespace ofn
