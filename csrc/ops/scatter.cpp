// Operators that write updates into a copy of their first input.
#include <cmath>

#include "ops/gather.h"
#include "ops/registry.h"

namespace ofn {
namespace {

enum class Reduction { kNone, kAdd, kMul, kMax, kMin, kMean };

Reduction reduction_of(const Op& op) {
  constexpr std::string_view kNames[] = {"none", "add", "mul", "max", "min", "mean"};
  const auto found = std::ranges::find(kNames, op.node.string_or("reduction", "none"));
  decline_unless(found != std::end(kNames), "its reduction is not supported");
  return Reduction(found - kNames);
}

template <class Wide>
Wide combine(Reduction reduction, Wide a, Wide b) {
  if (reduction == Reduction::kAdd) return Wide(Wrapping<Wide>(a) + Wrapping<Wide>(b));
  if (reduction == Reduction::kMul) return Wide(Wrapping<Wide>(a) * Wrapping<Wide>(b));
  return reduction == Reduction::kMax ? std::max(a, b) : std::min(a, b);
}

// Of the old element and its updates. An integer is rounded down.
void scatter_means(Op& op, const Ints& slices, int64_t inner) {
  decline_unless(op.opset >= 29 && op.elem() != ElemType::kBool, "its reduction is not supported");
  op.runtime.charge(capped_multiply(capped_add(op.constant(0)->count(), op.constant(2)->count()), 16));
  std::vector<double> sums = op.constant(0)->values<double>(), counts(sums.size(), 1);
  const std::vector<double> updates = op.constant(2)->values<double>();
  const auto is_summed_exactly = [&](double x) { return std::fabs(x) <= (is_float(op.elem()) ? 1e18 : 0x1p24); };
  decline_unless(std::ranges::all_of(sums, is_summed_exactly) && std::ranges::all_of(updates, is_summed_exactly) &&
                     slices.size() < 1 << 24,
                 "runtimes differ on such large values");
  for (int64_t index = 0; index < std::ssize(updates); ++index) {
    const int64_t place = slices[index / inner] * inner + index % inner;
    sums[place] += updates[index];
    ++counts[place];
  }
  std::ranges::transform(sums, counts, sums.begin(), [&](double sum, double count) {
    return is_float(op.elem()) ? sum / count : std::floor(sum / count);
  });
  op.produce(Tensor::of(op.elem(), op.out_shape(), sums));
}

// Update i goes to the slice `slices[i]`, and a slice has `inner` elements.
void scatter(Op& op, Ints slices, int64_t inner) {
  const ElemType type = op.elem();
  const Reduction reduction = reduction_of(op);
  decline_unless(op.elem(2) == type, "its updates have another type than its data");
  decline_unless(reduction == Reduction::kNone || is_arithmetic(type), "it reduces what is not numeric");
  if (reduction == Reduction::kMean) return scatter_means(op, slices, inner);
  if (reduction == Reduction::kMax || reduction == Reduction::kMin) {
    for (const size_t input : {0, 2}) decline_nan(op, *op.constant(input));
  }
  if (reduction == Reduction::kNone) {
    Ints sorted = slices;
    std::ranges::sort(sorted);
    decline_unless(std::ranges::adjacent_find(sorted) == sorted.end(), "two updates go to one place");
  }
  const auto apply = [=, slices = std::move(slices), size = width(type)](const Fill& fill) {
    std::memcpy(fill.out, fill.inputs[0], fill.end * size);
    const std::byte* update = fill.inputs[1];
    for (const int64_t slice : slices) {
      std::byte* target = fill.out + slice * inner * size;
      if (reduction == Reduction::kNone) std::memcpy(target, update, inner * size);
      for (int64_t i = 0; reduction != Reduction::kNone && i < inner; ++i) {
        with_wide_type(type, [&]<class Wide>(Wide old) {
          Wide added;
          widen(type, target + i * size, 1, &old);
          widen(type, update + i * size, 1, &added);
          added = combine(reduction, old, added);
          narrow(type, &added, 1, target + i * size);
        });
      }
      update += inner * size;
    }
  };
  op.produce({{op.constant(), op.constant(2)}, apply, Recipe::kWhole, capped_multiply(op.constant(2)->count(), 16)});
}

void evaluate_scatter_elements(Op& op) {
  require(op.constant(2)->shape() == op.constant(1)->shape(), "its updates and indices differ in shape",
          WouldFail::Cause::kValues);
  scatter(op, element_positions(op), 1);
}

void evaluate_scatter_nd(Op& op) {
  Ints slices = slice_numbers(op, 0);
  const Shape &data = *op.shape(), &indices = *op.shape(1);
  const auto tuple = size_t(indices.back().value());
  require(*op.shape(2) == joined(part(indices, 0, indices.size() - 1), part(data, tuple, data.size())),
          "its updates do not fit its indices", WouldFail::Cause::kValues);
  scatter(op, std::move(slices), Around(op.constant()->shape(), 0, tuple).inner);
}

}  // namespace

void add_scatter_ops(OpRules& rules) {
  rules.push_back({"Scatter", 9, "axis", same_as_input, evaluate_scatter_elements});
  rules.push_back({"ScatterElements", 11, "axis reduction", same_as_input, evaluate_scatter_elements});
  rules.push_back({"ScatterND", 11, "reduction", same_as_input, evaluate_scatter_nd});
  rules.push_back({"TensorScatter", 24, "axis mode", same_as_input, {}, kReference});
}

}  // namespace ofn
