// The shapes of convolutions, pools and other operators over images.
#include "ops/layers.h"
#include "ops/registry.h"
#include "ops/window.h"

namespace ofn {
namespace {

const Shape* image(const Op& op) {
  require(!op.shape() || op.shape()->size() >= 3, "its input has no spatial axis");
  return op.shape();
}

Shape kernel_of(const Op& op, const Shape& weights) {
  const Shape kernel =
      op.node.find("kernel_shape") ? as_shape(op.node.ints_or("kernel_shape")) : part(weights, 2, weights.size());
  require(kernel.size() + 2 == weights.size(), "its kernel does not fit its input");
  return kernel;
}

// The shapes of the image and of the weights, if either has a known rank.
std::optional<std::pair<Shape, Shape>> image_and_weights(const Op& op, size_t weights) {
  const Shape* ranked = image(op) ? op.shape() : op.shape(weights);
  if (!ranked || ranked->size() < 3) return std::nullopt;
  return std::pair(op.shape_of_rank(0, ranked->size()), op.shape_of_rank(weights, ranked->size()));
}

void infer_convolution(Op& op, size_t weights, ElemType result) {
  op.set(0, result);
  const auto shapes = image_and_weights(op, weights);
  if (!shapes) return;
  const auto& [x, w] = *shapes;
  const Shape kernel = kernel_of(op, w);
  const Window window(op.node, kernel.size());
  Shape shape{x[0], w[0]};
  for (size_t axis = 0; axis < kernel.size(); ++axis)
    shape.push_back(window.positions(axis, x[axis + 2], kernel[axis], false, false));
  op.set(0, result, std::move(shape));
}

void infer_conv(Op& op) {
  infer_convolution(op, 1, op.elem());
  const auto shapes = op.node.op_type == "Conv" ? image_and_weights(op, 1) : std::nullopt;
  if (!shapes) return;
  op.demand_equal(shapes->first[1], shapes->second[1] * op.node.int_or("group", 1));
  for (const Dim size : std::span(*op.outputs[0].type.shape).subspan(2)) op.demand_at_least(size, 1);
}

void infer_conv_transpose(Op& op) {
  op.keep_elem();
  const auto shapes = image_and_weights(op, 1);
  if (!shapes) return;
  const auto& [x, w] = *shapes;
  const Shape kernel = kernel_of(op, w);
  const Window window(op.node, kernel.size());
  const Ints extra = op.node.ints_or("output_padding", Ints(kernel.size(), 0)),
             stated = op.node.ints_or("output_shape");
  decline_unless(extra.size() == kernel.size() && (stated.empty() || stated.size() == kernel.size()),
                 "an attribute has the wrong length");
  Shape shape{x[0], w[1] * op.node.int_or("group", 1)};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim stride = window.strides[axis], reach = window.reach(axis, kernel[axis]);
    if (!stated.empty()) {
      shape.push_back(stated[axis]);
    } else if (window.is_same()) {
      shape.push_back(extra[axis] == 0 && prove_at_most(stride, reach) ? x[axis + 2] * stride : Dim());
    } else {
      shape.push_back((x[axis + 2] - 1) * stride + extra[axis] + reach - window.padding_of(axis));
    }
  }
  op.set(0, op.elem(), std::move(shape));
}

void infer_pool(Op& op) {
  const Shape kernel = as_shape(op.node.ints_or("kernel_shape")), x = op.shape_of_rank(0, kernel.size() + 2);
  const Window window(op.node, kernel.size());
  const bool ceil_mode = op.node.int_or("ceil_mode", 0) != 0;
  Shape shape = part(x, 0, 2);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape.push_back(window.positions(axis, x[axis + 2], kernel[axis], ceil_mode, true));
    // From opset 22 on, all agree that a last window which starts in the padding is left out.
    const Dim room = window.room(axis, x[axis + 2], kernel[axis]);
    const bool drops_last = ceil_mode && op.opset >= 22 && window.padding == "NOTSET" && prove_at_most(0, room) &&
                            prove_at_most(x[axis + 2], window.last_start(axis, room));
    if (drops_last && room.is_constant()) shape.back() = ceil_div(room, window.strides[axis]);
  }
  op.set(0, op.elem(), shape);
  op.set(1, ElemType::kInt64, shape);
}

void infer_global_pool(Op& op) {
  op.keep_elem();
  if (const Shape* x = image(op)) op.set(0, op.elem(), joined(part(*x, 0, 2), Shape(x->size() - 2, 1)));
}

void infer_max_unpool(Op& op) {
  const Shape kernel = as_shape(op.node.ints_or("kernel_shape"));
  Shape shape = op.shape_of_rank(0, kernel.size() + 2);
  const Window window(op.node, kernel.size());
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + kernel[axis] - window.padding_of(axis);
  }
  op.set(0, op.elem(), op.has(2) ? op.elements(2) : shape);
}

void infer_roi_pool(Op& op, Ints pooled) {
  decline_unless(pooled.size() == 2, "its pooled shape is not two sizes");
  op.set(0, op.elem(), Shape{op.shape_of_rank(1, 2)[0], op.shape_of_rank(0, 4)[1], pooled[0], pooled[1]});
}

void infer_grid_sample(Op& op) {
  op.keep_elem();
  const auto shapes = image_and_weights(op, 1);
  if (!shapes) return;
  const auto& [x, grid] = *shapes;
  op.set(0, op.elem(), joined({agree(x[0], grid[0]), x[1]}, part(grid, 1, grid.size() - 1)));
}

void infer_affine_grid(Op& op) {
  op.keep_elem();
  const auto size = op.elements(1);
  if (!size || (size->size() != 4 && size->size() != 5)) return;
  op.set(0, op.elem(), joined(joined({(*size)[0]}, part(*size, 2, size->size())), {int64_t(size->size()) - 2}));
}

void infer_col2im(Op& op) {
  op.keep_elem();
  const auto sizes = op.elements(1), block = op.elements(2);
  const Shape x = op.shape_of_rank(0, 3);
  if (sizes) op.set(0, op.elem(), joined({x[0], block ? exact_div(x[1], product(*block)) : Dim()}, *sizes));
}

}  // namespace

void add_convolution_ops(OpRules& rules) {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  rules.push_back({"Conv", 1, kConv, infer_conv, evaluate_conv});
  rules.push_back(
      {"ConvInteger", 10, kConv, [](Op& op) { infer_convolution(op, 1, ElemType::kInt32); }, {}, kReference});
  rules.push_back({"QLinearConv", 10, kConv, [](Op& op) { infer_convolution(op, 3, op.elem(7)); }});
  rules.push_back({"DeformConv", 19, "dilations group kernel_shape offset_group pads strides", infer_conv});
  rules.push_back({"ConvTranspose", 1, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
                   infer_conv_transpose, evaluate_conv_transpose});
  rules.push_back({"AveragePool", 7, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
                   infer_pool, evaluate_pool});
  rules.push_back({"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", infer_pool,
                   evaluate_pool});
  rules.push_back({"LpPool", 2, "auto_pad ceil_mode dilations kernel_shape p pads strides", infer_pool, evaluate_pool});
  rules.push_back({"GlobalAveragePool", 1, "", infer_global_pool, evaluate_global_pool});
  rules.push_back({"GlobalMaxPool", 1, "", infer_global_pool, evaluate_global_pool});
  rules.push_back({"GlobalLpPool", 2, "p", infer_global_pool, evaluate_global_pool});
  rules.push_back({"MaxUnpool", 9, "kernel_shape pads strides", infer_max_unpool, evaluate_max_unpool});
  rules.push_back({"MaxRoiPool", 1, "*", [](Op& op) { infer_roi_pool(op, op.node.ints_or("pooled_shape")); }});
  rules.push_back({"RoiAlign", 10, "*", [](Op& op) {
                     infer_roi_pool(op, {op.node.int_or("output_height", 1), op.node.int_or("output_width", 1)});
                   }});
  rules.push_back({"GridSample", 16, "align_corners mode padding_mode", infer_grid_sample, {}, kReference});
  rules.push_back({"AffineGrid", 20, "align_corners", infer_affine_grid, {}, kReference});
  rules.push_back({"Col2Im", 18, "dilations pads strides", infer_col2im, {}, kReference});
  rules.push_back({"ImageDecoder", 20, "*", [](Op& op) {
                     op.set(0, ElemType::kUint8,
                            Shape{{}, {}, op.node.string_or("pixel_format", "RGB") == "Grayscale" ? 1 : 3});
                   }});
}

}  // namespace ofn
