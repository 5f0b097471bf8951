// Resize and Upsample, one axis at a time.
#include "ops/resize.h"

#include <cmath>

#include "ir/limits.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

struct ResizedAxis {
  Dim size;
  double scale = 1;
  bool keeps_ratio = false;
};

bool is_old_form(const Op& op) { return op.node.op_type == "Upsample" || op.opset < 11; }

std::string_view coordinates(const Op& op) {
  return is_old_form(op) ? "asymmetric" : op.node.string_or("coordinate_transformation_mode", "half_pixel");
}

Dim scaled(Dim size, double scale) {
  require(scale > 0, "a scale is not positive");
  if (scale > limits::kLargestDim || scale < 0x1p-31) return {};
  if (scale == std::floor(scale)) return size * int64_t(scale);
  if (int exponent; std::frexp(scale, &exponent) == 0.5) return floor_div(size, int64_t(1 / scale));
  if (!size.is_constant()) return {};
  // Runtimes multiply in float and the specification exactly, so the size is known only where the two agree.
  const double exact = std::floor(double(size.value()) * scale);
  return exact == std::floor(float(size.value()) * float(scale)) && exact <= limits::kLargestDim ? Dim(int64_t(exact))
                                                                                                 : Dim();
}

// For a Resize that keeps its aspect ratio.
std::optional<double> common_scale(const Op& op, const Ints& axes, const Shape& sizes) {
  const std::string_view policy = op.node.string_or("keep_aspect_ratio_policy", "");
  std::vector<double> scales;
  for (size_t index = 0; index < axes.size(); ++index) {
    const Dim own = (*op.shape())[checked_axis(axes[index], op.shape()->size())], size = sizes[index];
    if (!own.is_constant() || !size.is_constant() || own.value() < 1 || size.value() < 1) return std::nullopt;
    scales.push_back(double(size.value()) / double(own.value()));
  }
  if (scales.empty() || (policy != "not_larger" && policy != "not_smaller")) return std::nullopt;
  return policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
}

// Unknown where the precision or a tie could decide.
Dim rounded_size(Dim size, double scale) {
  const double exact = double(size.value()) * scale;
  return exact >= 1 && exact < 0x1p16 && std::fabs(exact - std::round(exact)) < 0.49 ? Dim(int64_t(std::round(exact)))
                                                                                     : Dim();
}

std::vector<ResizedAxis> resized_axes(const Op& op) {
  const Shape& input = *op.shape();
  const Ints axes = op.node.ints_or("axes", all_axes(input.size()));
  axis_flags(axes, input.size());
  std::vector<ResizedAxis> resized;
  for (const Dim size : input) resized.push_back({size});
  const auto each = [&](auto resize) {
    for (size_t i = 0; i < axes.size(); ++i) resize(i, resized[checked_axis(axes[i], input.size())]);
    return resized;
  };
  const auto unknown = [&] { return each([](size_t, ResizedAxis& axis) { axis.size = {}; }); };

  const size_t scales_input = is_old_form(op) ? 1 : 2;
  if (op.has(3) && static_count(op.in(3).type) != 0) {
    const auto sizes = op.elements(3);
    if (!sizes) return unknown();
    require(sizes->size() == axes.size(), "it needs one size for each axis");
    if (op.node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch") {
      const auto scale = common_scale(op, axes, *sizes);
      return scale ? each([&](size_t, ResizedAxis& axis) { axis = {rounded_size(axis.size, *scale), *scale}; })
                   : unknown();
    }
    return each([&](size_t i, ResizedAxis& axis) {
      axis = {(*sizes)[i], double((*sizes)[i].value()) / double(std::max<int64_t>(axis.size.value(), 1)), true};
    });
  }
  std::vector<double> scales;
  if (const Attribute* given = op.node.find("scales", Attribute::Kind::kFloats)) {
    scales.assign(given->floats.begin(), given->floats.end());
  } else if (const TensorPtr& tensor = op.constant(scales_input);
             tensor && is_float(tensor->type()) && tensor->count() == int64_t(axes.size())) {
    scales = tensor->values<double>();
  }
  if (scales.size() != axes.size() || coordinates(op) == "tf_crop_and_resize") return unknown();
  return each([&](size_t i, ResizedAxis& axis) { axis = {scaled(axis.size, scales[i]), scales[i]}; });
}

void infer_resize(Op& op) {
  const Shape* input = op.keep_elem();
  // One of the two may be empty, but only if a loader can see that.
  const auto is_given = [&](size_t index) {
    if (!op.has(index) || op.in(index).type.kind != TypeKind::kTensor) return false;
    return static_count(op.in(index).type) != 0 || !(op.constant(index) || op.node.input(index)->initializer);
  };
  require(!is_given(2) || !is_given(3), "it has both scales and sizes", WouldFail::Cause::kForm);
  if (!input) return;
  Shape shape;
  for (const ResizedAxis& axis : resized_axes(op)) shape.push_back(axis.size);
  op.set(0, op.elem(), std::move(shape));
}

// Where in the input the output's element `index` lies.
template <class Real>
Real source_coordinate(std::string_view mode, int64_t index, Real scale, Real from, Real to) {
  const auto x = Real(index), half = Real(0.5);
  if (mode == "asymmetric") return x / scale;
  if (mode == "align_corners") return to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (mode == "half_pixel_symmetric") return from / 2 * (1 - to / (scale * from)) + (x + half) / scale - half;
  decline_unless(mode == "half_pixel" || mode == "pytorch_half_pixel", "its coordinate mode is not supported");
  return mode == "pytorch_half_pixel" && to == 1 ? 0 : (x + half) / scale - half;
}

double nearest(const Op& op, double x, double scale) {
  if (is_old_form(op)) {
    decline_unless(scale >= 1, "runtimes differ on shrinking at this opset");
    return std::floor(x);
  }
  const std::string_view mode = op.node.string_or("nearest_mode", "round_prefer_floor");
  if (mode == "floor" || mode == "ceil") return mode == "floor" ? std::floor(x) : std::ceil(x);
  decline_unless(mode == "round_prefer_floor" || mode == "round_prefer_ceil", "its rounding mode is unknown");
  return mode == "round_prefer_floor" ? std::ceil(x - 0.5) : std::floor(x + 0.5);
}

double cubic_weight(double distance, double a) {
  const double d = std::fabs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

struct Tap {
  int64_t index;
  double weight;
};

// For each output element, `count` taps.
std::vector<Tap> taps_of(const Op& op, int64_t count, int64_t from, const ResizedAxis& axis) {
  const int64_t to = axis.size.value();
  const auto clamped = [&](double index) { return int64_t(std::clamp(index, 0.0, double(from - 1))); };
  const std::string_view mode = coordinates(op);
  decline_unless(to != from && (mode != "align_corners" || axis.keeps_ratio || axis.scale * double(from) == double(to)),
                 "runtimes differ on a scale that gives no whole size");
  op.runtime.charge(capped_multiply(to, count * 64));
  // Runtimes mix float and double in this mode's longer formula, so it is certain only where no step rounds.
  const bool is_exact = axis.scale * double(from) == double(to) && axis.scale == std::ldexp(1, std::ilogb(axis.scale));
  const double slack = mode == "half_pixel_symmetric" && !is_exact ? double(from) * 0x1p-20 : 0;
  std::vector<Tap> taps;
  for (int64_t i = 0; i < to; ++i) {
    const double x = source_coordinate<double>(mode, i, axis.scale, double(from), double(to));
    if (count == 1) {
      const float rough = source_coordinate<float>(mode, i, float(axis.scale), float(from), float(to));
      taps.push_back({clamped(nearest(op, x, axis.scale)), 1});
      for (const double other : {double{rough}, x - slack, x + slack}) {
        decline_unless(taps.back().index == clamped(nearest(op, other, axis.scale)),
                       "rounding decides which element is nearest");
      }
      continue;
    }
    double total = 0;
    for (int64_t k = 0; k < count; ++k) {
      const double index = std::floor(x) + double(k + 1 - count / 2);
      double weight =
          count == 2 ? 1 - std::fabs(index - x) : cubic_weight(index - x, op.node.float_or("cubic_coeff_a", -0.75f));
      if (op.node.int_or("exclude_outside", 0) != 0 && double(clamped(index)) != index) weight = 0;
      taps.push_back({clamped(index), weight});
      total += weight;
    }
    for (Tap& tap : std::span(taps).last(count)) tap.weight /= total;
  }
  return taps;
}

// Along the middle axis of `around`, with `count` taps for each place of the result.
std::function<void(const Fill&)> interpolation(ElemType from, ElemType to, Around around, std::vector<Tap> taps,
                                               int64_t count) {
  return [=, taps = std::move(taps)](const Fill& fill) {
    const int64_t length = std::ssize(taps) / count, inner = around.inner;
    const auto taps_at = [&](int64_t place) { return std::span(taps).subspan(place * count, count); };
    std::vector<double> sums, numbers;
    const auto read = [&](int64_t first, int64_t size) {
      numbers.resize(size);
      widen(from, fill.inputs[0] + first * width(from), size, numbers.data());
    };
    for (int64_t at = fill.begin; at < fill.end; at += std::ssize(sums)) {
      const int64_t place = at / inner % length, start = at / inner / length * around.length * inner + at % inner;
      sums.assign(std::min(fill.end - at, inner == 1 ? length - place : inner - at % inner), 0);
      if (inner == 1) {
        read(start, around.length);
        for (size_t i = 0; i < sums.size(); ++i) {
          for (const Tap& tap : taps_at(place + i)) sums[i] += tap.weight * numbers[tap.index];
        }
      } else {
        for (const Tap& tap : taps_at(place)) {
          read(start + tap.index * inner, std::ssize(sums));
          for (size_t i = 0; i < sums.size(); ++i) sums[i] += tap.weight * numbers[i];
        }
      }
      narrow(to, sums.data(), std::ssize(sums), fill.out + (at - fill.begin) * width(to));
    }
  };
}

void evaluate_resize(Op& op) {
  const std::string_view mode = op.node.string_or("mode", "nearest");
  const int64_t count = mode == "nearest" ? 1 : mode == "linear" ? 2 : mode == "cubic" ? 4 : 0;
  decline_unless(count > 0 && op.node.int_or("antialias", 0) == 0 && coordinates(op) != "tf_crop_and_resize",
                 "its mode is not supported");
  decline_unless(is_arithmetic(op.elem()) && op.constant()->count() > 0 && *element_count(op.out_shape()) > 0,
                 "it needs numbers to resize");
  if (count > 1) {
    decline_unless(
        is_float(op.elem()) && op.constant()->all_of<double>(op.runtime, [](double x) { return std::isfinite(x); }),
        "runtimes interpolate such values differently");
  }
  const std::vector<ResizedAxis> axes = resized_axes(op);
  size_t left = std::ranges::count_if(axes, [](const ResizedAxis& axis) { return axis.scale != 1; });
  TensorPtr tensor = op.constant();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].scale == 1) continue;
    Ints shape = tensor->shape();
    const Around around(shape, axis);
    const int64_t to = shape[axis] = axes[axis].size.value();
    decline_unless(element_count(shape).has_value(), "a step of it is impossibly large");
    const std::vector<Tap> taps = taps_of(op, count, around.length, axes[axis]);
    if (count == 1) {
      tensor = picked(op, tensor, shape, [=](int64_t i) {
        return (i / around.inner / to * around.length + taps[i / around.inner % to].index) * around.inner +
               i % around.inner;
      });
      continue;
    }
    const ElemType type = --left == 0 ? op.elem() : ElemType::kDouble;
    Recipe recipe{{tensor}, interpolation(tensor->type(), type, around, taps, count)};
    recipe.grain = around.inner == 1 ? to : 1;
    recipe.extra_work =
        capped_multiply(std::max(tensor->count(), *element_count(shape)), count * int64_t{sizeof(double)});
    tensor = op.lazily(type, shape, std::move(recipe));
  }
  op.produce(tensor);
}

}  // namespace

bool resizes_nothing(const Op& op) {
  if (coordinates(op).starts_with("tf_")) return false;
  // A scale such as 1.1 may keep a small size, and still move the elements.
  return std::ranges::equal(resized_axes(op), *op.shape(), [](const ResizedAxis& axis, Dim size) {
    return axis.size == size && (axis.keeps_ratio || axis.scale == 1);
  });
}

void add_resize_ops(OpRules& rules) {
  rules.push_back({"Resize", 10,
                   "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
                   "keep_aspect_ratio_policy mode nearest_mode",
                   infer_resize, evaluate_resize});
  rules.push_back({"Upsample", 7, "mode scales", infer_resize, evaluate_resize});
}

}  // namespace ofn
