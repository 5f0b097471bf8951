// Types, as a file declares them and as the walk derives them.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/dim.h"
#include "ir/elem_type.h"

namespace ofn {

// kOther is a type that we do not follow: a map, say, or the join of two kinds. Unlike kUnknown, nothing refines it.
enum class TypeKind { kUnknown, kTensor, kSequence, kOptional, kOther };

struct DeclaredDim {
  std::optional<int64_t> value;
  std::string_view name, denotation;

  bool is_fixed() const { return value && *value >= 0; }
  // Exporters write these for "anything", so two of them are not one size.
  bool has_real_name() const { return !name.empty() && name != "?" && name != "-1" && name != "*" && name != "None"; }
  bool operator==(const DeclaredDim&) const = default;
};

struct DeclaredType {
  TypeKind kind = TypeKind::kUnknown;
  ElemType elem = ElemType::kUnknown;
  std::optional<std::vector<DeclaredDim>> shape;
  std::vector<DeclaredType> element;  // of a sequence or an optional: none or one
  std::string_view denotation;

  bool operator==(const DeclaredType&) const = default;
};

// In the element type of a sequence, a known dimension holds for every element.
struct Type {
  TypeKind kind = TypeKind::kUnknown;
  ElemType elem = ElemType::kUnknown;
  std::optional<Shape> shape;
  std::shared_ptr<const Type> element;  // of a sequence or an optional

  static Type tensor(ElemType elem, std::optional<Shape> shape = std::nullopt) {
    return {TypeKind::kTensor, elem, std::move(shape), nullptr};
  }
  static Type container(TypeKind kind, Type element) {
    return {kind, ElemType::kUnknown, std::nullopt, std::make_shared<const Type>(std::move(element))};
  }
};

inline const Type& innermost(const Type& type) { return type.element ? innermost(*type.element) : type; }
inline bool is_surely_empty(const Type& type) { return type.shape && std::ranges::count(*type.shape, Dim(0)) > 0; }

Type without_shapes(const Type& type);
// What is true of a value that has one type or the other.
Type join(const Type& a, const Type& b);
// Whether the two say the same, an unknown dimension being the same as another.
bool says_the_same(const Type& a, const Type& b);
// `type` without the dimensions that use symbols made since `mark`.
Type forget_since(const Type& type, size_t mark);

// The kinds, element types and ranks of a declaration, and with `fixed_dims` its integer dimensions.
Type believe(const DeclaredType& declared, bool fixed_dims);

// A declaration that says what `type` does. A dimension has a name only if one axis of the inputs alone bears it.
DeclaredType declare(const Type& type);
DeclaredDim declare(Dim dim);
// `type`, with the denotations of `old` and with its fixed sizes where `type` has none.
DeclaredType merged(const DeclaredType& old, DeclaredType type);

// `type` with each dimension of a tensor put through `change`.
template <class Change>
DeclaredType with_dims(DeclaredType type, Change change) {
  for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) change((*type.shape)[axis]);
  return type;
}

// The same, also for the tensors in a sequence or an optional.
template <class Change>
DeclaredType with_nested_dims(DeclaredType type, Change change) {
  for (DeclaredType& element : type.element) element = with_nested_dims(std::move(element), change);
  return with_dims(std::move(type), change);
}

std::optional<std::vector<int64_t>> static_shape(const Shape& shape);

}  // namespace ofn
