// Each narrowed node is followed by a Cast to int64. The next one reads past that Cast, which is then left unread.
#include "passes/narrow_integers.h"

#include <cmath>

#include "rewrite/driver.h"
#include "rewrite/emit/formula.h"
#include "target/kernels.h"

namespace ofn {
namespace {

using enum ElemType;

struct Interval {
  double low, high;

  bool fits() const { return low >= INT32_MIN && high <= INT32_MAX; }
  double largest() const { return std::max(-low, high); }
  Interval with(Interval other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};
constexpr Interval kAnySize{0, INT32_MAX}, kUnbounded{-0x1p63, 0x1p63};

// Operators whose result is among the numbers of their first input, and of all their inputs.
constexpr std::string_view kPickFromFirst =
    "Expand Flatten Gather GatherElements GatherND Identity ReduceMax ReduceMin Reshape Slice Split Squeeze Tile "
    "Transpose Unsqueeze";
constexpr std::string_view kPickFromAll = "Clip Concat Max Min Where";
constexpr std::string_view kTakeAll = "Abs Add Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul Neg Range Sub";

bool objects_to_int64(const ConverterClause* clause) {
  return clause && std::ranges::any_of(clause->conditions, [](const Condition& one) {
           const auto names = [&](std::string_view type) { return std::ranges::count(one.words, type) > 0; };
           return one.property == Condition::Property::kType &&
                  names(one.test == Condition::Test::kIs ? "int64" : "int32") &&
                  !names(one.test == Condition::Test::kIs ? "int32" : "int64");
         });
}

bool are_sizes(const Facts& facts) {
  std::vector<const Expr*> symbols;
  for (const Dim element : facts.elements.value_or(Shape{})) {
    if (element.is_unknown() || (element.is_constant() && !prove_fits(element, {INT32_MIN, INT32_MAX}))) return false;
    collect_symbols(element, symbols);
  }
  const auto is_read_from_data = [](const Expr* symbol) { return symbol->source.kind == SymbolSource::Kind::kElement; };
  return facts.elements && std::ranges::none_of(symbols, is_read_from_data);
}

class Narrower {
 public:
  Narrower(const Model& model, bool follows_casts)
      : first_new_node_(model.all_nodes().size()), follows_casts_(follows_casts) {}

  const Value* operator()(Rewriter& rewriter, const Node& node) {
    if (!node.rule || !node.domain.empty() || !node.output() || rewriter.obstacle(node) ||
        rewriter.constant(node.output()))
      return nullptr;
    if (node.id >= first_new_node_ || (node.is("Cast") && rewriter.elem(node.input(0)) == kInt32)) return nullptr;
    // The types in a function depend on its caller, and the extreme of nothing is that of its type.
    const bool picks_an_extreme = node.is("ReduceMax") || node.is("ReduceMin");
    if (rewriter.function() || (picks_an_extreme && !is_never_empty(rewriter.shape(node.input(0))))) return nullptr;
    const auto is_untyped = [&](const Value* input) { return input && !is_known(rewriter.elem(input)); };
    if (std::ranges::any_of(node.inputs, is_untyped)) return nullptr;
    const auto objection = rewriter.objection();
    const bool is_refused = objection && objects_to_int64(objection->of_converter);
    const bool gives_int64 = rewriter.elem(node.output()) == kInt64;
    if (gives_int64) ranges_[*node.output()] = range_of_result(rewriter, node);

    const auto is_widened = [&](size_t input) { return behind_cast(rewriter, node.input(input)) != nullptr; };
    // These would only put one Cast in the place of another.
    const bool only_reads = lists("Cast Shape Size", node.op_type), may_add_casts = is_refused && !only_reads;
    const auto can_be_narrowed = [&](size_t input) {
      const Value* value = node.input(input);
      return is_widened(input) || (has_plain_bounds(rewriter, node) && input > 0 && rewriter.constant(value)) ||
             ((may_add_casts || rewriter.constant(value)) && range_of(rewriter, value).fits());
    };
    const auto is_worth_it = [&](const Ints& inputs) {
      return !inputs.empty() && (is_refused || (follows_casts_ && std::ranges::any_of(inputs, is_widened))) &&
             std::ranges::all_of(inputs, can_be_narrowed);
    };
    const Ints indices = wide_among(rewriter, node, indices_of(node)), data = wide_among(rewriter, node, data_of(node));
    const bool result_fits = gives_int64 && ranges_[*node.output()]->fits();
    if (node.is("Cast") && is_refused && result_fits && data.empty())
      return widened(Formula(rewriter, node.input(0)).as(kInt32), node);
    const bool narrows_data =
        is_worth_it(data) && (only_reads || ((result_fits || !gives_int64) && has_common_kernel(node.op_type, kInt32)));
    if (!narrows_data && !is_worth_it(indices)) return nullptr;

    NewNode form{node.op_type, node.inputs, node.attributes, node.outputs.size()};
    for (const size_t input : narrows_data ? data : Ints{}) form.inputs[input] = narrowed(rewriter, node.input(input));
    for (const size_t input : is_worth_it(indices) ? indices : Ints{})
      form.inputs[input] = narrowed(rewriter, node.input(input));
    Rewriter::Values results = rewriter.emit_in_its_place(std::move(form));
    for (const Value*& result : results) {
      if (gives_int64) result = widened({rewriter, result}, node);
    }
    return rewriter.replace_outputs(results);
  }

 private:
  static Ints data_of(const Node& node) {
    if (lists(kPickFromFirst, node.op_type) || lists("Cast CumSum ReduceSum Shape Size", node.op_type)) return {0};
    return lists(kPickFromAll, node.op_type) || lists(kTakeAll, node.op_type) ? all_axes(node.inputs.size()) : Ints{};
  }

  static Ints indices_of(const Node& node) {
    if (node.is("Slice")) return {1, 2, 3, 4};
    return lists("Gather GatherElements ScatterElements", node.op_type) ? Ints{1} : Ints{};
  }

  // Then a bound that is past any size may as well be the largest int32.
  static bool has_plain_bounds(Rewriter& rewriter, const Node& node) {
    if (!node.is("Slice")) return false;
    const auto steps = node.input(4) ? rewriter.op(node).ints(4) : Ints{};
    return steps && std::ranges::all_of(*steps, [](int64_t step) { return step > 0 && step <= INT32_MAX; });
  }

  static Ints wide_among(Rewriter& rewriter, const Node& node, Ints inputs) {
    std::erase_if(inputs,
                  [&](size_t input) { return !node.input(input) || rewriter.elem(node.input(input)) != kInt64; });
    return inputs;
  }

  static const Value* behind_cast(Rewriter& rewriter, const Value* value) {
    const Node* cast = rewriter.peek(value, "Cast");
    return cast && rewriter.elem(cast->input(0)) == kInt32 ? cast->input(0) : nullptr;
  }

  static const Value* narrowed(Rewriter& rewriter, const Value* value) {
    if (const TensorPtr& tensor = rewriter.constant(value); tensor && tensor->count() <= limits::kSymbolicElements) {
      Ints numbers = tensor->values<int64_t>();
      for (int64_t& number : numbers) number = std::clamp<int64_t>(number, INT32_MIN, INT32_MAX);
      return rewriter.emit_constant(Tensor::of(kInt32, tensor->shape(), numbers));
    }
    const Value* narrow = behind_cast(rewriter, value);
    return narrow ? narrow : Formula(rewriter, value).as(kInt32);
  }

  const Value* widened(Formula narrow, const Node& old) {
    const Value* wide = narrow.as(kInt64);
    ranges_[*wide] = ranges_.at(*old.output());
    return wide;
  }

  Interval range_of(Rewriter& rewriter, const Value* value) const {
    const Facts& facts = rewriter.facts(value);
    if (facts.constant) {
      Interval range{0, 0};
      facts.constant->all_of<double>(rewriter.runtime(),
                                     [&](double one) { return (range = range.with({one, one})).fits(); });
      return range;
    }
    if (const auto& known = ranges_.at(*value)) return *known;
    if (facts.type.elem != kInt64) {
      const ElemType type = facts.type.elem;
      return is_real(type) && !is_float(type) ? Interval{double(lowest(type)), double(highest(type))} : kUnbounded;
    }
    if (behind_cast(rewriter, value)) return {INT32_MIN, INT32_MAX};
    return value->place == 1 && value->producer->is("TopK") ? kAnySize : kUnbounded;
  }

  Interval range_of_result(Rewriter& rewriter, const Node& node) const {
    if (are_sizes(rewriter.facts(node.output()))) return {-INT32_MAX, INT32_MAX};
    if (lists("ArgMax ArgMin NonMaxSuppression NonZero Shape", node.op_type)) return kAnySize;
    if (data_of(node).empty()) return kUnbounded;
    const auto of = [&](size_t input) { return range_of(rewriter, node.input(input)); };
    Interval a = of(0);
    if (lists(kPickFromFirst, node.op_type) || node.is("Cast")) return a;
    if (lists(kPickFromAll, node.op_type)) {
      for (const size_t input : wide_among(rewriter, node, data_of(node))) a = a.with(of(input));
      return a;
    }
    if (node.is("Abs") || node.is("Neg") || node.is("Div")) return {-a.largest(), a.largest()};
    if (node.is("CumSum") || node.is("ReduceSum")) {
      // A sum of truths is a count, and so a size.
      if (a.low >= 0 && a.high <= 1) return kAnySize;
      const double count = double(static_count(rewriter.facts(node.input(0)).type).value_or(INT64_MAX));
      return {-a.largest() * count, a.largest() * count};
    }
    if (!node.input(1)) return kUnbounded;
    const Interval b = of(1);
    if (node.is("Add")) return {a.low + b.low, a.high + b.high};
    if (node.is("Sub")) return {a.low - b.high, a.high - b.low};
    if (node.is("Mul")) {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    // The least int32 over -1 would overflow.
    if (node.is("Mod")) return a.low > INT32_MIN || b.low >= 0 ? Interval{-b.largest(), b.largest()} : kUnbounded;
    return node.is("Range") ? a.with(b) : kUnbounded;
  }

  const size_t first_new_node_;
  const bool follows_casts_;
  SideTable<Value, std::optional<Interval>> ranges_;
};

}  // namespace

bool narrow_integers(Session& session, bool follows_casts) {
  const Converter* converter = session.profile.converter.get();
  bool is_wanted = follows_casts;
  if (converter && !is_wanted) {
    for_each_node(session.model, [&](const Node& node) {
      const auto is_int64 = [&](const Value* value) {
        return value && session.analysis.facts(*value).type.elem == kInt64;
      };
      is_wanted =
          is_wanted || ((std::ranges::any_of(node.inputs, is_int64) || is_int64(node.output())) &&
                        std::ranges::any_of(converter->clauses_against(session.analysis, node), objects_to_int64));
    });
  }
  if (!is_wanted) return false;
  Narrower narrower(session.model, follows_casts);
  const RewriteRule::WithState apply = std::ref(narrower);
  const RewriteRule rule{"narrow_integers", Pass::kLower, "", nullptr, kRestates | kOnEveryNode, &apply};
  walk_with_only(session, {&rule, 1});
  return true;
}

}  // namespace ofn
