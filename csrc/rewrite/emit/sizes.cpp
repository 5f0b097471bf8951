#include "rewrite/emit/sizes.h"

#include "rewrite/emit/formula.h"
#include "rewrite/emit/view_plans.h"

namespace ofn {

std::optional<Reading> plan_reading(const Rewriter& rewriter, const Shape& elements, bool any_expression) {
  const auto symbol = std::ranges::find_if_not(elements, &Dim::is_constant);
  const bool readable =
      symbol != elements.end() && symbol->expr() && (any_expression || symbol->expr()->kind == Expr::Kind::kSymbol);
  const auto origin = readable ? rewriter.in_scope().shapes.origin(*symbol) : std::nullopt;
  if (!origin) return std::nullopt;
  const Shape& shape = *rewriter.shape(origin->tensor);
  Reading reading{origin->tensor, shape.size(), {}};
  for (const Dim element : elements) {
    const size_t next = reading.axes.empty() ? 0 : size_t(reading.axes.back()) + 1;
    const auto found =
        next < shape.size() && shape[next] == element ? shape.begin() + next : std::ranges::find(shape, element);
    if (found == shape.end()) return std::nullopt;
    reading.axes.push_back(found - shape.begin());
  }
  return reading;
}

bool needs_only_shape(Rewriter& rewriter, const Reading& reading, bool scalar) {
  return !scalar && (reading.is_whole() || (reading.is_range() && rewriter.opset() >= 15));
}

const Value* emit_reading(Rewriter& rewriter, const Reading& reading, bool scalar) {
  if (!scalar && reading.is_whole()) return rewriter.emit("Shape", {reading.tensor});
  if (needs_only_shape(rewriter, reading, scalar)) {
    return rewriter.emit(
        "Shape", {reading.tensor},
        {Attribute::of_int("end", reading.axes.back() + 1), Attribute::of_int("start", reading.axes[0])});
  }
  const Value* whole = rewriter.emit("Shape", {reading.tensor});
  return rewriter.emit("Gather",
                       {whole, rewriter.emit_constant(Tensor::of(
                                   ElemType::kInt64, scalar ? Ints{} : Ints{std::ssize(reading.axes)}, reading.axes))});
}

std::optional<std::vector<Piece>> plan_pieces(Rewriter& rewriter, const Shape& elements) {
  const ShapeTable& table = rewriter.in_scope().shapes;
  std::vector<Piece> pieces;
  for (auto next = elements.begin(); next != elements.end(); next += std::ssize(pieces.back().elements)) {
    if (next->is_constant()) {
      pieces.push_back(
          {Shape(next, std::find_if_not(next, elements.end(), [](Dim dim) { return dim.is_constant(); }))});
      continue;
    }
    Piece piece;
    for (auto end = elements.end(); end != next && !piece.existing; --end) {
      piece.elements.assign(next, end);
      piece.existing = table.find(ElemType::kInt64, {end - next}, piece.elements);
      // Building on another Concat would only be flattened again.
      if (rewriter.peek(piece.existing, "Concat")) piece.existing = nullptr;
    }
    if (!piece.existing) piece.reading = plan_reading(rewriter, piece.elements);
    if (!piece.existing && !piece.reading) piece.existing = table.find(ElemType::kInt64, {}, piece.elements);
    if (!piece.existing && !piece.reading) return std::nullopt;
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

const Value* emit_pieces(Rewriter& rewriter, const std::vector<Piece>& pieces) {
  std::vector<const Value*> inputs;
  for (const Piece& piece : pieces) {
    const Value* value = piece.reading    ? emit_reading(rewriter, *piece.reading, false)
                         : piece.existing ? piece.existing
                                          : rewriter.emit_constant(*static_shape(piece.elements));
    inputs.push_back(rewriter.shape(value)->empty() ? emit_view(rewriter, value, {"Unsqueeze", {0}}) : value);
  }
  return inputs.size() == 1 ? inputs[0] : rewriter.emit("Concat", std::move(inputs), {Attribute::of_int("axis", 0)});
}

namespace {

// Finds single sizes, where no vector holds them.
class SizeFinder {
 public:
  SizeFinder(Rewriter& rewriter, const std::vector<const Value*>& tensors) : rewriter_(rewriter), tensors_(tensors) {}

  Piece piece_for(Dim size) {
    if (auto piece = at_hand(size)) return std::move(*piece);
    decline_unless(rewriter_.may_add_nodes() && size.expr(), "a size is not at hand");
    return {{size}, computed(size)};
  }

 private:
  Shape shape_of(const Value* tensor) const { return rewriter_.facts(tensor).type.shape.value_or(Shape{}); }

  std::optional<Piece> at_hand(Dim size) {
    if (const auto pieces = plan_pieces(rewriter_, {size})) return (*pieces)[0];
    for (const Value* tensor : tensors_) {
      const Shape shape = shape_of(tensor);
      const auto axis = std::ranges::find(shape, size);
      if (axis != shape.end()) return Piece{{size}, nullptr, Reading{tensor, shape.size(), {axis - shape.begin()}}};
    }
    for (const Value* list : tensors_) {
      const Shape elements = rewriter_.facts(list).elements.value_or(Shape{});
      const auto place = std::ranges::find(elements, size);
      if (place == elements.end() || shape_of(list).size() != 1) continue;
      const Formula wide = Formula(rewriter_, list).as(ElemType::kInt64);
      return Piece{{size}, wide.combine("Gather", rewriter_.emit_constant(Ints{place - elements.begin()}))};
    }
    return std::nullopt;
  }

  const Value* combined(std::string_view op_type, Dim a, Dim b) {
    const Value* first = emit_pieces(rewriter_, {piece_for(a)});
    return rewriter_.emit(op_type, {first, emit_pieces(rewriter_, {piece_for(b)})});
  }

  // Each step leaves a smaller expression.
  const Value* computed(Dim size) {
    for (const Value* tensor : tensors_) {
      for (const Dim own : shape_of(tensor)) {
        if (!own.expr()) continue;
        if (const Dim rest = exact_div(size, own); !rest.is_unknown()) return combined("Mul", own, rest);
        const Dim parts = exact_div(own, size);
        if (parts.is_constant() || (prove_less(0, parts) && at_hand(parts))) return combined("Div", own, parts);
      }
    }
    const Expr& expr = *size.expr();
    if (expr.kind == Expr::Kind::kFloorDiv && prove_at_most(0, expr.operands[0]))
      return combined("Div", expr.operands[0], expr.operands[1]);
    decline_unless(expr.kind == Expr::Kind::kPolynomial, "a size is not at hand");
    const Term& last = expr.terms.back();
    Dim term = last.coefficient;
    for (const Expr* factor : last.factors) term = term * Dim::of(*factor);
    if (expr.terms.size() > 1) return combined("Add", term, size - term);
    return combined("Mul", Dim::of(*last.factors[0]), exact_div(size, Dim::of(*last.factors[0])));
  }

  Rewriter& rewriter_;
  const std::vector<const Value*>& tensors_;
};

}  // namespace

const Value* emit_sizes(Rewriter& rewriter, const Shape& sizes, const std::vector<const Value*>& tensors) {
  if (const auto fixed = static_shape(sizes)) return rewriter.emit_constant(*fixed);
  if (const Value* existing = rewriter.in_scope().shapes.find(ElemType::kInt64, {std::ssize(sizes)}, sizes))
    return existing;
  if (const auto pieces = plan_pieces(rewriter, sizes)) return emit_pieces(rewriter, *pieces);
  SizeFinder finder(rewriter, tensors);
  std::vector<Piece> pieces;
  for (const Dim size : sizes) pieces.push_back(finder.piece_for(size));
  return emit_pieces(rewriter, pieces);
}

const Value* emit_size(Rewriter& rewriter, Dim size) {
  if (const Value* existing = rewriter.in_scope().shapes.find(ElemType::kInt64, {}, {size})) return existing;
  return emit_view(rewriter, emit_sizes(rewriter, {size}, {}), {"Squeeze", {0}});
}

}  // namespace ofn
