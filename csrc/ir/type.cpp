#include "ir/type.h"

#include <algorithm>

namespace ofn {

Type without_shapes(const Type& type) {
  return type.element ? Type::container(type.kind, without_shapes(*type.element))
                      : Type{type.kind, type.elem, std::nullopt, nullptr};
}

Type join(const Type& a, const Type& b) {
  // ONNX requires one kind and one element type of both, so either side may supply those.
  if (a.kind == TypeKind::kUnknown || b.kind == TypeKind::kUnknown)
    return without_shapes(a.kind == TypeKind::kUnknown ? b : a);
  if (a.kind != b.kind || (a.elem != b.elem && is_known(a.elem) && is_known(b.elem)))
    return {TypeKind::kOther, {}, {}, {}};
  if (a.element) return Type::container(a.kind, join(*a.element, *b.element));

  Type both{a.kind, is_known(a.elem) ? a.elem : b.elem, std::nullopt, nullptr};
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    both.shape = a.shape;
    for (size_t axis = 0; axis < a.shape->size(); ++axis) {
      if ((*a.shape)[axis] != (*b.shape)[axis]) (*both.shape)[axis] = {};
    }
  }
  return both;
}

bool says_the_same(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.elem != b.elem || a.shape.has_value() != b.shape.has_value()) return false;
  if (a.element) return says_the_same(*a.element, *b.element);
  return !a.shape || std::ranges::equal(*a.shape, *b.shape,
                                        [](Dim x, Dim y) { return x == y || (x.is_unknown() && y.is_unknown()); });
}

Type forget_since(const Type& type, size_t mark) {
  if (type.element) return Type::container(type.kind, forget_since(*type.element, mark));
  Type outer = type;
  if (!outer.shape) return outer;
  for (Dim& dim : *outer.shape) {
    if (dim.expr() && dim.expr()->newest_symbol >= mark) dim = {};
  }
  return outer;
}

Type believe(const DeclaredType& declared, bool fixed_dims) {
  if (declared.kind == TypeKind::kSequence || declared.kind == TypeKind::kOptional) {
    return Type::container(declared.kind, declared.element.empty() ? Type{} : believe(declared.element[0], fixed_dims));
  }
  Type type{declared.kind, declared.elem, std::nullopt, nullptr};
  if (declared.shape) {
    type.shape.emplace();
    for (const DeclaredDim& dim : *declared.shape) {
      type.shape->push_back(fixed_dims && dim.is_fixed() ? Dim(*dim.value) : Dim());
    }
  }
  return type;
}

DeclaredDim declare(Dim dim) {
  if (dim.is_constant()) return {dim.value(), {}, {}};
  const Expr* expr = dim.expr();
  const bool is_named = expr && expr->kind == Expr::Kind::kSymbol && expr->source.is_sole_bearer;
  return {std::nullopt, is_named ? expr->source.label : "", {}};
}

DeclaredType declare(const Type& type) {
  DeclaredType declared;
  if (type.element) {
    declared.element = {declare(*type.element)};
    if (declared.element[0].kind == TypeKind::kUnknown) return {};
  } else if (type.kind != TypeKind::kTensor || !is_known(type.elem)) {
    return {};
  }
  declared.kind = type.kind;
  declared.elem = type.elem;
  if (!type.shape) return declared;
  declared.shape.emplace().reserve(type.shape->size());
  for (const Dim dim : *type.shape) declared.shape->push_back(declare(dim));
  return declared;
}

DeclaredType merged(const DeclaredType& old, DeclaredType type) {
  type.denotation = old.denotation;
  for (size_t axis = 0; old.shape && type.shape && axis < std::min(old.shape->size(), type.shape->size()); ++axis) {
    const DeclaredDim& before = (*old.shape)[axis];
    DeclaredDim& dim = (*type.shape)[axis];
    if (before.is_fixed() && !dim.value) dim = before;
    dim.denotation = before.denotation;
  }
  return type;
}

std::optional<std::vector<int64_t>> static_shape(const Shape& shape) {
  if (!std::ranges::all_of(shape, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Dim::value);
  return sizes;
}

}  // namespace ofn
