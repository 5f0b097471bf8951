// The values of convolutions and pools. A thread takes one plane of the result, and adds to it a row at a time.
#include "ops/lanes.h"
#include "ops/layers.h"
#include "ops/reduction.h"
#include "ops/window.h"

namespace ofn {
namespace {

constexpr int64_t kLargestSetting = 1 << 20, kWorkPerRow = 16, kTaskWork = 1 << 18;

Ints spatial(const Ints& shape) { return {shape.begin() + 2, shape.end()}; }

// A window of `kernel` taps that stands at each of `places` over `image`.
struct Sliding {
  Ints image, places, kernel, strides, dilations, front, back;

  Sliding(const Op& op, Ints image_sizes, Ints place_counts, Ints taps)
      : image(std::move(image_sizes)), places(std::move(place_counts)), kernel(std::move(taps)) {
    const Window window(op.node, kernel.size());
    strides = window.strides;
    dilations = window.dilations;
    const auto all_within = [](const Ints& numbers, int64_t least) {
      return std::ranges::all_of(numbers, [&](int64_t number) { return number >= least && number <= kLargestSetting; });
    };
    decline_unless(!kernel.empty() && all_within(kernel, 1) && all_within(strides, 1) && all_within(dilations, 1) &&
                       all_within(window.pads, 0) && element_count(kernel) && element_count(places) > 0,
                   "its window is out of range");
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      const int64_t missing =
          (places[axis] - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 - image[axis];
      decline_unless(!window.is_same() || missing >= 0, "runtimes differ on a stride that is longer than the window");
      const int64_t half = (missing + (window.padding == "SAME_LOWER")) / 2;
      front.push_back(window.is_same() ? half : window.pads[axis]);
      back.push_back(window.is_same() ? missing - half : window.pads[kernel.size() + axis]);
    }
  }

  int64_t taps() const { return *element_count(kernel); }
  int64_t pixels() const { return *element_count(image); }
  int64_t positions() const { return *element_count(places); }
  int64_t work() const {
    return capped_multiply(taps(), capped_add(positions(), positions() / places.back() * kWorkPerRow));
  }

  // Calls visit(place, pixel) wherever that tap of the window lies in the image.
  template <class Visit>
  void for_each_contact(int64_t tap, Visit visit) const {
    contacts(0, tap, taps(), 0, 0, visit);
  }

 private:
  template <class Visit>
  void contacts(size_t axis, int64_t tap, int64_t taps_left, int64_t place, int64_t pixel, Visit& visit) const {
    taps_left /= kernel[axis];
    const int64_t shift = tap / taps_left * dilations[axis] - front[axis], stride = strides[axis];
    const int64_t first = std::max<int64_t>(0, ceil_divide(-shift, stride));
    const int64_t end = std::min(places[axis], ceil_divide(image[axis] - shift, stride));
    place *= places[axis];
    pixel = pixel * image[axis] + shift;
    if (axis + 1 == kernel.size()) {
      for (int64_t at = first; at < end; ++at) visit(place + at, pixel + at * stride);
      return;
    }
    for (int64_t at = first; at < end; ++at)
      contacts(axis + 1, tap % taps_left, taps_left, place + at, pixel + at * stride, visit);
  }
};

// compute(plane, inputs, values) adds to the zeros of one plane. The inputs are widened, each as a whole.
using Plane = std::function<void(int64_t, const std::vector<std::vector<double>>&, std::vector<double>&)>;

void produce_planes(Op& op, size_t output, int64_t work_per_plane, Plane compute) {
  const Ints shape = op.out_shape(output);
  const int64_t planes = shape[0] * shape[1], size = *element_count(spatial(shape));
  std::vector<TensorPtr> inputs;
  int64_t work = capped_multiply(planes, capped_add(work_per_plane, 8 * size));
  for (const Facts* input : op.inputs) {
    if (!input) break;
    inputs.push_back(input->constant);
    work = capped_add(work, 8 * input->constant->count());
  }
  const auto fill = [=, &runtime = op.runtime, result = op.out_elem(output)](const Fill& request) {
    std::vector<std::vector<double>> wide;
    for (size_t index = 0; index < inputs.size(); ++index)
      widen(inputs[index]->type(), request.inputs[index], inputs[index]->count(),
            wide.emplace_back(inputs[index]->count()).data());
    const int64_t per_task = ceil_divide(kTaskWork, work_per_plane);
    parallel_for(runtime, request.threads, ceil_divide(planes, per_task), [&](int64_t task, int) {
      std::vector<double> values;
      for (int64_t plane = task * per_task; plane < std::min(planes, (task + 1) * per_task); ++plane) {
        values.assign(size, 0);
        compute(plane, wide, values);
        narrow(result, values.data(), size, request.out + plane * size * width(result));
      }
    });
  };
  op.produce({inputs, fill, Recipe::kWhole, work}, output);
}

// Transposed, the input's elements are the window's places, and the result is its image.
void convolve(Op& op, bool is_transposed) {
  decline_unless_moderate(op);
  const Ints &x = op.constant(0)->shape(), &w = op.constant(1)->shape(), y = op.out_shape();
  const int64_t groups = op.node.int_or("group", 1), filters = y[1];
  const bool fits = groups > 0 && x[1] % groups == 0 && filters % groups == 0 &&
                    (is_transposed ? w[0] == x[1] : w[1] == x[1] / groups) &&
                    (!op.has(2) || op.constant(2)->count() == filters);
  decline_unless(is_float(op.elem()) && fits && op.node.ints_or("kernel_shape", spatial(w)) == spatial(w),
                 "its weights do not fit its input");
  const Sliding sliding(op, spatial(is_transposed ? y : x), spatial(is_transposed ? x : y), spatial(w));
  const int64_t depth = x[1] / groups, per_group = filters / groups, taps = sliding.taps(),
                size = *element_count(spatial(x));
  produce_planes(
      op, 0, capped_multiply(sliding.work(), depth),
      [=](int64_t plane, const auto& inputs, std::vector<double>& values) {
        const int64_t filter = plane % filters, group = filter / per_group;
        double* sums = values.data();
        for (int64_t own = 0; own < depth; ++own) {
          const double* from = inputs[0].data() + ((plane / filters * groups + group) * depth + own) * size;
          const int64_t row =
              is_transposed ? (group * depth + own) * per_group + filter % per_group : filter * depth + own;
          for (int64_t tap = 0; tap < taps; ++tap) {
            const double weight = inputs[1][row * taps + tap];
            if (is_transposed) {
              sliding.for_each_contact(tap, [=](int64_t place, int64_t pixel) { sums[pixel] += weight * from[place]; });
            } else {
              sliding.for_each_contact(tap, [=](int64_t place, int64_t pixel) { sums[place] += weight * from[pixel]; });
            }
          }
        }
        for (double& sum : values) sum += inputs.size() > 2 ? inputs[2][filter] : 0;
      });
}

// For each place, how many taps lie in the image.
std::vector<double> contact_counts(const Op& op, const Sliding& sliding) {
  op.runtime.charge(capped_add(sliding.work(), 8 * sliding.positions()));
  std::vector<double> counts(sliding.positions());
  for (int64_t tap = 0; tap < sliding.taps(); ++tap)
    sliding.for_each_contact(tap, [&](int64_t place, int64_t) { ++counts[place]; });
  decline_unless(std::ranges::count(counts, 0) == 0, "a window holds only padding");
  return counts;
}

std::vector<double> divisors_with_padding(const Op& op, Sliding padded) {
  for (size_t axis = 0; axis < padded.image.size(); ++axis)
    padded.image[axis] += std::exchange(padded.front[axis], 0) + padded.back[axis];
  decline_unless(element_count(padded.image).has_value(), "its window is out of range");
  std::vector<double> counts = contact_counts(op, padded);
  decline_unless(std::ranges::min(counts) == double(padded.taps()), "runtimes differ on a window that overhangs");
  return counts;
}

int64_t column_major(int64_t pixel, const Ints& image) {
  int64_t turned = 0;
  for (size_t axis = image.size(); axis-- > 0; pixel /= image[axis])
    turned = turned * image[axis] + pixel % image[axis];
  return turned;
}

void max_pool(Op& op, const Sliding& sliding, size_t output) {
  const bool by_columns = op.node.int_or("storage_order", 0) != 0;
  produce_planes(op, output, sliding.work(), [=](int64_t plane, const auto& inputs, std::vector<double>& values) {
    const double* from = inputs[0].data() + plane * sliding.pixels();
    Ints best(values.size(), -1);
    for (int64_t tap = 0; tap < sliding.taps(); ++tap) {
      sliding.for_each_contact(tap, [&](int64_t place, int64_t pixel) {
        if (best[place] < 0 || from[pixel] > from[best[place]]) best[place] = pixel;
      });
    }
    const int64_t start = plane * sliding.pixels();
    std::ranges::transform(best, values.begin(), [&](int64_t pixel) {
      return output == 0 ? from[pixel] : double(start + (by_columns ? column_major(pixel, sliding.image) : pixel));
    });
  });
}

double checked_order(const Op& op) {
  const int64_t order = op.node.int_or("p", 2);
  decline_unless(order >= 1 && order <= 8, "runtimes overflow at such a power");
  return double(order);
}

}  // namespace

void evaluate_conv(Op& op) { convolve(op, false); }

void evaluate_conv_transpose(Op& op) {
  // Runtimes take a stated shape that is too small off different ends.
  const Ints stated = op.node.ints_or("output_shape"), x = spatial(op.constant(0)->shape()),
             w = spatial(op.constant(1)->shape());
  const Window window(op.node, x.size());
  for (size_t axis = 0; axis < stated.size(); ++axis) {
    const Dim extra = stated[axis] - (Dim(x[axis] - 1) * window.strides[axis] + window.reach(axis, w[axis]));
    decline_unless(window.padding == "NOTSET" && window.padding_of(axis).is(0) && (extra.is(0) || extra.is(1)),
                   "runtimes differ on where to pad");
  }
  convolve(op, true);
}

void evaluate_pool(Op& op) {
  decline_unless_moderate(op);
  const Sliding sliding(op, spatial(op.constant()->shape()), spatial(op.out_shape()), op.node.ints_or("kernel_shape"));
  for (size_t axis = 0; axis < sliding.image.size(); ++axis) {
    const int64_t padded = sliding.front[axis] + sliding.image[axis] + sliding.back[axis];
    decline_unless((sliding.kernel[axis] - 1) * sliding.dilations[axis] < padded,
                   "runtimes differ on a window that never fits");
  }
  std::vector<double> divisors = contact_counts(op, sliding);
  if (op.node.op_type == "MaxPool") {
    decline_unless(op.outputs.size() <= 2, "it has too many outputs");
    for (size_t output = 0; output < op.outputs.size(); ++output) max_pool(op, sliding, output);
    return;
  }
  decline_unless(is_float(op.elem()), "it is not defined for this type");
  if (op.node.int_or("count_include_pad", 0) != 0) divisors = divisors_with_padding(op, sliding);
  const double order = op.node.op_type == "LpPool" ? checked_order(op) : 0;
  const int64_t work = capped_multiply(sliding.work(), order > 0 ? 16 : 1);
  produce_planes(op, 0, work, [=](int64_t plane, const auto& inputs, std::vector<double>& sums) {
    const double* from = inputs[0].data() + plane * sliding.pixels();
    for (int64_t tap = 0; tap < sliding.taps(); ++tap) {
      sliding.for_each_contact(tap, [&](int64_t place, int64_t pixel) {
        sums[place] += order > 0 ? std::pow(std::fabs(from[pixel]), order) : from[pixel];
      });
    }
    for (size_t place = 0; place < sums.size(); ++place)
      sums[place] = order > 0 ? std::pow(sums[place], 1 / order) : sums[place] / divisors[place];
  });
}

void evaluate_global_pool(Op& op) {
  decline_unless_moderate(op);
  decline_unless(is_float(op.elem()), "it is not defined for this type");
  const Around planes(op.constant()->shape(), 2, op.shape()->size());
  if (op.node.op_type != "GlobalLpPool") {
    const bool is_max = op.node.op_type == "GlobalMaxPool";
    return op.produce(reduced(op, op.constant(), planes, is_max ? Accumulate::kMax : Accumulate::kSum,
                              is_max ? Finish::kAsIs : Finish::kMean, op.elem(), op.out_shape()));
  }
  op.produce(along_lanes<double>(op, op.constant(), planes, 1, op.elem(), op.out_shape(),
                                 [order = checked_order(op)](std::vector<double>& lane) {
                                   double sum = 0;
                                   for (const double x : lane) sum += std::pow(std::fabs(x), order);
                                   lane[0] = std::pow(sum, 1 / order);
                                 }));
}

void evaluate_max_unpool(Op& op) {
  decline_unless(!op.has(2), "runtimes differ on what its indices count in");
  decline_unless(
      is_float(op.elem()) && op.elem(1) == ElemType::kInt64 && op.constant(1)->shape() == op.constant(0)->shape(),
      "its indices do not fit its input");
  const int64_t count = *element_count(op.out_shape());
  op.runtime.charge(capped_multiply(capped_add(count, op.constant(1)->count()), 2 * sizeof(int64_t)));
  Ints sources(count, -1);
  for (int64_t source = 0; const int64_t place : op.constant(1)->values<int64_t>()) {
    decline_unless(place >= 0 && place < count && sources[place] < 0, "an index is out of range, or stands twice");
    sources[place] = source++;
  }
  op.produce(picked(op, op.constant(), op.out_shape(),
                    [sources = std::move(sources)](int64_t place) { return sources[place]; }));
}

}  // namespace ofn
