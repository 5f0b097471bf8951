#include "ir/magnitudes.h"

#include <bit>
#include <cmath>
#include <mutex>

namespace ofn {
namespace {

constexpr int64_t kStepBytes = 512 << 10, kStepsInMemory = 16;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

Magnitudes both(Magnitudes a, Magnitudes b) { return {std::min(a.least, b.least), std::max(a.most, b.most)}; }

// Without their sign, floats are in the order of their bits. Comparing those needs no conversion and no branch.
template <class Bits>
Magnitudes scan(ElemType type, const std::byte* data, int64_t count) {
  constexpr Bits kAllButSign = std::numeric_limits<Bits>::max();
  Bits below_least = kAllButSign, most = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bits size = load<Bits>(data, i) & kAllButSign;
    most = std::max(most, size);
    below_least = std::min<Bits>(below_least, (size - 1) & kAllButSign);  // 0 wraps around to the top
  }
  if (most == 0) return {kUnbounded, 0};
  const Bits extremes[] = {Bits(below_least + 1), most};
  double sizes[2];
  widen(type, reinterpret_cast<const std::byte*>(extremes), 2, sizes);
  return std::isnan(sizes[1]) ? Magnitudes{0, kUnbounded} : Magnitudes{sizes[0], sizes[1]};
}

// The same for float32, since processors without AVX compare 32-bit floats faster than integers.
Magnitudes scan_floats(ElemType type, const std::byte* data, int64_t count) {
  constexpr int64_t kLanes = 64;
  const int64_t whole = count - count % kLanes;
  float sums[kLanes] = {}, below_least[kLanes];
  std::ranges::fill(below_least, float(kUnbounded));
  for (int64_t first = 0; first < whole; first += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t size = load<uint32_t>(data, first + lane) & INT32_MAX;
      const auto below = std::bit_cast<float>(size - 1);  // for 0, a NaN, which is never less
      sums[lane] += std::bit_cast<float>(size);           // a sum, unlike a maximum, keeps NaN
      below_least[lane] = below < below_least[lane] ? below : below_least[lane];
    }
  }
  Magnitudes all = scan<int32_t>(type, data + whole * sizeof(float), count - whole);
  for (int64_t lane = 0; lane < kLanes; ++lane)
    all = both(all, {below_least[lane], std::isnan(sums[lane]) ? kUnbounded : sums[lane]});
  return all;
}

}  // namespace

Magnitudes magnitudes_of(const Tensor& tensor, Runtime& runtime) {
  const ElemType type = tensor.type();
  if (const Recipe* recipe = tensor.recipe(); recipe && recipe->inputs.size() == 1) {
    const Tensor& input = *recipe->inputs[0];
    if (input.type() == type && input.count() == tensor.count()) {
      if (recipe->magnitudes) return *recipe->magnitudes;
      if (recipe->only_reorders) return magnitudes_of(input, runtime);
    }
  }
  runtime.charge(capped_add(tensor.bytes(), tensor.work()));
  const auto scan_of_type = width(type) == 2 ? scan<int16_t> : width(type) == 4 ? scan_floats : scan<int64_t>;
  Magnitudes all{kUnbounded, 0};
  std::mutex merging;
  const auto take = [&](int64_t, std::string_view bytes) {
    const Magnitudes some =
        scan_of_type(type, reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes) / width(type));
    const std::lock_guard lock(merging);
    all = both(all, some);
  };
  if (!tensor.is_computed()) {
    tensor.stream(runtime.threads, take);
    return all;
  }
  const Lease whole(tensor.compute(1));
  const int threads = int(std::clamp<int64_t>(whole.size / (2 * kStepBytes), 1, runtime.threads));
  parallel_for(runtime, threads, ceil_divide(whole.size, kStepBytes), [&](int64_t index, int) {
    const int64_t offset = index * kStepBytes;
    take(offset, whole.view().substr(offset, kStepBytes));
    if ((index + 1) % kStepsInMemory == 0) whole.blob->release(whole.data, offset);
  });
  return all;
}

}  // namespace ofn
