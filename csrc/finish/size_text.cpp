#include "finish/size_text.h"

#include <ranges>

#include "ops/registry.h"

namespace ofn {
namespace {

constexpr std::string_view kTakenWords =
    "False None True and as assert async await break class continue def del elif else except finally for from global "
    "if "
    "import in is lambda max min nonlocal not or pass raise return try while with yield";

std::string as_identifier(std::string_view name) {
  std::string word(name);
  const auto is_digit = [](char sign) { return sign >= '0' && sign <= '9'; };
  for (char& sign : word) {
    if (!is_digit(sign) && ((sign | 32) < 'a' || (sign | 32) > 'z') && uint8_t(sign) < 128) sign = '_';
  }
  return is_digit(word[0]) || lists(kTakenWords, word) ? "_" + word : word;
}

std::string in_words(Dim size, const NamedSizes& names);

std::string as_factor(Dim size, const NamedSizes& names) {
  using enum Expr::Kind;
  const bool stands_alone =
      !size.expr() || size.expr()->kind == kSymbol || size.expr()->kind == kMin || size.expr()->kind == kMax;
  return stands_alone ? in_words(size, names) : text("(", in_words(size, names), ")");
}

std::string sum_in_words(const std::vector<Term>& terms, const NamedSizes& names) {
  std::string sum;
  for (const Term& term : std::views::reverse(terms)) {
    std::string product = std::to_string(term.coefficient).substr(term.coefficient < 0);
    if (product == "1" && !term.factors.empty()) product.clear();
    for (const Expr* factor : term.factors)
      product += text(product.empty() ? "" : "*", as_factor(Dim::of(*factor), names));
    sum += text(term.coefficient < 0 ? (sum.empty() ? "-" : " - ") : sum.empty() ? "" : " + ", product);
  }
  return sum;
}

std::string in_words(Dim size, const NamedSizes& names) {
  using enum Expr::Kind;
  if (size.is_constant()) return std::to_string(size.value());
  const Expr& expr = *size.expr();
  if (expr.kind == kSymbol && size_by_formula(expr.source.label, names)) return text("(", expr.source.label, ")");
  if (expr.kind == kSymbol) return as_identifier(expr.source.label);
  if (expr.kind == kPolynomial) return sum_in_words(expr.terms, names);
  std::string words = as_factor(expr.operands[0], names);
  for (const Dim operand : std::span(expr.operands).subspan(1)) {
    const std::string other = as_factor(operand, names);
    if (expr.kind == kFloorDiv) words += text("//", other);
    if (expr.kind == kOrElse) words += text(" or ", other);
    if (expr.kind == kMin || expr.kind == kMax) words += text(", ", other);
    if (expr.kind == kBroadcast) words = text(other, " if ", other, " != 1 else ", words);
  }
  return expr.kind == kMin || expr.kind == kMax ? text(expr.kind == kMin ? "min(" : "max(", words, ")") : words;
}

}  // namespace

std::optional<std::string> as_python(Dim size, const NamedSizes& names) {
  std::vector<const Expr*> symbols;
  collect_symbols(size, symbols);
  const auto is_named = [](const Expr* symbol) { return symbol->source.kind == SymbolSource::Kind::kNamedDim; };
  return size.is_unknown() || !std::ranges::all_of(symbols, is_named) ? std::nullopt
                                                                      : std::optional(in_words(size, names));
}

}  // namespace ofn
