#include "target/condition.h"

#include "target/attribute_defaults.h"

namespace ofn {
namespace {

using Property = Condition::Property;

// Enough for indices, and too few for a weight.
constexpr int64_t kMostIntegersTested = 1 << 16, kMostFloatsTested = 8;

bool passes(const Condition& condition, std::string_view word) {
  const bool is_listed = std::ranges::count(condition.words, word) > 0;
  return condition.test == (is_listed ? Condition::Test::kIs : Condition::Test::kIsNot);
}

bool passes(const Condition& condition, double number) {
  if (condition.test == Condition::Test::kOver) return number > condition.numbers[0];
  if (condition.test == Condition::Test::kUnder) return number < condition.numbers[0];
  const bool is_listed =
      std::ranges::any_of(condition.numbers, [&](double one) { return one == number || float(one) == number; });
  return condition.test == (is_listed ? Condition::Test::kIs : Condition::Test::kIsNot);
}

template <class Terms>
bool any_passes(const Condition& condition, const Terms& terms) {
  return std::ranges::any_of(terms, [&](const auto& term) { return passes(condition, term); });
}

bool holds_for_attribute(const Condition& condition, const Analysis& analysis, const Node& node) {
  const Attribute* written = node.find(condition.attribute);
  const auto usual = written ? std::nullopt : default_attribute(analysis, node, condition.attribute);
  if (!written && !usual) return condition.test == Condition::Test::kIs && passes(condition, "absent");
  const Attribute& attribute = written ? *written : *usual;
  if (condition.property == Property::kFromTheEnd) {
    const Value* input = node.input(0);
    if (!input || !analysis.facts(*input).type.shape) return false;
    Ints axes = attribute.kind == Attribute::Kind::kInt ? Ints{attribute.integer} : attribute.ints;
    for (int64_t& axis : axes) axis -= axis >= 0 ? std::ssize(*analysis.facts(*input).type.shape) : 0;
    return any_passes(condition, axes);
  }
  switch (attribute.kind) {
    case Attribute::Kind::kInt: return passes(condition, double(attribute.integer));
    case Attribute::Kind::kFloat: return passes(condition, attribute.real);
    case Attribute::Kind::kString: return passes(condition, attribute.string);
    default:
      return any_passes(condition, attribute.ints) || any_passes(condition, attribute.floats) ||
             any_passes(condition, attribute.strings);
  }
}

bool holds_for_sizes(const Condition& condition, const Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (condition.axis && *condition.axis != axis && *condition.axis != axis - std::ssize(shape)) continue;
    const Dim size = shape[axis];
    if (size.is_constant() ? passes(condition, double(size.value())) : passes(condition, "dynamic")) return true;
  }
  return false;
}

bool holds_for_elements(const Condition& condition, const TensorPtr& tensor) {
  if (!tensor || !tensor->has_value() || !is_real(tensor->type())) return false;
  if (tensor->count() >
      (width(tensor->type()) >= 4 && is_integer(tensor->type()) ? kMostIntegersTested : kMostFloatsTested))
    return false;
  try {
    return any_passes(condition, tensor->values<double>());
  } catch (const Declined&) {
    return false;
  }
}

bool holds_for_tensor(const Condition& condition, const Analysis& analysis, const Value* value, bool is_input) {
  if (!value) return condition.property == Property::kState && condition.place && passes(condition, "absent");
  const Facts& facts = analysis.facts(*value);
  switch (condition.property) {
    case Property::kType: return is_known(facts.type.elem) && passes(condition, info(facts.type.elem).name);
    case Property::kRank: return facts.type.shape && passes(condition, double(facts.type.shape->size()));
    case Property::kSize: return facts.type.shape && holds_for_sizes(condition, *facts.type.shape);
    case Property::kValue: return holds_for_elements(condition, facts.constant);
    case Property::kSource:
      return passes(condition, facts.constant ? "constant" : value->producer ? value->producer->op_type : "input");
    default: return passes(condition, !is_input ? "written" : facts.constant ? "constant" : "computed");
  }
}

bool holds_along(const Condition& condition, std::span<const std::optional<size_t>> way, const Analysis& analysis,
                 const Node& node) {
  const auto holds_among = [](const std::vector<const Value*>& values, std::optional<size_t> place, auto holds) {
    return place ? holds(*place < values.size() ? values[*place] : nullptr) : std::ranges::any_of(values, holds);
  };
  if (!way.empty()) {
    return holds_among(node.inputs, way[0], [&](const Value* input) {
      return input && input->producer && holds_along(condition, way.subspan(1), analysis, *input->producer);
    });
  }
  const auto as_input = [&](const Value* value) { return holds_for_tensor(condition, analysis, value, true); };
  const auto as_output = [&](const Value* value) { return holds_for_tensor(condition, analysis, value, false); };
  return (condition.subject != Condition::Subject::kOutput && holds_among(node.inputs, condition.place, as_input)) ||
         (condition.subject != Condition::Subject::kInput && holds_among(node.outputs, condition.place, as_output));
}

}  // namespace

bool Condition::holds_for(const Analysis& analysis, const Node& node) const {
  return subject == Subject::kAttribute ? holds_for_attribute(*this, analysis, node)
                                        : holds_along(*this, way, analysis, node);
}

}  // namespace ofn
