#include "passes/fuse/spelling.h"

#include <cmath>

namespace ofn {
namespace {

constexpr int kDeepestFormula = 6;
constexpr size_t kLargestIdiom = 32;
// Larger numbers are there to overflow or to flush a value on purpose.
constexpr double kLargestFactor = 0x1p20;

bool is_moderate(double factor) {
  return std::fabs(factor) <= kLargestFactor && std::fabs(factor) >= 1 / kLargestFactor;
}

std::optional<Polynomial> times(const Polynomial& a, const Polynomial& b) {
  Polynomial result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

}  // namespace

const Node* peek_any(Rewriter& rewriter, const Value* value, std::string_view op_types) {
  const Node* node = value ? value->producer : nullptr;
  return node && lists(op_types, node->op_type) ? rewriter.peek(value, node->op_type) : nullptr;
}

const Node* absorb_any(Rewriter& rewriter, const Value* value, std::string_view op_types) {
  const Node* node = value ? value->producer : nullptr;
  return node && lists(op_types, node->op_type) ? rewriter.absorb(value, node->op_type) : nullptr;
}

const Node* sole_reader(const Value& value) { return value.uses == 1 ? value.first_use->node : nullptr; }

const Value* emit_number(Rewriter& rewriter, ElemType type, double number) {
  return rewriter.emit_constant(Tensor::of(type, {}, std::vector{number}));
}

const Value* emit_as(Rewriter& rewriter, const Value* value, ElemType type) {
  return rewriter.elem(value) == type ? value
                                      : rewriter.emit("Cast", {value}, {Attribute::of_int("to", int64_t(type))});
}

const Value* before_widening(Rewriter& rewriter, const Value* value) {
  const Node* cast = rewriter.peek(value, "Cast");
  if (!cast || rewriter.elem(cast->input(0)) != ElemType::kFloat16) return value;
  return rewriter.elem(value) == ElemType::kFloat || rewriter.elem(value) == ElemType::kDouble ? cast->input(0) : value;
}

std::optional<double> Spelling::number(const Value* value) {
  if (!value) return std::nullopt;
  const TensorPtr& tensor = rewriter.constant(value);
  if (!tensor || tensor->count() != 1 || !is_arithmetic(tensor->type())) return std::nullopt;
  highest_rank_ = std::max(highest_rank_, tensor->shape().size());
  return tensor->values<double>()[0];
}

bool Spelling::is_close(double found, double wanted) const {
  const int precision = float_format(rewriter.elem(root_.output())).precision;
  return std::fabs(found - wanted) <= std::ldexp(std::fabs(wanted), 2 - precision);
}

bool Spelling::adds_no_axis(const Value* data) const {
  return highest_rank_ <= (rewriter.shape(data) ? rewriter.shape(data)->size() : 0);
}

std::optional<Line> Spelling::step_of(const Node& node) {
  if (node.inputs.size() != 2) return std::nullopt;
  const auto second = number(node.input(1));
  const auto amount = second || node.is("Div") ? second : number(node.input(0));
  const Value* data = node.input(second ? 0 : 1);
  if (!amount || !data) return std::nullopt;
  if (node.is("Mul") || node.is("Div"))
    return is_moderate(*amount) ? std::optional(Line{data, node.is("Mul") ? *amount : 1 / *amount}) : std::nullopt;
  if (!(std::fabs(*amount) <= kLargestFactor)) return std::nullopt;
  if (node.is("Sub")) return second ? Line{data, 1, -*amount} : Line{data, -1, *amount};
  return Line{data, 1, *amount};
}

Line Spelling::follow(const Value* value, std::string_view op_types) {
  Line line{value};
  for (int depth = 0; depth < kDeepestFormula; ++depth) {
    const Node* node = absorb_any(rewriter, line.data, op_types);
    const auto step = node ? step_of(*node) : std::nullopt;
    if (!step || !is_moderate(line.slope * step->slope)) break;
    line = {step->data, line.slope * step->slope, line.slope * step->offset + line.offset};
  }
  return line;
}

void Spelling::gather(const Node& node, Product& product, int depth) {
  if (const auto step = step_of(node)) {
    product.factor *= step->slope;
    gather(step->data, product, depth + 1);
  } else if (node.is("Mul")) {
    for (const Value* input : node.inputs) gather(input, product, depth + 1);
  } else {
    product.parts.push_back(node.output());
  }
}

void Spelling::gather(const Value* value, Product& product, int depth) {
  decline_unless(value, "an input is missing");
  const Node* node = depth < kDeepestFormula ? absorb_any(rewriter, value, "Div Mul") : nullptr;
  if (node) return gather(*node, product, depth);
  product.parts.push_back(value);
}

Product Spelling::product_of(const Node& node) {
  Product product;
  gather(node, product, 0);
  return product;
}

Product Spelling::product(const Value* value) {
  Product product;
  gather(value, product, 0);
  return product;
}

std::optional<Polynomial> Spelling::polynomial(const Value* value, const Value* x, int depth) {
  if (value == x) return Polynomial{0, 1};
  if (const auto constant = number(value)) return Polynomial{*constant};
  const Node* node = depth < kDeepestFormula ? absorb_any(rewriter, value, "Add Div Mul Pow Sub Sum") : nullptr;
  if (!node || node->inputs.size() != 2) return std::nullopt;
  auto a = polynomial(node->input(0), x, depth + 1);
  const auto b = a ? polynomial(node->input(1), x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->is("Mul")) return times(*a, *b);
  if (node->is("Div") || node->is("Pow")) {
    const auto by = number(node->input(1));
    if (node->is("Div")) return by && is_moderate(*by) ? times(*a, {1 / *by}) : std::nullopt;
    const auto square = by == 2 || by == 3 ? times(*a, *a) : std::nullopt;
    return square && by == 3 ? times(*square, *a) : square;
  }
  for (size_t power = 0; power < a->size(); ++power) (*a)[power] += node->is("Sub") ? -(*b)[power] : (*b)[power];
  return a;
}

std::optional<Spelling::Clamp> Spelling::clamp_of(const Node& node) {
  if (node.is("Relu")) return Clamp{node.input(0), 0, INFINITY};
  if (node.is("Max")) {
    const auto first = number(node.input(0)), low = first ? first : number(node.input(1));
    if (!low || node.inputs.size() != 2) return std::nullopt;
    return Clamp{node.input(first ? 1 : 0), *low, INFINITY};
  }
  const auto limit = [&](size_t input, std::string_view name, float unstated) {
    return node.input(input) ? number(node.input(input)) : node.float_or(name, unstated);
  };
  const auto low = limit(1, "min", -INFINITY), high = limit(2, "max", INFINITY);
  return low && high ? std::optional(Clamp{node.input(0), *low, *high}) : std::nullopt;
}

bool Spelling::owns_all_after(const std::function<bool(const Value*)>& is_source) {
  std::vector<const Node*> nodes{&root_};
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const Value* input : nodes[next]->inputs) {
      if (!input || rewriter.constant(input) || !is_float(rewriter.elem(input)) || is_source(input)) continue;
      if (!input->producer || nodes.size() > kLargestIdiom) return false;
      if (std::ranges::count(nodes, input->producer) == 0) nodes.push_back(input->producer);
    }
  }
  return std::all_of(nodes.begin() + 1, nodes.end(), [&](const Node* node) {
    int64_t reads = 0;
    for (const Node* reader : nodes) reads += std::ranges::count(reader->inputs, node->output());
    return rewriter.absorb(node->output(), {}, reads) != nullptr;
  });
}

}  // namespace ofn
