#include "passes/channel_scale.h"

#include <atomic>
#include <cmath>

namespace ofn {
namespace {

constexpr int64_t kBlock = 512, kTaskElements = 1 << 18;

// The largest finite value, and the largest that rounds to zero.
std::pair<double, double> float_range(ElemType type) {
  switch (type) {
    case ElemType::kFloat16: return {65504, 0x1p-25};
    case ElemType::kBfloat16: return {0x1.fep127, 0x1p-134};
    case ElemType::kFloat: return {0x1.fffffep127, 0x1p-150};
    default: return {0x1.fffffffffffffp1023, 0};
  }
}

// Calls visit(first, count, weights, factors) on blocks of the elements [begin, end).
template <class Visit>
void for_blocks(ElemType type, const std::byte* data, const ChannelLayout& layout,
                const std::vector<double>& by_channel, int64_t begin, int64_t end, Visit visit) {
  const auto [outer, length, inner] = layout.around;
  double weights[kBlock], factors[kBlock];
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    widen(type, data + first * width(type), count, weights);
    for (int64_t done = 0; done < count;) {
      const int64_t at = first + done, place = at / inner % length;
      const double* factor = &by_channel[at / inner / length / (outer / layout.groups) * length + place];
      const int64_t run = std::min(count - done, inner == 1 ? length - place : inner - at % inner);
      inner == 1 ? std::copy_n(factor, run, factors + done) : std::fill_n(factors + done, run, *factor);
      done += run;
    }
    visit(first, count, weights, factors);
  }
}

}  // namespace

bool survives_in(ElemType type, double value, bool is_zero) {
  const auto [largest, vanishing] = float_range(type);
  return std::fabs(value) <= largest && (is_zero || std::fabs(value) > vanishing);
}

TensorPtr scaled_by_channel(const TensorPtr& weight, const ChannelLayout& layout, std::vector<double> factors,
                            Runtime& runtime) {
  const ElemType type = weight->type();
  const auto [largest, vanishing] = float_range(type);
  runtime.charge(weight->bytes());
  const Lease lease = weight->read();
  std::atomic<bool> lost = false;
  parallel_for(runtime, runtime.threads, ceil_divide(weight->count(), kTaskElements), [&](int64_t task, int) {
    const int64_t begin = task * kTaskElements, end = std::min(begin + kTaskElements, weight->count());
    for_blocks(type, lease.data, layout, factors, begin, end,
               [&](int64_t, int64_t count, const double* old, const double* by) {
                 double fault = 0;
                 for (int64_t i = 0; i < count; ++i) {
                   const double size = std::fabs(old[i] * by[i]);
                   fault = (size <= largest) & ((size > vanishing) | (old[i] == 0) | (by[i] == 0)) ? fault : 1;
                 }
                 if (fault != 0) lost = true;
               });
  });
  if (lost) return nullptr;
  const auto scale = [=, factors = std::move(factors)](const Fill& fill) {
    for_blocks(type, fill.inputs[0], layout, factors, fill.begin, fill.end,
               [&](int64_t first, int64_t count, double* values, const double* by) {
                 for (int64_t i = 0; i < count; ++i) values[i] *= by[i];
                 narrow(type, values, count, fill.out + (first - fill.begin) * width(type));
               });
  };
  auto scaled = std::make_shared<Tensor>(type, weight->shape(), Recipe{{weight}, scale}, runtime);
  if (scaled->depth() > 4) scaled->settle();
  return scaled;
}

}  // namespace ofn
