// Operators that scan, normalise or rank the elements along one axis.
#include <numeric>

#include "ops/lanes.h"
#include "ops/registry.h"

namespace ofn {
namespace {

void decline_nan(const Op& op) {
  decline_unless(is_arithmetic(op.elem()), "it is not defined for this type");
  decline_nan(op, *op.constant());
}

Around around_axis(const Op& op, int64_t axis) {
  return {op.constant()->shape(), checked_axis(axis, op.shape()->size())};
}

void on_float_lanes(Op& op, Around around, std::function<void(std::vector<double>&)> edit) {
  decline_unless(is_float(op.elem()) && is_arithmetic(op.elem()), "it is not defined for this type");
  op.produce(along_lanes<double>(op, op.constant(), around, around.length, op.elem(), op.out_shape(), std::move(edit)));
}

// Before opset 13, these operators see their input as a matrix.
Around softmax_lanes(const Op& op) {
  if (op.opset >= 13) return around_axis(op, op.node.int_or("axis", -1));
  return {op.constant()->shape(), checked_axis(op.node.int_or("axis", 1), op.shape()->size()), op.shape()->size()};
}

void evaluate_softmax(Op& op, bool logarithm) {
  on_float_lanes(op, softmax_lanes(op), [=](std::vector<double>& lane) {
    const auto [largest, rest] = split_log_sum_exp(lane);
    for (double& x : lane) {
      x = std::isinf(largest) ? NAN : x - largest - rest;
      if (!logarithm) x = std::exp(x);
    }
  });
}

void evaluate_hardmax(Op& op) {
  decline_nan(op);
  on_float_lanes(op, softmax_lanes(op), [](std::vector<double>& lane) {
    const auto largest = std::ranges::max_element(lane);
    std::ranges::fill(lane, 0);
    *largest = 1;
  });
}

void evaluate_log_cum_sum_exp(Op& op) {
  on_float_lanes(op, around_axis(op, op.node.int_or("axis", 0)), [](std::vector<double>& lane) {
    for (size_t i = 1; i < lane.size(); ++i) lane[i] = log_sum_exp(std::span(lane).subspan(i - 1, 2));
  });
}

void evaluate_lp_normalization(Op& op) {
  const int64_t order = op.node.int_or("p", 2);
  decline_unless(order == 1 || order == 2, "its order is neither 1 nor 2");
  on_float_lanes(op, around_axis(op, op.node.int_or("axis", -1)), [=](std::vector<double>& lane) {
    double norm = 0;
    for (const double x : lane) norm += order == 1 ? std::fabs(x) : x * x;
    if (order == 2) norm = std::sqrt(norm);
    for (double& x : lane) x = norm == 0 ? 0 : x / norm;
  });
}

template <class Wide>
TensorPtr accumulated(const Op& op, Around around, bool multiply) {
  const bool exclusive = op.node.int_or("exclusive", 0) != 0, reverse = op.node.int_or("reverse", 0) != 0;
  return along_lanes<Wide>(op, op.constant(), around, around.length, op.elem(), op.out_shape(),
                           [=](std::vector<Wide>& lane) {
                             Wide total = multiply;
                             for (size_t step = 0; step < lane.size(); ++step) {
                               Wide& x = lane[reverse ? lane.size() - 1 - step : step];
                               const Wide before = std::exchange(total, multiply ? total * x : total + x);
                               x = exclusive ? before : total;
                             }
                           });
}

void evaluate_cumulative(Op& op, bool multiply) {
  const auto axis = op.integer(1);
  decline_unless(axis && is_arithmetic(op.elem()), "it needs numbers and one axis");
  const Around around = around_axis(op, *axis);
  op.produce(is_float(op.elem()) ? accumulated<double>(op, around, multiply)
                                 : accumulated<uint64_t>(op, around, multiply));
}

void infer_arg_extreme(Op& op) {
  op.set(0, ElemType::kInt64);
  if (!op.shape()) return;
  Shape shape = *op.shape();
  const size_t axis = checked_axis(op.node.int_or("axis", 0), shape.size());
  shape[axis] = 1;
  if (op.node.int_or("keepdims", 1) == 0) shape.erase(shape.begin() + axis);
  op.set(0, ElemType::kInt64, std::move(shape));
}

// The `count` best elements of each lane, or their places. Of equal ones the first wins, or with `last` the last.
TensorPtr ranked(const Op& op, Around around, int64_t count, bool largest, bool last, bool places, Ints shape) {
  decline_nan(op);
  require(count <= around.length, "it asks for more elements than there are");
  return with_wide_type(op.elem(), [&]<class Wide>(Wide) {
    return along_lanes<Wide>(
        op, op.constant(), around, count, places ? ElemType::kInt64 : op.elem(), shape, [=](std::vector<Wide>& lane) {
          Ints order(lane.size());
          std::iota(order.begin(), order.end(), 0);
          std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int64_t a, int64_t b) {
            return lane[a] == lane[b] ? (last ? a > b : a < b) : (lane[a] > lane[b]) == largest;
          });
          std::vector<Wide> best(count);
          for (int64_t i = 0; i < count; ++i) best[i] = places ? Wide(order[i]) : lane[order[i]];
          lane = std::move(best);
        });
  });
}

void evaluate_arg_extreme(Op& op, bool largest) {
  const bool last = op.node.int_or("select_last_index", 0) != 0;
  op.produce(ranked(op, around_axis(op, op.node.int_or("axis", 0)), 1, largest, last, true, op.out_shape()));
}

void infer_top_k(Op& op) {
  std::optional<Shape> shape = op.in(0).type.shape;
  if (shape) {
    Dim& size = (*shape)[checked_axis(op.node.int_or("axis", -1), shape->size())];
    const Dim count = op.opset < 10 ? Dim(op.node.int_or("k", -1)) : op.element(1);
    require(!prove_less(size, count), "it asks for more elements than there are");
    size = count;
  }
  op.set(0, op.elem(), shape);
  op.set(1, ElemType::kInt64, shape);
}

void evaluate_top_k(Op& op) {
  decline_unless(op.node.int_or("sorted", 1) != 0, "the order of its result is not defined");
  const Ints shape = op.out_shape();
  const size_t axis = checked_axis(op.node.int_or("axis", -1), shape.size());
  const bool largest = op.node.int_or("largest", 1) != 0;
  for (const bool places : {false, true}) {
    op.produce(ranked(op, Around(op.constant()->shape(), axis), shape[axis], largest, false, places, shape), places);
  }
}

void evaluate_reverse_sequence(Op& op) {
  const Ints shape = op.out_shape();
  const int64_t time_axis = op.node.int_or("time_axis", 0), batch_axis = op.node.int_or("batch_axis", 1);
  const auto lengths = op.ints(1);
  decline_unless(
      shape.size() >= 2 && (time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis && lengths &&
          std::ssize(*lengths) == shape[batch_axis] &&
          std::ranges::all_of(*lengths, [&](int64_t length) { return length >= 0 && length <= shape[time_axis]; }),
      "its lengths do not fit its input");
  const Ints strides = Strided::dense(shape).strides;
  op.produce(picked(op, op.constant(), shape, [=](int64_t index) {
    const int64_t time = index / strides[time_axis] % shape[time_axis],
                  length = (*lengths)[index / strides[batch_axis] % shape[batch_axis]];
    return time < length ? index + (length - 1 - 2 * time) * strides[time_axis] : index;
  }));
}

}  // namespace

void add_axis_ops(OpRules& rules) {
  constexpr std::string_view kArgAttributes = "axis keepdims select_last_index";
  rules.push_back({"Softmax", 1, "axis", same_as_input, [](Op& op) { evaluate_softmax(op, false); }});
  rules.push_back({"LogSoftmax", 1, "axis", same_as_input, [](Op& op) { evaluate_softmax(op, true); }});
  rules.push_back({"Hardmax", 1, "axis", same_as_input, evaluate_hardmax});
  rules.push_back({"LogCumSumExp", 29, "axis", same_as_input, evaluate_log_cum_sum_exp});
  rules.push_back({"LpNormalization", 1, "axis p", same_as_input, evaluate_lp_normalization});
  rules.push_back({"CumSum", 11, "exclusive reverse", same_as_input, [](Op& op) { evaluate_cumulative(op, false); }});
  rules.push_back({"CumProd", 26, "exclusive reverse", same_as_input, [](Op& op) { evaluate_cumulative(op, true); }});
  rules.push_back({"ArgMax", 1, kArgAttributes, infer_arg_extreme, [](Op& op) { evaluate_arg_extreme(op, true); }});
  rules.push_back({"ArgMin", 1, kArgAttributes, infer_arg_extreme, [](Op& op) { evaluate_arg_extreme(op, false); }});
  rules.push_back({"TopK", 1, "axis k largest sorted", infer_top_k, evaluate_top_k});
  rules.push_back({"ReverseSequence", 10, "batch_axis time_axis", same_as_input, evaluate_reverse_sequence});
}

}  // namespace ofn
