#include "passes/shape_table.h"

namespace ofn {
namespace {

uint64_t hash_of(ElemType elem, const Shape& shape, const Shape& elements) {
  uint64_t hash = mix(uint64_t(elem), shape.size());
  for (const Dim element : elements) hash = mix(hash + 1, element.hash());
  return hash;
}

bool is_dimension_symbol(Dim dim) {
  return dim.expr() && dim.expr()->kind == Expr::Kind::kSymbol &&
         dim.expr()->source.kind != SymbolSource::Kind::kElement;
}

}  // namespace

void ShapeTable::note(Value& value) {
  const Facts& facts = value.facts;
  if (!facts.type.shape || facts.constant) return;
  const auto note_origins = [&](Value& tensor, auto qualifies) {
    for (int64_t axis = 0; const Dim dim : *tensor.facts.type.shape) {
      if (qualifies(dim) && !origin(dim)) origins_.add(dim.hash(), {&tensor, axis});
      ++axis;
    }
  };
  note_origins(value, is_dimension_symbol);
  if (Value* read =
          facts.elements && value.producer && value.producer->is("Shape") ? value.producer->input(0) : nullptr) {
    if (read->facts.type.shape)
      note_origins(*read, [](Dim dim) { return dim.expr() && dim.expr()->kind != Expr::Kind::kSymbol; });
  }
  if (facts.elements && std::ranges::none_of(*facts.elements, &Dim::is_unknown) &&
      !find(facts.type.elem, *facts.type.shape, *facts.elements)) {
    values_.add(hash_of(facts.type.elem, *facts.type.shape, *facts.elements), &value);
  }
}

Value* ShapeTable::find(ElemType elem, const Shape& shape, const Shape& elements) {
  const auto matches = [&](const Value* value) {
    return value->facts.type.elem == elem && value->facts.type.shape == shape && value->facts.elements == elements;
  };
  return values_.find(hash_of(elem, shape, elements), matches).value_or(nullptr);
}

std::optional<ShapeTable::Origin> ShapeTable::origin(Dim dim) {
  return origins_.find(dim.hash(),
                       [&](const Origin& origin) { return (*origin.tensor->facts.type.shape)[origin.axis] == dim; });
}

}  // namespace ofn
