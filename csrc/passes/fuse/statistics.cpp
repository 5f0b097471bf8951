#include "passes/fuse/statistics.h"

#include <cmath>

#include "ops/reduce.h"

namespace ofn {
namespace {

struct Mean {
  const Value* data;
  size_t axis;
  bool operator==(const Mean&) const = default;
};

class Reader {
 public:
  Reader(Rewriter& rewriter, const Node& root) : rewriter_(rewriter), root_(root), spelling_(rewriter, root) {}

  std::optional<Normalization> read() {
    const auto found = root_.is("Add") ? with_mean_in_the_bias() : as_a_product();
    if (!found || !spelling_.adds_no_axis(found->data)) return std::nullopt;
    // A statistic in float16 is as good as it can be only for data in float16.
    if (narrows_ && rewriter_.elem(found->data) != ElemType::kFloat16) return std::nullopt;
    const auto is_source = [&](const Value* value) {
      return before_widening(rewriter_, value) == found->data || value == found->bias ||
             std::ranges::count(found->scales, value) > 0;
    };
    return spelling_.owns_all_after(is_source) ? found : std::nullopt;
  }

 private:
  const Value* before_casts(const Value* value) {
    const Node* cast = rewriter_.peek(value, "Cast");
    if (cast && rewriter_.elem(value) == ElemType::kFloat16 && rewriter_.elem(cast->input(0)) == ElemType::kFloat) {
      narrows_ = true;
      return cast->input(0);
    }
    return before_widening(rewriter_, value);
  }

  std::optional<size_t> first_of_last_axes(const Node& reduction) {
    if (!rewriter_.shape(reduction.input(0))) return std::nullopt;
    if (reduction.is("GlobalAveragePool")) return 2;
    const auto flags = reduced_axes(rewriter_.op(reduction));
    if (!flags || flags->empty() || !flags->back() || !std::ranges::is_sorted(*flags)) return std::nullopt;
    if (reduction.int_or("keepdims", 1) == 0) return std::nullopt;
    return std::ranges::count(*flags, false);
  }

  std::optional<Mean> mean(const Value* value) {
    value = before_casts(value);
    const Node* scale = peek_any(rewriter_, value, "Div Mul");
    const auto step = scale ? spelling_.step_of(*scale) : std::nullopt;
    const Node* reduction =
        step ? rewriter_.peek(step->data, "ReduceSum") : peek_any(rewriter_, value, "GlobalAveragePool ReduceMean");
    const auto axis = reduction ? first_of_last_axes(*reduction) : std::nullopt;
    if (!axis || *axis >= rewriter_.shape(reduction->input(0))->size()) return std::nullopt;
    const Dim count = product(std::span(*rewriter_.shape(reduction->input(0))).subspan(*axis));
    if (step && !(count.is_constant() && spelling_.is_close(step->slope * double(count.value()), 1)))
      return std::nullopt;
    return Mean{before_widening(rewriter_, reduction->input(0)), *axis};
  }

  // The x of x - mean(x).
  const Value* before_centring(const Value* value, size_t axis) {
    const Node* difference = rewriter_.peek(before_widening(rewriter_, value), "Sub");
    const Value* x = difference ? before_widening(rewriter_, difference->input(0)) : nullptr;
    return x && mean(difference->input(1)) == Mean{x, axis} ? x : nullptr;
  }

  std::optional<Mean> mean_square(const Value* value) {
    const auto found = mean(value);
    const Value* base = found ? base_of_square(spelling_, found->data) : nullptr;
    return base ? std::optional(Mean{before_widening(rewriter_, base), found->axis}) : std::nullopt;
  }

  // Taking the mean off once more, as Keras does, changes nothing.
  Normalization normalization_of(const Mean& square, bool is_centred) {
    const Value* x = before_centring(square.data, square.axis);
    return {x ? x : square.data, square.axis, x || is_centred};
  }

  std::optional<Normalization> variance(const Value* value) {
    if (const auto square = mean_square(value)) return normalization_of(*square, false);
    // mean(x^2) - mean(x)^2, which some keep from falling below 0 by rounding.
    const Node* limit = peek_any(rewriter_, value, "Clip Max Relu");
    const auto clamp = limit ? spelling_.clamp_of(*limit) : std::nullopt;
    const bool is_floored = clamp && clamp->low == 0 && std::isinf(clamp->high);
    const Node* difference = rewriter_.peek(is_floored ? clamp->data : value, "Sub");
    const auto square = difference ? mean_square(difference->input(0)) : std::nullopt;
    if (!square || mean(base_of_square(spelling_, difference->input(1))) != square) return std::nullopt;
    return normalization_of(*square, true);
  }

  std::optional<Normalization> variance_and_epsilon(const Value* value) {
    value = before_casts(value);
    const Node* sum = rewriter_.peek(value, "Add");
    const auto step = sum ? spelling_.step_of(*sum) : Line{value};
    auto found = step && step->offset >= 0 ? variance(before_casts(step->data)) : std::nullopt;
    if (found) found->epsilon = step->offset;
    return found;
  }

  std::optional<Normalization> deviation(const Value* value) {
    const Value* base = base_of_power(spelling_, before_casts(value), 0.5);
    return base ? variance_and_epsilon(base) : std::nullopt;
  }

  std::optional<Normalization> inverse_deviation(const Value* value) {
    value = before_casts(value);
    if (const Value* base = base_of_power(spelling_, value, -0.5)) return variance_and_epsilon(base);
    const Node* inverse = peek_any(rewriter_, value, "Div Reciprocal");
    if (!inverse || (inverse->is("Div") && spelling_.number(inverse->input(0)) != 1)) return std::nullopt;
    return deviation(inverse->inputs.back());
  }

  // Takes the inverse deviation out of the parts.
  std::optional<Normalization> take_inverse(Product& product) {
    for (auto part = product.parts.begin(); part != product.parts.end(); ++part) {
      const auto found = inverse_deviation(*part);
      if (!found) continue;
      product.parts.erase(part);
      return found;
    }
    return std::nullopt;
  }

  std::optional<Normalization> as_a_product() {
    auto found = root_.is("Div") ? deviation(root_.input(1)) : std::nullopt;
    Product product = found ? spelling_.product(root_.input(0)) : spelling_.product_of(root_);
    if (!found) found = take_inverse(product);
    if (!found || product.factor != 1) return std::nullopt;
    const auto numerator = std::ranges::find_if(product.parts, [&](const Value* part) {
      return (found->is_centred ? before_centring(part, found->axis) : before_widening(rewriter_, part)) == found->data;
    });
    if (numerator == product.parts.end()) return std::nullopt;
    product.parts.erase(numerator);
    found->scales = std::move(product.parts);
    return found;
  }

  // As TensorFlow has it.
  std::optional<Normalization> with_mean_in_the_bias() {
    enum { kData, kScale, kBias, kMean };
    static const Pattern kFormula = any(kData) * any(kScale) + (any(kBias) - any(kMean) * any(kScale));
    std::optional<Normalization> found;
    const auto is_a_norm = [&](const Match& m) {
      const Node* scaled = rewriter_.peek(m[kScale], "Mul");
      Product product = scaled ? spelling_.product_of(*scaled) : Product{1, {m[kScale]}};
      found = take_inverse(product);
      if (!found || !found->is_centred || product.factor != 1 || found->data != m[kData]) return false;
      found->scales = std::move(product.parts);
      found->bias = m[kBias];
      return mean(m[kMean]) == Mean{found->data, found->axis};
    };
    return match(rewriter_, root_, kFormula, is_a_norm) ? found : std::nullopt;
  }

  Rewriter& rewriter_;
  const Node& root_;
  Spelling spelling_;
  bool narrows_ = false;
};

}  // namespace

const Value* base_of_power(Spelling& spelling, const Value* value, double exponent) {
  const Node* node = peek_any(spelling.rewriter, value, "Pow Sqrt");
  const bool fits = node && (node->is("Sqrt") ? 0.5 : spelling.number(node->input(1))) == exponent;
  return fits ? node->input(0) : nullptr;
}

const Value* base_of_square(Spelling& spelling, const Value* value) {
  const Node* product = spelling.rewriter.peek(value, "Mul");
  return product && product->input(0) == product->input(1) ? product->input(0) : base_of_power(spelling, value, 2);
}

std::optional<Normalization> normalization_in(Rewriter& rewriter, const Node& node) {
  return is_float(rewriter.elem(node.output())) ? Reader(rewriter, node).read() : std::nullopt;
}

}  // namespace ofn
