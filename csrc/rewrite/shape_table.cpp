#include "rewrite/shape_table.h"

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

void ShapeTable::note(const Value& value) {
  const Facts& facts = analysis_.facts(value);
  if (!facts.type.shape || facts.constant) return;
  const auto note_origins = [&](const Value& tensor, auto qualifies) {
    for (int64_t axis = 0; const Dim dim : *analysis_.facts(tensor).type.shape) {
      if (qualifies(dim) && !origin(dim)) origins_.add(dim.hash(), {&tensor, axis});
      ++axis;
    }
  };
  note_origins(value, is_dimension_symbol);
  if (const Value* read =
          facts.elements && value.producer && value.producer->is("Shape") ? value.producer->input(0) : nullptr) {
    if (analysis_.facts(*read).type.shape)
      note_origins(*read, [](Dim dim) { return dim.expr() && dim.expr()->kind != Expr::Kind::kSymbol; });
  }
  if (facts.elements && std::ranges::none_of(*facts.elements, &Dim::is_unknown) && !equal_value(facts)) {
    values_.add(hash_of(facts.type.elem, *facts.type.shape, *facts.elements), &value);
  }
}

const Value* ShapeTable::find(ElemType elem, const Shape& shape, const Shape& elements) const {
  const auto matches = [&](const Value* value) {
    const Facts& facts = analysis_.facts(*value);
    return value->graph && facts.type.elem == elem && facts.type.shape == shape && facts.elements == elements;
  };
  return values_.find(hash_of(elem, shape, elements), matches).value_or(nullptr);
}

std::optional<ShapeTable::Origin> ShapeTable::origin(Dim dim) const {
  return origins_.find(dim.hash(), [&](const Origin& origin) {
    return origin.tensor->graph && (*analysis_.facts(*origin.tensor).type.shape)[origin.axis] == dim;
  });
}

}  // namespace ofn
