// The Reduce operators.
#include "ops/reduce.h"

#include <cmath>

#include "ops/cast.h"
#include "ops/lanes.h"
#include "ops/reduction.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void infer_reduce(Op& op) {
  const Shape* input = op.keep_elem();
  const bool keep = op.node.int_or("keepdims", 1) != 0;
  if (!input) {
    const bool all = !op.has(1) && !op.node.find("axes") && op.node.int_or("noop_with_empty_axes", 0) == 0;
    if (all && !keep) op.set(0, op.elem(), Shape{});
    return;
  }
  const auto flags = reduced_axes(op);
  if (!flags && keep) op.set(0, op.elem(), Shape(input->size()));
  if (!flags) return;
  Shape shape;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    if (keep || !(*flags)[axis]) shape.push_back((*flags)[axis] ? Dim(1) : (*input)[axis]);
  }
  op.set(0, op.elem(), std::move(shape));
}

// The input as [outer, reduced, inner]. Reduced axes that lie apart are first brought together.
std::pair<TensorPtr, Around> gather_axes(const Op& op) {
  const TensorPtr& input = op.constant();
  const auto known_flags = reduced_axes(op);
  decline_unless(known_flags.has_value(), "its axes are no integers");
  const std::vector<bool>& flags = *known_flags;
  Ints kept, gone;
  for (size_t axis = 0; axis < flags.size(); ++axis) {
    if (input->shape()[axis] != 1) (flags[axis] ? gone : kept).push_back(int64_t(axis));
  }
  if (gone.empty()) return {input, Around(input->shape(), 0, 0)};
  if (std::ranges::none_of(kept, [&](int64_t axis) { return axis > gone.front() && axis < gone.back(); })) {
    return {input, Around(input->shape(), gone.front(), gone.back() + 1)};
  }
  const size_t outer_axes = kept.size();
  kept.insert(kept.end(), gone.begin(), gone.end());
  const Strided form = Strided::dense(input->shape()).permuted(kept);
  return {rearranged(op, input, form, form.shape), Around(form.shape, outer_axes, kept.size())};
}

TensorPtr of_nothing(const Op& op, Accumulate how, Finish finish) {
  const ElemType type = op.elem();
  const bool extreme = how == Accumulate::kMax || how == Accumulate::kMin;
  decline_unless(finish != Finish::kMean && (finish != Finish::kLog || is_float(type)),
                 "it is not defined for an empty input");
  TensorPtr value = Tensor::of(type, {}, Ints{how == Accumulate::kProduct});
  if (is_float(type) && (extreme || finish == Finish::kLog)) {
    value = Tensor::of(type, {}, std::vector<double>{how == Accumulate::kMin ? INFINITY : -INFINITY});
  } else if (extreme) {
    value = Tensor::of(type, {},
                       Ints{how == Accumulate::kMax     ? lowest(type)
                            : type == ElemType::kUint64 ? -1
                                                        : highest(type)});
  }
  return expanded(op, value, op.out_shape());
}

// Runtimes wrap, saturate or go through floats when an integer total overflows, so such a total is left.
void check_total_fits(const Op& op, const TensorPtr& source, Around around, Accumulate how, Finish finish) {
  const Accumulate bound = how == Accumulate::kSum ? Accumulate::kAbsSum : how;
  const TensorPtr totals = reduced(op, converted(op, source, ElemType::kDouble), around, bound, Finish::kAsIs,
                                   ElemType::kDouble, op.out_shape());
  const double most = std::min(double(highest(op.elem())), finish == Finish::kAsIs ? 0x1p62 : 0x1p52);
  decline_unless(totals->all_of<double>(op.runtime, [=](double total) { return std::fabs(total) <= most; }),
                 "its total may overflow");
}

void evaluate_reduce(Op& op, Accumulate how, Finish finish) {
  const ElemType type = op.elem();
  const bool extreme = how == Accumulate::kMax || how == Accumulate::kMin;
  decline_unless(is_arithmetic(type) && (extreme || type != ElemType::kBool), "it is not defined for this type");
  const Ints shape = op.out_shape();
  if (*element_count(shape) == 0) return op.produce(op.constant()->view(shape));
  const auto [source, around] = gather_axes(op);
  if (around.length == 0) return op.produce(of_nothing(op, how, finish));
  if (is_integer(type) && !extreme) {
    decline_unless(finish != Finish::kLog, "runtimes differ on the logarithm of an integer");
    check_total_fits(op, source, around, how, finish);
  }
  const TensorPtr result = reduced(op, source, around, how, finish, type, shape);
  if (extreme) decline_nan(op, *result);
  op.produce(result);
}

void evaluate_log_sum_exp(Op& op) {
  decline_unless(is_float(op.elem()) && is_arithmetic(op.elem()), "runtimes differ on the logarithm of an integer");
  const Ints shape = op.out_shape();
  const auto [source, around] = gather_axes(op);
  if (around.length == 0) return op.produce(of_nothing(op, Accumulate::kSum, Finish::kLog));
  op.produce(along_lanes<double>(op, source, around, 1, op.elem(), shape,
                                 [](std::vector<double>& lane) { lane[0] = log_sum_exp(lane); }));
}

Rule on_dims(Dim (*combine)(Dim, Dim)) {
  if (!combine) return {};
  return [=](Op& op) {
    const auto elements = op.elements(0);
    if (!elements || elements->empty() || static_count(op.outputs[0].type) != 1) return;
    Dim total = (*elements)[0];
    for (const Dim next : std::span(*elements).subspan(1)) total = combine(total, next);
    op.outputs[0].elements = Shape{total};
  };
}

}  // namespace

std::optional<std::vector<bool>> reduced_axes(const Op& op) {
  const auto axes = op.ints({"axes", 1, op.node.op_type == "ReduceSum" ? 13 : 18});
  if (!axes) return std::nullopt;
  if (!axes->empty()) return axis_flags(*axes, op.shape()->size());
  return std::vector<bool>(op.shape()->size(), op.node.int_or("noop_with_empty_axes", 0) == 0);
}

void add_reduce_ops(OpRules& rules) {
  struct Entry {
    std::string_view name;
    Accumulate how;
    Finish finish = Finish::kAsIs;
    Dim (*on_dims)(Dim, Dim) = nullptr;
  };
  constexpr std::string_view kAttributes = "axes keepdims noop_with_empty_axes";
  const Entry table[] = {
      {"ReduceSum", Accumulate::kSum, Finish::kAsIs, [](Dim a, Dim b) { return a + b; }},
      {"ReduceProd", Accumulate::kProduct, Finish::kAsIs, [](Dim a, Dim b) { return a * b; }},
      {"ReduceMax", Accumulate::kMax, Finish::kAsIs, max},
      {"ReduceMin", Accumulate::kMin, Finish::kAsIs, min},
      {"ReduceMean", Accumulate::kSum, Finish::kMean},
      {"ReduceLogSum", Accumulate::kSum, Finish::kLog},
      {"ReduceL1", Accumulate::kAbsSum},
      {"ReduceL2", Accumulate::kSquareSum, Finish::kSqrt},
      {"ReduceSumSquare", Accumulate::kSquareSum},
  };
  for (const Entry& entry : table) {
    rules.push_back({entry.name, 1, kAttributes, infer_reduce,
                     [=](Op& op) { evaluate_reduce(op, entry.how, entry.finish); }, 0, on_dims(entry.on_dims)});
  }
  rules.push_back({"ReduceLogSumExp", 1, kAttributes, infer_reduce, evaluate_log_sum_exp});
}

}  // namespace ofn
