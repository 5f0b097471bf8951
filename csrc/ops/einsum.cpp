#include "ops/einsum.h"

#include "ops/registry.h"

namespace ofn {
namespace {

constexpr int64_t kPastEllipsis = 512;
constexpr size_t kLongestEquation = 4096;

Ints labels_of(std::string_view term, size_t ellipsis_rank) {
  Ints labels;
  for (size_t at = 0; at < term.size(); ++at) {
    if (!term.substr(at).starts_with("...")) {
      decline_unless(std::isalpha(uint8_t(term[at])), "its equation is not valid");
      labels.push_back(term[at]);
      continue;
    }
    for (size_t left = ellipsis_rank; left > 0; --left) labels.push_back(kPastEllipsis - int64_t(left));
    at += 2;
  }
  return labels;
}

void infer_einsum(Op& op) {
  op.keep_elem();
  const auto equation = Equation::of(op);
  if (!equation) return;
  Shape shape;
  for (const int64_t label : equation->output) shape.push_back(equation->sizes.at(label));
  op.set(0, op.elem(), std::move(shape));
}

}  // namespace

std::optional<Equation> Equation::of(const Op& op) {
  std::string written(op.node.string_or("equation", ""));
  decline_unless(written.size() <= kLongestEquation, "its equation is too long");
  std::erase(written, ' ');
  const size_t arrow = written.find("->");
  std::string_view terms = std::string_view(written).substr(0, arrow);

  Equation equation;
  std::map<int64_t, int> occurrences;
  size_t ellipsis_rank = 0;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Shape* shape = op.shape(input);
    if (!shape) return std::nullopt;
    const size_t unnamed = shape->size() - std::min(shape->size(), labels_of(term, 0).size());
    const Ints& labels = equation.inputs.emplace_back(labels_of(term, unnamed));
    decline_unless(labels.size() == shape->size(), "its equation does not fit its inputs");
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dim& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast(Shape{size}, Shape{(*shape)[axis]})[0];
      ++occurrences[labels[axis]];
    }
  }
  std::string result = arrow == written.npos ? "..." : written.substr(arrow + 2);
  for (const auto& [label, count] : occurrences) {
    if (arrow == written.npos && count == 1 && label <= 'z') result += char(label);
  }
  equation.output = labels_of(result, ellipsis_rank);
  for (const int64_t label : equation.output)
    decline_unless(occurrences.contains(label), "its equation names an unknown axis");
  return equation;
}

void add_einsum_ops(OpRules& rules) { rules.push_back({"Einsum", 12, "equation", infer_einsum, {}, kReference}); }

}  // namespace ofn
