#include "io/type_reader.h"

#include "io/schema.h"
#include "io/tensor_reader.h"
#include "io/wire.h"
#include "ir/limits.h"

namespace ofn {
namespace {

std::vector<DeclaredDim> read_shape(std::string_view message) {
  std::vector<DeclaredDim> shape;
  for (const Field& entry : Fields(message)) {
    if (entry.number != schema::type::kDim) continue;
    DeclaredDim& dim = shape.emplace_back();
    check_rank(shape.size());
    for (const Field& item : Fields(entry.bytes())) {
      if (item.number == schema::dim::kValue) dim = {item.integer(), {}, dim.denotation};
      if (item.number == schema::dim::kName) dim = {std::nullopt, item.bytes(), dim.denotation};
      if (item.number == schema::dim::kDenotation) dim.denotation = item.bytes();
    }
  }
  return shape;
}

}  // namespace

DeclaredType read_type(std::string_view message, int depth) {
  namespace field = schema::type;
  if (depth > limits::kTypeNesting) throw Error("limit", text("types are nested over ", limits::kTypeNesting, " deep"));
  DeclaredType type;
  for (const Field& item : Fields(message)) {
    switch (item.number) {
      case field::kTensor:
        type.kind = TypeKind::kTensor;
        for (const Field& part : Fields(item.bytes())) {
          if (part.number == field::kElement) type.elem = ElemType(int32_t(part.integer()));
          if (part.number == field::kShape) type.shape = read_shape(part.bytes());
        }
        break;
      case field::kSequence:
      case field::kOptional:
        type.kind = item.number == field::kSequence ? TypeKind::kSequence : TypeKind::kOptional;
        for (const Field& part : Fields(item.bytes())) {
          if (part.number == field::kElement) type.element = {read_type(part.bytes(), depth + 1)};
        }
        break;
      case field::kMap:
      case field::kOpaque:
      case field::kSparseTensor: type.kind = TypeKind::kOther; break;
      case field::kDenotation: type.denotation = item.bytes(); break;
    }
  }
  return type;
}

}  // namespace ofn
