#include "passes/channel_scale.h"

#include <atomic>
#include <cmath>

namespace ofn {
namespace {

// Calls visit(first, count, weights, factors) on blocks of the elements [begin, end), which start at `data`.
template <class Visit>
void for_blocks(ElemType type, const std::byte* data, const ChannelLayout& layout,
                const std::vector<double>& channel_factors, int64_t begin, int64_t end, Visit visit) {
  const int64_t outer = layout.around.outer, length = layout.around.length, inner = layout.around.inner;
  double factors[kWideBlock];
  for_wide_blocks<double>(type, data, end - begin, [&](int64_t offset, int64_t count, double* weights) {
    for (int64_t done = 0; done < count;) {
      const int64_t at = begin + offset + done, place = at / inner % length;
      const double* factor = &channel_factors[at / inner / length / (outer / layout.groups) * length + place];
      const int64_t run = std::min(count - done, inner == 1 ? length - place : inner - at % inner);
      if (inner == 1) {
        std::copy_n(factor, run, factors + done);
      } else {
        std::fill_n(factors + done, run, *factor);
      }
      done += run;
    }
    visit(begin + offset, count, weights, factors);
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
  return size >= format.least_normal || (old != 0 && size >= std::fabs(old)) || rounded(type, value) == value;
}

TensorPtr scaled_by_channel(const TensorPtr& weight, const ChannelLayout& layout, std::vector<double> factors,
                            Runtime& runtime) {
  const ElemType type = weight->type();
  const double largest = float_format(type).largest, least_normal = float_format(type).least_normal;
  std::atomic<bool> lost = false;
  const auto check = [&](int64_t, int64_t count, const double* old, const double* by) {
    // The two extremes of a block nearly always settle it, and need no branch for each element.
    constexpr int64_t kLanes = 4;
    double most[kLanes] = {}, least[kLanes] = {largest, largest, largest, largest};
    const int64_t whole = count - count % kLanes;
    for (int64_t i = 0; i < whole; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        const double size = std::fabs(old[i + lane] * by[i + lane]);
        most[lane] += size;  // a sum, unlike a maximum, keeps NaN
        least[lane] = size < least[lane] ? size : least[lane];
      }
    }
    const bool settled = most[0] + most[1] + most[2] + most[3] <= largest && std::ranges::min(least) >= least_normal;
    for (int64_t i = settled ? whole : 0; i < count; ++i) {
      const bool underflows = old[i] * by[i] == 0 && old[i] != 0 && by[i] != 0;
      if (underflows || !survives_in(type, old[i] * by[i], old[i])) lost = true;
    }
  };
  // A recipe of our own shares the check out among the threads. What it writes is not read.
  runtime.charge(capped_add(weight->bytes(), weight->work()));
  const auto scan = [&](const Fill& fill) {
    for_blocks(type, fill.inputs[0], layout, factors, fill.begin, fill.end, check);
  };
  Tensor(type, weight->shape(), Recipe::pointwise(weight, scan), runtime)
      .stream(runtime.threads, [](int64_t, std::string_view) {});
  if (lost) return nullptr;
  const auto scale = [=, factors = std::move(factors)](const Fill& fill) {
    for_blocks(type, fill.inputs[0], layout, factors, fill.begin, fill.end,
               [&](int64_t first, int64_t count, double* values, const double* by) {
                 for (int64_t i = 0; i < count; ++i) values[i] *= by[i];
                 narrow(type, values, count, fill.out + (first - fill.begin) * width(type));
               });
  };
  auto scaled = std::make_shared<Tensor>(type, weight->shape(), Recipe::pointwise(weight, scale), runtime);
  if (scaled->depth() > 4) scaled->settle();
  return scaled;
}

}  // namespace ofn
