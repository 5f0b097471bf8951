#include "ops/schemas.h"

#include <algorithm>

#include "ops/registry.h"

namespace ofn {
namespace {

constexpr int kWithdrawn = -1;

#include "ops/schemas.inc"

char letter_at(std::string_view letters, size_t index) {
  if (letters.ends_with('*')) return letters[std::min(index, letters.size() - 2)];
  return index < letters.size() ? letters[index] : '\0';
}

}  // namespace

TypeSet TypeSet::of(const Type& type) {
  const ElemType elem = innermost(type).elem;
  const uint32_t elements = is_known(elem) ? 1u << int(elem) : ~0u;
  switch (type.kind) {
    case TypeKind::kTensor: return {elements, 0, 0};
    case TypeKind::kSequence: return {0, elements, 0};
    case TypeKind::kOptional: return {0, 0, elements};
    default: return {~0u, ~0u, ~0u};
  }
}

char Schema::input_letter(size_t index) const { return letter_at(inputs, index); }
char Schema::output_letter(size_t index) const { return letter_at(outputs, index); }
TypeSet Schema::types_of(char letter) const { return letter ? kTypeSets[type_sets[letter - 'a']] : TypeSet{}; }

const Schema* find_schema(std::string_view op_type, int64_t opset) {
  const auto key = [](const Schema& schema) { return std::pair(schema.name, schema.since); };
  const Schema* after = std::ranges::upper_bound(kSchemas, std::pair(op_type, opset), {}, key);
  if (after == kSchemas || after[-1].name != op_type || after[-1].least_inputs == kWithdrawn) return nullptr;
  return after - 1;
}

int64_t first_opset_with(std::string_view op_type, int64_t least) {
  while (least < kNewestOpset && !find_schema(op_type, least)) ++least;
  return least;
}

}  // namespace ofn
