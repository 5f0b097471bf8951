#include "passes/weights/channel_scale.h"

#include <atomic>
#include <cmath>

#include "ir/magnitudes.h"

namespace ofn {
namespace {

// Calls visit(offset, count, factor_of) on runs of the elements [begin, end), where factor_of(i) is the factor of the
// run's element i, and `offset` counts from `begin`.
template <class Visit>
void for_runs(const ChannelLayout& layout, const std::vector<double>& factors, int64_t begin, int64_t end,
              Visit visit) {
  const int64_t length = layout.around.length, inner = layout.around.inner;
  const int64_t rows_in_group = layout.around.outer / layout.groups;
  int64_t within = begin % inner, place = begin / inner % length, row = begin / inner / length;
  const double* group = &factors[row / rows_in_group * length];
  for (int64_t at = begin, run = 0; at < end; at += run) {
    run = std::min(end - at, inner == 1 ? length - place : inner - std::exchange(within, 0));
    if (inner == 1) {
      visit(at - begin, run, [first = group + place](int64_t i) { return first[i]; });
    } else {
      visit(at - begin, run, [factor = group[place]](int64_t) { return factor; });
    }
    if ((place += inner == 1 ? run : 1) < length) continue;
    place = 0;
    if (++row % rows_in_group == 0) group += length;
  }
}

// Of the exact products, if each is sure to survive in the type.
std::optional<Magnitudes> safe_magnitudes(const Tensor& weight, const std::vector<double>& factors, Runtime& runtime) {
  const FloatFormat format = float_format(weight.type());
  const Magnitudes old = magnitudes_of(weight, runtime);
  const Magnitudes by = magnitudes_of(*Tensor::of(ElemType::kDouble, {std::ssize(factors)}, factors), runtime);
  const Magnitudes scaled{old.least * by.least, old.most * by.most};
  return scaled.least >= format.least_normal && scaled.most <= format.largest ? std::optional(scaled) : std::nullopt;
}

bool each_product_survives(const TensorPtr& weight, const ChannelLayout& layout, const std::vector<double>& factors,
                           Runtime& runtime) {
  const ElemType type = weight->type();
  const FloatFormat format = float_format(type);
  std::atomic<bool> lost = false;
  const auto check = [&](const Fill& fill) {
    for_wide_blocks<double>(type, fill.inputs[0], fill.end - fill.begin, [&](int64_t first, int64_t size, double* old) {
      for_runs(layout, factors, fill.begin + first, fill.begin + first + size, [&](int64_t at, int64_t count, auto by) {
        for (int64_t i = 0; i < count; ++i) {
          const double product = old[at + i] * by(i);
          if (std::fabs(product) >= format.least_normal && std::fabs(product) <= format.largest) continue;
          const bool underflows = product == 0 && old[at + i] != 0 && by(i) != 0;
          if (underflows || !survives_in(type, product, old[at + i])) lost = true;
        }
      });
      return !lost;
    });
  };
  // A recipe of our own shares the check out among the threads. What it writes is not read.
  runtime.charge(capped_add(weight->bytes(), weight->work()));
  Tensor(type, weight->shape(), Recipe::pointwise(weight, check), runtime)
      .stream(runtime.threads, [](int64_t, std::string_view) {});
  return !lost;
}

void scale(ElemType type, const ChannelLayout& layout, const std::vector<double>& factors, const Fill& fill) {
  if (type == ElemType::kFloat) {
    return for_runs(layout, factors, fill.begin, fill.end, [&](int64_t at, int64_t count, auto by) {
      const std::byte* old = fill.inputs[0] + at * sizeof(float);
      std::byte* out = fill.out + at * sizeof(float);
      for (int64_t i = 0; i < count; ++i) store(out, i, float(load<float>(old, i) * by(i)));
    });
  }
  for_wide_blocks<double>(type, fill.inputs[0], fill.end - fill.begin, [&](int64_t first, int64_t size, double* block) {
    for_runs(layout, factors, fill.begin + first, fill.begin + first + size, [&](int64_t at, int64_t count, auto by) {
      for (int64_t i = 0; i < count; ++i) block[at + i] *= by(i);
    });
    narrow(type, block, size, fill.out + first * width(type));
    return true;
  });
}

}  // namespace

std::optional<std::vector<double>> by_channel(const Tensor& tensor, int64_t channels, size_t axes_after) {
  const Ints& shape = tensor.shape();
  if (tensor.count() == 1) return std::vector<double>(channels, tensor.values<double>()[0]);
  const bool fits =
      tensor.count() == channels && shape.size() > axes_after && shape[shape.size() - 1 - axes_after] == channels;
  return fits ? std::optional(tensor.values<double>()) : std::nullopt;
}

bool survives_in(ElemType type, double value, double old) {
  const FloatFormat format = float_format(type);
  const double size = std::fabs(value);
  if (!(size <= format.largest)) return false;
  if (size >= format.least_normal || (old != 0 && size >= std::fabs(old))) return true;
  return type == ElemType::kDouble ? value == 0 : rounded(type, value) == value;  // a double has been rounded already
}

TensorPtr scaled_by_channel(const TensorPtr& weight, const ChannelLayout& layout, std::vector<double> factors,
                            Runtime& runtime) {
  const ElemType type = weight->type();
  // Two extremes nearly always settle it, and finding them computes nothing of a weight that is transposed or scaled.
  const auto safe = safe_magnitudes(*weight, factors, runtime);
  if (!safe && !each_product_survives(weight, layout, factors, runtime)) return nullptr;
  Recipe recipe = Recipe::pointwise(
      weight, [=, factors = std::move(factors)](const Fill& fill) { scale(type, layout, factors, fill); });
  if (safe) recipe.magnitudes = {rounded(type, safe->least), rounded(type, safe->most)};
  auto scaled = std::make_shared<Tensor>(type, weight->shape(), std::move(recipe), runtime);
  if (scaled->depth() > 8) scaled->settle();
  return scaled;
}

}  // namespace ofn
