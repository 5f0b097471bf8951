#include "ir/magnitudes.h"

#include <bit>
#include <cmath>
#include <mutex>
#include <variant>

namespace ofn {
namespace {

constexpr int64_t kStepBytes = 512 << 10, kBytesInMemory = 8 << 20;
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

// The tensor to read in its place, or its bounds where its recipe knows them.
std::variant<const Tensor*, Magnitudes> shortcut_for(const Tensor& tensor) {
  if (const Recipe* recipe = tensor.recipe(); recipe && recipe->inputs.size() == 1) {
    const Tensor& input = *recipe->inputs[0];
    if (input.type() == tensor.type() && input.count() == tensor.count()) {
      if (recipe->magnitudes) return *recipe->magnitudes;
      if (recipe->only_reorders) return shortcut_for(input);
    }
  }
  return &tensor;
}

}  // namespace

std::vector<Magnitudes> magnitudes_of_each(const std::vector<const Tensor*>& tensors, Runtime& runtime) {
  std::vector<Magnitudes> found(tensors.size(), {kUnbounded, 0});
  std::mutex merging;
  const auto take = [&](size_t index, std::string_view bytes) {
    const ElemType type = tensors[index]->type();
    const auto scan_of_type = width(type) == 2 ? scan<int16_t> : width(type) == 4 ? scan_floats : scan<int64_t>;
    const Magnitudes some =
        scan_of_type(type, reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes) / width(type));
    const std::lock_guard lock(merging);
    found[index] = both(found[index], some);
  };
  std::vector<std::pair<size_t, std::string_view>> steps;
  std::vector<Lease> in_memory;
  int64_t waiting = 0;
  const auto run_steps = [&] {
    const int threads = int(std::clamp<int64_t>(std::exchange(waiting, 0) / (2 * kStepBytes), 1, runtime.threads));
    parallel_for(runtime, threads, std::ssize(steps),
                 [&](int64_t step, int) { take(steps[step].first, steps[step].second); });
    steps.clear();
    in_memory.clear();
  };
  for (size_t index = 0; index < tensors.size(); ++index) {
    const auto shortcut = shortcut_for(*tensors[index]);
    if (const auto* known = std::get_if<Magnitudes>(&shortcut)) {
      found[index] = *known;
      continue;
    }
    const Tensor& tensor = *std::get<const Tensor*>(shortcut);
    runtime.charge(capped_add(tensor.bytes(), tensor.work()));
    if (!tensor.is_computed()) {
      tensor.stream(runtime.threads, [&](int64_t, std::string_view bytes) { take(index, bytes); });
      continue;
    }
    const Span whole = tensor.compute(1);
    for (int64_t start = 0; start < whole.size; start += kBytesInMemory) {
      const Lease& part =
          in_memory.emplace_back(Span{whole.blob, whole.data + start, std::min(kBytesInMemory, whole.size - start)});
      for (int64_t offset = 0; offset < part.size; offset += kStepBytes)
        steps.emplace_back(index, part.view().substr(offset, kStepBytes));
      if ((waiting += part.size) >= kBytesInMemory) run_steps();
    }
  }
  run_steps();
  return found;
}

Magnitudes magnitudes_of(const Tensor& tensor, Runtime& runtime) { return magnitudes_of_each({&tensor}, runtime)[0]; }

}  // namespace ofn
