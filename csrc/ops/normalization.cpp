// The values of the norms.
#include <numeric>

#include "ops/lanes.h"
#include "ops/layers.h"

namespace ofn {
namespace {

constexpr int64_t kLongestChunkedLane = 1 << 16, kWorkPerElement = 8;

// Each run of `length` elements is normalised. Element i then takes the scale and the bias number i / inner, in turn.
struct Norm {
  int64_t length, inner;
  TensorPtr scale, bias;
  double epsilon;
  bool subtracts_mean = true;
};

struct Moments {
  double mean, variance;
};

Moments moments_of(std::span<const double> lane, bool subtracts_mean = true) {
  const auto length = double(lane.size());
  const double mean = subtracts_mean ? std::accumulate(lane.begin(), lane.end(), 0.0) / length : 0;
  double squares = 0;
  for (const double x : lane) squares += (x - mean) * (x - mean);
  return {mean, squares / length};
}

double checked_epsilon(const Op& op) {
  decline_unless_moderate(op);
  decline_unless(is_float(op.elem()), "it is not defined for this type");
  const double epsilon = op.node.float_or("epsilon", 1e-5f);
  decline_unless(epsilon > 0 && std::isfinite(epsilon), "it may divide by zero");
  return epsilon;
}

std::vector<double> numbers_of(const Op& op, const TensorPtr& tensor, int64_t count) {
  op.runtime.charge(capped_multiply(count, sizeof(double)));
  if (!tensor) return std::vector<double>(count);
  decline_unless(tensor->count() == count, "a parameter does not fit its input");
  return tensor->values<double>();
}

void normalise(Op& op, const Norm& norm) {
  const int64_t length = norm.length, inner = norm.inner, count = norm.scale->count();
  const auto fill = [=, scale = numbers_of(op, norm.scale, count), bias = numbers_of(op, norm.bias, count),
                     epsilon = norm.epsilon, subtracts_mean = norm.subtracts_mean, type = op.elem(),
                     result = op.out_elem()](const Fill& request) {
    std::vector<double> lane(length);
    for (int64_t start = request.begin - request.begin % length; start < request.end; start += length) {
      widen(type, request.inputs[0] + start * width(type), length, lane.data());
      const auto [mean, variance] = moments_of(lane, subtracts_mean);
      const double inverse = 1 / std::sqrt(variance + epsilon);
      for (int64_t i = 0, which = start / inner % count; i < length; which = which + 1 == count ? 0 : which + 1) {
        for (const int64_t end = i + inner; i < end; ++i)
          lane[i] = (lane[i] - mean) * inverse * scale[which] + bias[which];
      }
      const int64_t first = std::max(start, request.begin), end = std::min(start + length, request.end);
      narrow(result, lane.data() + (first - start), end - first, request.out + (first - request.begin) * width(result));
    }
  };
  const int64_t work = capped_multiply(op.constant()->count(), kWorkPerElement);
  op.produce({{op.constant()}, fill, length <= kLongestChunkedLane ? length : Recipe::kWhole, work});
}

TensorPtr optional_input(const Op& op, size_t index) { return op.has(index) ? op.constant(index) : nullptr; }

Around around_channels(const Op& op, size_t least_rank) {
  decline_unless(op.shape()->size() >= least_rank, "its input has too few axes");
  return {op.constant()->shape(), 1};
}

// Over the axes from `axis` on.
Norm norm_of_last_axes(const Op& op) {
  const double epsilon = checked_epsilon(op);
  const Ints& shape = op.constant()->shape();
  const Ints last(shape.begin() + checked_axis(op.node.int_or("axis", -1), shape.size()), shape.end());
  const auto parameter = [&](size_t index) -> TensorPtr {
    if (!op.has(index)) return nullptr;
    decline_unless(
        op.shape(index)->size() <= last.size() && broadcast(*op.shape(index), as_shape(last)) == as_shape(last),
        "a parameter does not fit its input");
    return expanded(op, op.constant(index), last);
  };
  decline_unless(op.has(1), "it has no scale");
  return {*element_count(last), 1, parameter(1), parameter(2), epsilon};
}

void normalise_groups(Op& op, int64_t groups) {
  const double epsilon = checked_epsilon(op);
  const Around channels = around_channels(op, 3);
  decline_unless(groups > 0 && channels.length % groups == 0 && op.constant(1)->count() == channels.length,
                 "a parameter does not fit its input");
  normalise(
      op, {channels.length / groups * channels.inner, channels.inner, op.constant(1), optional_input(op, 2), epsilon});
}

}  // namespace

void evaluate_layer_normalization(Op& op) {
  const Norm norm = norm_of_last_axes(op);
  for (const size_t output : {1, 2}) {
    if (!op.node.output(output)) continue;
    decline_unless(is_float(op.out_elem(output)) && is_arithmetic(op.out_elem(output)), "its statistics are no floats");
    const auto statistic = [output, epsilon = norm.epsilon](std::vector<double>& lane) {
      const auto [mean, variance] = moments_of(lane);
      lane[0] = output == 1 ? mean : 1 / std::sqrt(variance + epsilon);
    };
    const Around lanes({op.constant()->count() / norm.length, norm.length}, 1);
    op.produce(along_lanes<double>(op, op.constant(), lanes, 1, op.out_elem(output), op.out_shape(output), statistic),
               output);
  }
  normalise(op, norm);
}

void evaluate_rms_normalization(Op& op) {
  Norm norm = norm_of_last_axes(op);
  norm.subtracts_mean = false;
  normalise(op, norm);
}

void evaluate_instance_normalization(Op& op) { normalise_groups(op, around_channels(op, 3).length); }

void evaluate_group_normalization(Op& op) {
  decline_unless(op.opset >= 21, "runtimes differ on its scales at this opset");
  normalise_groups(op, op.node.int_or("num_groups", 0));
}

void evaluate_batch_normalization(Op& op) {
  const double epsilon = checked_epsilon(op);
  Around channels = around_channels(op, 2);
  // Without `spatial`, each place of each channel has parameters of its own.
  if (op.node.int_or("spatial", 1) == 0) channels = {op.constant()->shape(), 1, op.shape()->size()};
  const bool is_training = op.node.int_or("training_mode", 0) != 0;
  decline_unless(op.outputs.size() == (is_training ? 3 : 1), "runtimes differ on this form");
  const auto parameter = [&](size_t index) { return numbers_of(op, op.constant(index), channels.length); };
  std::vector<double> scale = parameter(1), mean = parameter(3), variance = parameter(4);
  if (is_training) {
    const Ints sizes{channels.outer, channels.length, channels.inner};
    const TensorPtr turned = rearranged(op, op.constant(), Strided::dense(sizes).permuted({1, 0, 2}), sizes);
    const std::vector<double> all = numbers_of(op, turned, turned->count());
    std::vector<double> running_mean = mean, running_variance = variance;
    const double kept = op.node.float_or("momentum", 0.9f);
    for (size_t channel = 0, length = all.size() / mean.size(); channel < mean.size(); ++channel) {
      const Moments found = moments_of(std::span(all).subspan(channel * length, length));
      running_mean[channel] = kept * mean[channel] + (1 - kept) * found.mean;
      running_variance[channel] = kept * variance[channel] + (1 - kept) * found.variance;
      mean[channel] = found.mean;
      variance[channel] = found.variance;
    }
    decline_unless(is_float(op.out_elem(1)), "its statistics are no floats");
    op.produce(Tensor::of(op.out_elem(1), op.out_shape(1), running_mean), 1);
    op.produce(Tensor::of(op.out_elem(2), op.out_shape(2), running_variance), 2);
  }
  for (size_t channel = 0; channel < scale.size(); ++channel) {
    decline_unless(variance[channel] >= 0, "a variance is negative");
    scale[channel] /= std::sqrt(variance[channel] + epsilon);
  }
  const auto fill = [=, bias = parameter(2), type = op.elem()](const Fill& request) {
    for_wide_blocks<double>(type, request.inputs[0], request.end - request.begin,
                            [&](int64_t first, int64_t count, double* x) {
                              for (int64_t i = 0; i < count; ++i) {
                                const int64_t channel = (request.begin + first + i) / channels.inner % channels.length;
                                x[i] = (x[i] - mean[channel]) * scale[channel] + bias[channel];
                              }
                              narrow(type, x, count, request.out + first * width(type));
                              return true;
                            });
  };
  op.produce(Recipe::pointwise(op.constant(), fill));
}

void evaluate_lrn(Op& op) {
  decline_unless_moderate(op);
  const int64_t size = op.node.int_or("size", 0);
  const double alpha = op.node.float_or("alpha", 1e-4f), beta = op.node.float_or("beta", 0.75f),
               bias = op.node.float_or("bias", 1);
  decline_unless(is_float(op.elem()) && size > 0 && size % 2 == 1 && size < 64 && alpha > 0 && beta > 0 && bias > 0,
                 "runtimes differ on this form");
  const Around channels = around_channels(op, 3);
  op.produce(along_lanes<double>(
      op, op.constant(), channels, channels.length, op.elem(), op.out_shape(), [=](std::vector<double>& lane) {
        const std::vector<double> old = lane;
        for (int64_t i = 0; i < channels.length; ++i) {
          const auto first = old.begin() + std::max<int64_t>(i - size / 2, 0),
                     last = old.begin() + std::min(i + size / 2 + 1, channels.length);
          lane[i] /= std::pow(bias + alpha / double(size) * std::inner_product(first, last, first, 0.0), beta);
        }
      }));
}

}  // namespace ofn
