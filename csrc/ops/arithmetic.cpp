// Elementwise arithmetic, comparison and logic: the operators that also work on dimensions.
#include <cmath>

#include "ops/broadcasting.h"
#include "ops/cast.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

using OnDims = Dim (*)(Dim, Dim);

std::vector<TensorPtr> operands_of_one_type(const Op& op) {
  std::vector<TensorPtr> operands;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    decline_unless(op.elem(input) == op.elem(), "its inputs differ in type");
    operands.push_back(op.constant(input));
  }
  return operands;
}

void apply(Op& op, const Loops& loops, Settings settings = {}) {
  op.produce(mapped(op, operands_of_one_type(op), op.elem(), op.out_elem(), loops, settings));
}

// `arity` 0 is any number of inputs.
Rule broadcasts(size_t arity, bool compares = false) {
  return [=](Op& op) {
    decline_unless(arity == 0 || op.inputs.size() == arity, "it has the wrong number of inputs");
    infer_broadcast(op, compares ? ElemType::kBool : is_known(op.elem()) ? op.elem() : op.elem(op.inputs.size() - 1));
  };
}

Rule on_dims(size_t arity, OnDims function) {
  if (!function) return {};
  return [=](Op& op) {
    map_elements(op, [=](std::span<const Dim> operands) {
      Dim result = arity == 1 ? function(operands[0], {}) : operands[0];
      for (const Dim next : operands.subspan(1)) result = function(result, next);
      return result;
    });
  };
}

Dim truth(bool proved, bool refuted) { return proved ? Dim(1) : refuted ? Dim(0) : Dim(); }
Dim less(Dim a, Dim b) { return truth(prove_less(a, b), prove_at_most(b, a)); }

// Div truncates, which is floor only for what is not negative.
Dim quotient(Dim a, Dim b) {
  const Dim exact = exact_div(a, b);
  if (!exact.is_unknown() || !b.is_constant() || b.value() <= 0) return exact;
  return prove_at_most(0, a) ? floor_div(a, b.value()) : prove_at_most(a, 0) ? ceil_div(a, b.value()) : Dim();
}

Dim remainder(Dim a, Dim b) {
  if (!exact_div(a, b).is_unknown()) return 0;
  return b.is_constant() && prove_at_most(0, a) ? a - floor_div(a, b.value()) * b : Dim();
}

void infer_division(Op& op) {
  broadcasts(2)(op);
  if (!op.constant(1) || !is_integer(op.elem(1))) return;
  require(op.constant(1)->all_of<int64_t>(op.runtime, [](int64_t divisor) { return divisor != 0; }),
          "it divides an integer by 0");
}

// Dividing the least integer by -1 traps, so that case is written apart. So does dividing by 0, and a divisor that was
// checked may still turn 0 if its file is overwritten. That result is never saved.
constexpr auto kDivide = []<class T>(T a, T b) {
  if (std::is_integral_v<T> && b == 0) return T(0);
  return std::is_same_v<T, int64_t> && b == T(-1) ? T(0 - uint64_t(a)) : a / b;
};

constexpr auto kTruncatedRemainder = []<class T>(T a, T b) -> T {
  if constexpr (std::is_same_v<T, double>) {
    return std::fmod(a, b);
  } else {
    return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : a % b;
  }
};

constexpr auto kFlooredRemainder = []<class T>(T a, T b) -> T {
  const T rest = kTruncatedRemainder(a, b);
  if (rest == 0) return T(std::copysign(0.0, double(b)));
  return std::signbit(double(rest)) != std::signbit(double(b)) ? rest + b : rest;
};

void evaluate_mod(Op& op) {
  const bool truncates = op.node.int_or("fmod", 0) != 0;
  decline_unless(truncates || !is_float(op.elem()) || op.opset >= 28, "floats need fmod at this opset");
  apply(op, truncates ? on_ordered(kTruncatedRemainder) : on_ordered(kFlooredRemainder));
}

void infer_pow(Op& op) {
  decline_unless(op.inputs.size() == 2, "it has the wrong number of inputs");
  infer_broadcast(op, op.elem());
}

void evaluate_pow(Op& op) {
  const auto real_power = on_floats([](double a, double b) { return std::pow(a, b); });
  const std::vector operands{op.constant(0), op.constant(1)};
  if (is_float(op.elem())) return op.produce(mapped(op, operands, op.elem(), op.elem(), real_power));
  // Runtimes take integer powers through double, or wrap. All agree on whole results that both types hold.
  const TensorPtr powers = mapped(op, operands, ElemType::kDouble, ElemType::kDouble, real_power);
  decline_unless(
      is_integer(op.elem()) &&
          powers->all_of<double>(op.runtime, [](double x) { return x == std::trunc(x) && std::fabs(x) < 0x1p53; }),
      "runtimes differ on such integer powers");
  op.produce(converted(op, powers, op.elem()));
}

void evaluate_mean(Op& op) {
  const std::vector operands = operands_of_one_type(op);
  const Loops add = on_floats([](double a, double b) { return a + b; });
  const TensorPtr sum = operands.size() == 1 ? operands[0] : mapped(op, operands, op.elem(), ElemType::kDouble, add);
  const Loops divide = on_floats([](double a, double, const Settings& count) { return a / count[0]; });
  op.produce(mapped(op, {sum}, op.elem(), op.elem(), divide, {double(operands.size())}));
}

constexpr auto kMax = [](auto a, auto b) { return a < b || b != b ? b : a; };
constexpr auto kMin = [](auto a, auto b) { return b < a || b != b ? b : a; };

// A bound that is left out is the type's own, which is not quite "none": infinity becomes the largest finite value.
void evaluate_clip(Op& op) {
  TensorPtr result = op.constant();
  for (const size_t side : {1, 2}) {
    TensorPtr bound = op.has(side) ? op.constant(side) : nullptr;
    if (const char* name = side == 1 ? "min" : "max"; op.node.find(name)) {
      decline_unless(op.opset < 11 && is_float(op.elem()), "its form belongs to another opset");
      bound = Tensor::of(ElemType::kDouble, {}, std::vector<double>{op.node.float_or(name, 0)});
    }
    if (!bound) {
      decline_unless(
          is_real(op.elem()) &&
              result->all_of<double>(op.runtime, [=](double x) { return x != (side == 1 ? -INFINITY : INFINITY); }),
          "runtimes differ on infinity where a bound is left out");
      continue;
    }
    decline_unless(bound->count() == 1 && is_real(bound->type()) && !std::isnan(bound->values<double>()[0]),
                   "a bound is not one number");
    result =
        mapped(op, {result, bound->view({})}, op.elem(), op.elem(), side == 1 ? on_ordered(kMax) : on_ordered(kMin));
  }
  op.produce(result);
}

void evaluate_bit_shift(Op& op) {
  const std::string_view direction = op.node.string_or("direction", "");
  const uint64_t bits = info(op.elem()).bits;
  decline_unless((direction == "LEFT" || direction == "RIGHT") && is_integer(op.elem(1)), "it is no shift of integers");
  decline_unless(op.opset >= 28 || op.constant(1)->all_of<uint64_t>(op.runtime, [=](uint64_t by) { return by < bits; }),
                 "this opset does not define so long a shift");
  if (direction == "LEFT") return apply(op, on_bits([](uint64_t a, uint64_t by) { return by < 64 ? a << by : 0; }));
  const auto right = []<class T>(T a, T by) { return uint64_t(by) < 64 ? a >> by : a >> 63 >> 1; };
  apply(op, {nullptr, loop_of<uint64_t, decltype(right)>, loop_of<int64_t, decltype(right)>});
}

void evaluate_equal(Op& op) {
  if (op.elem() != ElemType::kString) return apply(op, on_wrapping([](auto a, auto b) { return a == b; }));
  const Ints shape = op.out_shape();
  Recipe recipe{{}, [](const Fill& fill) {
                  for (int64_t i = fill.begin; i < fill.end; ++i) {
                    const bool equal =
                        load<std::string_view>(fill.inputs[0], i) == load<std::string_view>(fill.inputs[1], i);
                    store<uint8_t>(fill.out, i - fill.begin, equal);
                  }
                }};
  for (const TensorPtr& operand : operands_of_one_type(op)) {
    recipe.inputs.push_back(expanded(op, operand, shape));
  }
  recipe.extra_work = stored_size(*recipe.inputs[0]);
  op.produce(std::move(recipe));
}

void infer_where(Op& op) {
  decline_unless(op.inputs.size() == 3, "it has the wrong number of inputs");
  infer_broadcast(op, is_known(op.elem(1)) ? op.elem(1) : op.elem(2));
}

void evaluate_where(Op& op) {
  decline_unless(op.elem() == ElemType::kBool && op.elem(1) == op.elem(2), "an input has the wrong type");
  const Ints shape = op.out_shape();
  std::array<Strided, 3> forms;
  for (size_t input = 0; input < 3; ++input)
    forms[input] = Strided::broadcast(op.constant(input)->shape(), shape).simplified();
  op.produce({{op.constant(0), op.constant(1), op.constant(2)}, [forms, size = width(op.elem(1))](const Fill& fill) {
                with_width(size, [&]<class T>(T) {
                  constexpr int64_t kBlock = 256;
                  std::byte conditions[kBlock], others[kBlock * sizeof(T)];
                  for (int64_t at = fill.begin; at < fill.end; at += kBlock) {
                    const int64_t end = std::min(at + kBlock, fill.end);
                    std::byte* out = fill.out + (at - fill.begin) * size;
                    forms[0].copy(fill.inputs[0], 1, at, end, conditions);
                    forms[1].copy(fill.inputs[1], size, at, end, out);
                    forms[2].copy(fill.inputs[2], size, at, end, others);
                    for (int64_t i = 0; i < end - at; ++i) {
                      if (conditions[i] == std::byte{0}) store(out, i, load<T>(others, i));
                    }
                  }
                });
              }});
}

void symbolic_where(Op& op) {
  map_elements(op, [](std::span<const Dim> x) {
    return x[0].is(0) ? x[2] : x[0].is(1) || x[1] == x[2] ? x[1] : Dim();
  });
}

constexpr auto kAbs = []<class T>(T a) -> T {
  if constexpr (std::is_same_v<T, double>) {
    return std::fabs(a);
  } else {
    return a > 0 || std::is_unsigned_v<T> ? a : T(0 - uint64_t(a));
  }
};

}  // namespace

void add_arithmetic_ops(OpRules& rules) {
  struct Entry {
    std::string_view name;
    int64_t since;
    size_t arity;
    Loops loops;
    OnDims on_dims = nullptr;
    bool compares = false;
  };
  // clang-format off
  const Entry table[] = {
      {"Add", 7, 2, on_wrapping([](auto a, auto b) { return a + b; }), [](Dim a, Dim b) { return a + b; }},
      {"Sub", 7, 2, on_wrapping([](auto a, auto b) { return a - b; }), [](Dim a, Dim b) { return a - b; }},
      {"Mul", 7, 2, on_wrapping([](auto a, auto b) { return a * b; }), [](Dim a, Dim b) { return a * b; }},
      {"Sum", 6, 0, on_wrapping([](auto a, auto b) { return a + b; })},
      {"Max", 6, 0, on_ordered(kMax), max},
      {"Min", 6, 0, on_ordered(kMin), min},
      {"Neg", 6, 1, on_wrapping([](auto a) { return -a; }), [](Dim a, Dim) { return a * -1; }},
      {"Abs", 6, 1, on_ordered(kAbs), [](Dim a, Dim) { return max(a, a * -1); }},
      {"Sign", 9, 1, on_ordered([]<class T>(T a) { return a > 0 ? T(1) : a == 0 || a != a ? a : T(-1); })},
      {"Relu", 6, 1, on_ordered([]<class T>(T a) { return kMax(a, T(0)); }), [](Dim a, Dim) { return max(a, 0); }},
      {"Less", 7, 2, on_ordered([](auto a, auto b) { return a < b; }), less, true},
      {"Greater", 7, 2, on_ordered([](auto a, auto b) { return a > b; }), [](Dim a, Dim b) { return less(b, a); }, true},
      {"LessOrEqual", 12, 2, on_ordered([](auto a, auto b) { return a <= b; }),
       [](Dim a, Dim b) { return 1 - less(b, a); }, true},
      {"GreaterOrEqual", 12, 2, on_ordered([](auto a, auto b) { return a >= b; }),
       [](Dim a, Dim b) { return 1 - less(a, b); }, true},
      {"Not", 1, 1, on_bits([](uint64_t a) { return !a; }), [](Dim a, Dim) { return 1 - a; }},
      {"And", 7, 2, on_bits([](uint64_t a, uint64_t b) { return a & b; }), min},
      {"Or", 7, 2, on_bits([](uint64_t a, uint64_t b) { return a | b; }), max},
      {"Xor", 7, 2, on_bits([](uint64_t a, uint64_t b) { return a ^ b; }),
       [](Dim a, Dim b) { return truth(prove_different(a, b), a == b); }},
      {"BitwiseNot", 18, 1, on_bits([](uint64_t a) { return ~a; })},
      {"BitwiseAnd", 18, 2, on_bits([](uint64_t a, uint64_t b) { return a & b; })},
      {"BitwiseOr", 18, 2, on_bits([](uint64_t a, uint64_t b) { return a | b; })},
      {"BitwiseXor", 18, 2, on_bits([](uint64_t a, uint64_t b) { return a ^ b; })},
  };
  // clang-format on
  for (const Entry& entry : table) {
    const auto evaluate = [arity = entry.arity, loops = entry.loops](Op& op) {
      if (arity == 0 && op.inputs.size() == 1) return op.produce(op.constant());
      apply(op, loops);
    };
    rules.push_back({entry.name, entry.since, "", broadcasts(entry.arity, entry.compares), evaluate, kElementwise,
                     on_dims(entry.arity, entry.on_dims)});
  }
  rules.push_back({"Div", 7, "", infer_division, [](Op& op) { apply(op, on_ordered(kDivide)); }, kElementwise,
                   on_dims(2, quotient)});
  rules.push_back({"Mod", 10, "fmod", infer_division, evaluate_mod, kElementwise, on_dims(2, remainder)});
  rules.push_back({"Pow", 7, "", infer_pow, evaluate_pow, kElementwise});
  rules.push_back({"Mean", 6, "", broadcasts(0), evaluate_mean, kElementwise});
  rules.push_back({"Clip", 6, "min max", same_as_input, evaluate_clip, kElementwise});
  rules.push_back({"BitShift", 11, "direction", broadcasts(2), evaluate_bit_shift, kElementwise});
  rules.push_back({"Equal", 7, "", broadcasts(2, true), evaluate_equal, kElementwise,
                   on_dims(2, [](Dim a, Dim b) { return truth(a == b, prove_different(a, b)); })});
  rules.push_back({"Where", 9, "", infer_where, evaluate_where, kElementwise, symbolic_where});
}

}  // namespace ofn
