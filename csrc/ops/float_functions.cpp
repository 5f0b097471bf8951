// Elementwise functions of floats, activations among them.
#include <cmath>
#include <numbers>

#include "ops/broadcasting.h"
#include "ops/registry.h"

namespace ofn {
namespace {

using S = const Settings&;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }
double hard_sigmoid(double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }

double gelu(double x, bool approximate) {
  using std::numbers::pi, std::numbers::sqrt2;
  return x / 2 * (1 + (approximate ? std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)) : std::erf(x / sqrt2)));
}

struct Entry {
  std::string_view name;
  int64_t since;
  Loops loops;
  std::string_view attributes = "";  // at most two, which become the settings
  Settings defaults = {};
  size_t arity = 1;
  bool is_test = false;
};

Settings read_settings(const Node& node, const Entry& entry) {
  Settings settings = entry.defaults;
  for (const Attribute& attribute : node.attributes) {
    double& setting = settings[entry.attributes.starts_with(attribute.name) ? 0 : 1];
    if (attribute.name == "approximate") {
      const std::string_view form = node.string_or(attribute.name, "");
      decline_unless(form == "none" || form == "tanh", "its approximation is unknown");
      setting = form == "tanh";
    } else {
      setting = entry.is_test ? double(node.int_or(attribute.name, 0)) : node.float_or(attribute.name, 0);
    }
  }
  return settings;
}

OpRule rule_of(const Entry& entry) {
  const auto infer = [=](Op& op) {
    decline_unless(op.inputs.size() == entry.arity, "it has the wrong number of inputs");
    infer_broadcast(op, entry.is_test ? ElemType::kBool : op.elem());
  };
  const auto evaluate = [=](Op& op) {
    std::vector operands{op.constant()};
    if (entry.arity == 2) operands.push_back(op.constant(1));
    const Settings settings = read_settings(op.node, entry);
    decline_unless(entry.name != "Celu" || settings[0] > 0, "runtimes differ on an alpha that is not positive");
    op.produce(mapped(op, operands, op.elem(), op.out_elem(), entry.loops, settings));
  };
  return {entry.name, entry.since, entry.attributes, infer, evaluate, entry.arity == 1 ? kElementwise : 0u};
}

}  // namespace

void add_float_function_ops(OpRules& rules) {
  // clang-format off
  const Entry table[] = {
      {"Acos", 7, on_floats([](double x) { return std::acos(x); })},
      {"Acosh", 9, on_floats([](double x) { return std::acosh(x); })},
      {"Asin", 7, on_floats([](double x) { return std::asin(x); })},
      {"Asinh", 9, on_floats([](double x) { return std::asinh(x); })},
      {"Atan", 7, on_floats([](double x) { return std::atan(x); })},
      {"Atanh", 9, on_floats([](double x) { return std::atanh(x); })},
      {"Ceil", 6, on_floats([](double x) { return std::ceil(x); })},
      {"Cos", 7, on_floats([](double x) { return std::cos(x); })},
      {"Cosh", 9, on_floats([](double x) { return std::cosh(x); })},
      {"Erf", 9, on_floats([](double x) { return std::erf(x); })},
      {"Exp", 6, on_floats([](double x) { return std::exp(x); })},
      {"Expm1", 29, on_floats([](double x) { return std::expm1(x); })},
      {"Floor", 6, on_floats([](double x) { return std::floor(x); })},
      {"HardSwish", 14, on_floats([](double x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); })},
      {"Log", 6, on_floats([](double x) { return std::log(x); })},
      {"Log1p", 29, on_floats([](double x) { return std::log1p(x); })},
      {"Mish", 18, on_floats([](double x) { return x * std::tanh(softplus(x)); })},
      {"Reciprocal", 6, on_floats([](double x) { return 1 / x; })},
      {"Round", 11, on_floats([](double x) { return std::nearbyint(x); })},
      {"Sigmoid", 6, on_floats([](double x) { return sigmoid(x); })},
      {"Sin", 7, on_floats([](double x) { return std::sin(x); })},
      {"Sinh", 9, on_floats([](double x) { return std::sinh(x); })},
      {"Softplus", 1, on_floats([](double x) { return softplus(x); })},
      {"Softsign", 1, on_floats([](double x) { return x / (1 + std::fabs(x)); })},
      {"Sqrt", 6, on_floats([](double x) { return std::sqrt(x); })},
      {"Tan", 7, on_floats([](double x) { return std::tan(x); })},
      {"Tanh", 6, on_floats([](double x) { return std::tanh(x); })},
      {"Celu", 12, on_floats([](double x, double, S s) { return x > 0 ? x : s[0] * std::expm1(x / s[0]); }),
       "alpha", {1}},
      {"Elu", 6, on_floats([](double x, double, S s) { return x < 0 ? s[0] * std::expm1(x) : x; }), "alpha", {1}},
      {"Gelu", 20, on_floats([](double x, double, S s) { return gelu(x, s[0] != 0); }), "approximate"},
      {"HardSigmoid", 6, on_floats([](double x, double, S s) { return hard_sigmoid(x, s[0], s[1]); }),
       "alpha beta", {0.2f, 0.5}},
      {"LeakyRelu", 6, on_floats([](double x, double, S s) { return x < 0 ? s[0] * x : x; }), "alpha", {0.01f}},
      {"Selu", 6, on_floats([](double x, double, S s) { return s[1] * (x > 0 ? x : s[0] * std::expm1(x)); }),
       "alpha gamma", {1.67326319217681884765625, 1.05070102214813232421875}},
      {"Shrink", 9, on_floats([](double x, double, S s) { return x < -s[1] ? x + s[0] : x > s[1] ? x - s[0] : 0; }),
       "bias lambd", {0, 0.5}},
      {"Swish", 24, on_floats([](double x, double, S s) { return x * sigmoid(s[0] * x); }), "alpha", {1}},
      {"ThresholdedRelu", 10, on_floats([](double x, double, S s) { return x > s[0] ? x : 0; }), "alpha", {1}},
      {"PRelu", 7, on_floats([](double x, double slope) { return x < 0 ? slope * x : x; }), "", {}, 2},
      {"GeGLU", 29, on_floats([](double x, double y, S s) { return gelu(x, s[0] != 0) * y; }), "approximate", {}, 2},
      {"SwiGLU", 28, on_floats([](double x, double y, S s) { return x * sigmoid(s[0] * x) * y; }), "alpha", {1}, 2},
      {"IsNaN", 9, on_floats([](double x) { return std::isnan(x); }), "", {}, 1, true},
      {"IsInf", 10, on_floats([](double x, double, S s) { return std::isinf(x) && s[x > 0] != 0; }),
       "detect_negative detect_positive", {1, 1}, 1, true},
  };
  // clang-format on
  for (const Entry& entry : table) rules.push_back(rule_of(entry));
}

}  // namespace ofn
