// The norms, spelled out. ONNX defines their variance as mean(x x) - mean(x) mean(x), which rounding makes negative on
// a flat row. Here it is taken from the centred values, as kernels take it.
#include "passes/lower/norms.h"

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

Formula deviation_of(Formula variance, float epsilon) { return (variance + epsilon).apply("Sqrt"); }
float epsilon_of(const Node& norm) { return norm.float_or("epsilon", 1e-5f); }

const Value* emit_in_shape_of(Rewriter& rewriter, const Value* value, const Value* like) {
  if (const Shape* shape = rewriter.shape(like)) return emit_reshape(rewriter, value, *shape, {like});
  return emit_reshape_to(rewriter, value, rewriter.emit("Shape", {like}));
}

}  // namespace

Formula LayerNorm::emit() const {
  Rewriter& rewriter = input.rewriter();
  const bool gives_statistics = is_read(mean) || is_read(inverse_deviation);
  const std::string_view op_type = centres ? "LayerNormalization" : "RMSNormalization";
  if (!gives_statistics && rewriter.may_use(op_type, input.type()) && rewriter.elem(scale) == input.type()) {
    std::vector<const Value*> inputs{input, scale};
    if (bias) inputs.push_back(bias);
    return input.with(
        rewriter.emit(op_type, inputs, {Attribute::of_int("axis", axis), Attribute::of_float("epsilon", epsilon)}));
  }
  const Shape* shape = rewriter.shape(input);
  // Counted from the end, the axes need no rank.
  const int64_t first = shape ? int64_t(checked_axis(axis, shape->size())) - std::ssize(*shape) : axis;
  const bool flattens = first >= 0;
  decline_unless(!flattens || !gives_statistics, "the rank of its input is unknown");
  const Formula x = (flattens ? input.apply("Flatten", {Attribute::of_int("axis", first)}) : input).widened();
  decline_past_rank_limit(flattens ? 1 : 0 - uint64_t(first));
  Ints axes;
  for (int64_t one = flattens ? -1 : first; one < 0; ++one) axes.push_back(one);

  const Centred moments = centres ? centred_along(x, axes) : Centred{x, x, (x * x).mean(axes)};
  const Formula deviation = deviation_of(moments.variance, epsilon);
  decline_unless(centres || !is_read(mean), "it computes no mean");
  const auto give = [&](const Value* output, Formula statistic) {
    if (is_read(output)) rewriter.replace(output, statistic.as(rewriter.elem(output)));
  };
  give(mean, moments.mean);
  give(inverse_deviation, deviation.number(1) / deviation);
  const Formula y = (moments.centred / deviation).as(rewriter.elem(scale));
  return ((flattens ? y.with(emit_in_shape_of(rewriter, y, input)) : y) * scale).plus_if_given(bias);
}

// LayerNormalization, RMSNormalization, and ONNX Runtime's SimplifiedLayerNormalization.
const Value* spell_out_layer_norm(Rewriter& rewriter, const Node& node) {
  const bool centres = node.is("LayerNormalization");
  const LayerNorm norm{{rewriter, node.input(0)},
                       node.input(1),
                       node.input(2),
                       centres,
                       epsilon_of(node),
                       node.int_or("axis", -1),
                       centres ? node.output(1) : nullptr,
                       node.output(centres ? 2 : 1)};
  return norm.emit();
}

const Value* spell_out_instance_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  Ints axes = all_axes(input.rank());
  decline_unless(axes.size() > 2, "its input has no spatial axis");
  axes.erase(axes.begin(), axes.begin() + 2);
  const Centred moments = centred_along(input.widened(), axes);
  const Formula normalized = (moments.centred / deviation_of(moments.variance, epsilon_of(node))).as(input.type());
  const auto column = [&](size_t index) { return input.with(node.input(index)).followed_by_ones(axes.size()); };
  const Formula scaled = normalized * column(1);
  return scaled + column(2);
}

const Value* spell_out_batch_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  decline_unless(
      node.outputs.size() == 1 && !node.int_or("training_mode", 0) && node.int_or("spatial", 1) && input.rank() >= 2,
      "it trains, or its statistics are not those of channels");
  const Formula x = input.widened();
  const auto column = [&](size_t index) {
    return x.with(node.input(index)).as(x.type()).followed_by_ones(x.rank() - 2);
  };
  const Formula centred = x - column(3), gain = column(1) / deviation_of(column(4), epsilon_of(node));
  const Formula scaled = centred * gain;
  return (scaled + column(2)).as(input.type());
}

const Value* spell_out_group_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const int64_t groups = node.int_or("num_groups", 0);
  decline_unless(groups > 0, "it has no groups");
  const Centred moments = centred_along(input.widened().reshaped({0, groups, -1}), {-1});
  const Formula normalized = (moments.centred / deviation_of(moments.variance, epsilon_of(node))).as(input.type());
  const auto weighted = [&](Formula value, size_t axes_after) {
    Ints column(1 + axes_after, 1);
    column[0] = -1;
    return value * value.with(node.input(1)).reshaped(column) + value.with(node.input(2)).reshaped(column);
  };
  const Formula restored(rewriter, emit_in_shape_of(rewriter, normalized, input));
  const Shape* shape = rewriter.shape(input);
  const bool has_weights_for_groups = rewriter.opset() < 21;
  if (shape && shape->size() >= 2 && !has_weights_for_groups) return weighted(restored, shape->size() - 2);
  const Formula rows = has_weights_for_groups ? normalized : restored.reshaped({0, 0, -1});
  return emit_in_shape_of(rewriter, weighted(rows, 1), input);
}

const Value* spell_out_mean_variance_norm(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const Centred moments = centred_along(input.widened(), node.ints_or("axes", {0, 2, 3}));
  return (moments.centred / (moments.variance.apply("Sqrt") + node.float_or("epsilon", 1e-9f))).as(input.type());
}

}  // namespace ofn
