#include "interface/formula.h"

#include "ir/dim.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

constexpr size_t kLongestFormula = 256;

// Whatever is no formula comes out as an unknown Dim.
class Parser {
 public:
  Parser(std::string_view text, const NamedSizes& sizes) : rest_(text), sizes_(sizes) {}

  Dim whole() {
    const Dim value = sum();
    skip_spaces();
    return rest_.empty() && has_a_name_ ? value : Dim();
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Dim sum() {
    for (Dim value = product();;) {
      if (take("+")) {
        value = value + product();
      } else if (take("-")) {
        value = value - product();
      } else {
        return value;
      }
    }
  }

  Dim product() {
    for (Dim value = factor();;) {
      if (take("*")) {
        value = value * factor();
      } else if (take("//")) {
        const Dim divisor = factor();
        value = prove_less(0, divisor) ? floor_div(value, divisor.value()) : Dim();
      } else {
        return value;
      }
    }
  }

  Dim factor() {
    if (take("(")) {
      const Dim value = sum();
      return take(")") ? value : Dim();
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" +-*/()"));
    rest_.remove_prefix(word.size());
    if (const auto size = sizes_.find(word); size != sizes_.end() && size->second >= 0) {
      has_a_name_ = true;
      return size->second;
    }
    const auto number = parse_number<int64_t>(word);
    return number ? Dim(*number) : Dim();
  }

  std::string_view rest_;
  const NamedSizes& sizes_;
  bool has_a_name_ = false;
};

}  // namespace

std::optional<int64_t> size_by_formula(std::string_view name, const NamedSizes& sizes) {
  if (name.size() > kLongestFormula || name.find_first_of("+-*/") == name.npos) return std::nullopt;
  const Dim size = Parser(name, sizes).whole();
  return size.is_constant() && size.value() >= 0 ? std::optional(size.value()) : std::nullopt;
}

}  // namespace ofn
