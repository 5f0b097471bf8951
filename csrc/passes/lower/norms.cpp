// The norms, spelled out. ONNX defines their variance as mean(x x) - mean(x) mean(x), which rounding makes negative on
// a flat row. Here it is taken from the centred values, as kernels take it.
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

struct Centred {
  Formula mean, centred, variance;
};

Centred centred_along(Formula x, const Ints& axes) {
  const Formula mean = x.mean(axes), centred = x - mean;
  return {mean, centred, (centred * centred).mean(axes)};
}

Formula deviation_of(const Node& norm, Formula variance) {
  return (variance + norm.float_or("epsilon", 1e-5f)).apply("Sqrt");
}

const Value* emit_in_shape_of(Rewriter& rewriter, const Value* value, const Value* like) {
  if (const Shape* shape = rewriter.shape(like)) return emit_reshape(rewriter, value, *shape, {like});
  return rewriter.emit("Reshape", {value, rewriter.emit("Shape", {like})}, {Attribute::of_int("allowzero", 1)});
}

}  // namespace

// LayerNormalization and RMSNormalization.
const Value* spell_out_layer_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const Shape* shape = rewriter.shape(input);
  int64_t first = node.int_or("axis", -1);
  // Counted from the end, the axes need no rank.
  if (shape) first = int64_t(checked_axis(first, shape->size())) - std::ssize(*shape);
  const bool flattens = first >= 0;
  decline_unless(!flattens || !(is_read(node.output(1)) || is_read(node.output(2))),
                 "the rank of its input is unknown");
  const Formula x = (flattens ? input.apply("Flatten", {Attribute::of_int("axis", first)}) : input).widened();
  decline_past_rank_limit(flattens ? 1 : 0 - uint64_t(first));
  Ints axes;
  for (int64_t axis = flattens ? -1 : first; axis < 0; ++axis) axes.push_back(axis);

  const bool is_centred = node.is("LayerNormalization");
  const Centred moments = is_centred ? centred_along(x, axes) : Centred{x, x, (x * x).mean(axes)};
  const Formula deviation = deviation_of(node, moments.variance);
  Formula y = (moments.centred / deviation).as(rewriter.elem(node.input(1)));
  if (flattens) y = {rewriter, emit_in_shape_of(rewriter, y, input)};
  y = y * node.input(1);
  std::vector<const Value*> results{node.input(2) ? y + node.input(2) : y, nullptr, nullptr};
  if (is_read(node.output(1))) results[1] = moments.mean.as(rewriter.elem(node.output(1)));
  if (is_read(node.output(2))) results[2] = (deviation.number(1) / deviation).as(rewriter.elem(node.output(2)));
  return rewriter.replace_outputs(results);
}

const Value* spell_out_group_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const auto reshaped = [&](Formula value, const Ints& target) {
    return value.combine("Reshape", rewriter.emit_constant(target));
  };
  const int64_t groups = node.int_or("num_groups", 0);
  decline_unless(groups > 0, "it has no groups");
  const Centred moments = centred_along(reshaped(input.widened(), {0, groups, -1}), {-1});
  const Formula normalized = (moments.centred / deviation_of(node, moments.variance)).as(input.type());
  const auto weighted = [&](Formula value, size_t axes_after) {
    Ints column(1 + axes_after, 1);
    column[0] = -1;
    return value * reshaped({rewriter, node.input(1)}, column) + reshaped({rewriter, node.input(2)}, column);
  };
  const Formula restored(rewriter, emit_in_shape_of(rewriter, normalized, input));
  const Shape* shape = rewriter.shape(input);
  const bool has_weights_for_groups = rewriter.opset() < 21;
  if (shape && shape->size() >= 2 && !has_weights_for_groups) return weighted(restored, shape->size() - 2);
  const Formula rows = has_weights_for_groups ? normalized : reshaped(restored, {0, 0, -1});
  return emit_in_shape_of(rewriter, weighted(rows, 1), input);
}

const Value* spell_out_mean_variance_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const Centred moments = centred_along(input.widened(), node.ints_or("axes", {0, 2, 3}));
  return (moments.centred / (moments.variance.apply("Sqrt") + node.float_or("epsilon", 1e-9f))).as(input.type());
}

}  // namespace ofn
