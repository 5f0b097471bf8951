// GridSample as Gathers of whole pixels. Along each axis a sample reads a few neighbours, its taps, each with a weight.
#include "ops/layout.h"
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr size_t kMostImageAxes = 3;

// For all axes at once, which lie along the last axis of the grid.
struct Tap {
  Formula position;
  const Value* weight;  // null for 1
};

std::vector<Tap> taps_around(Formula position, std::string_view mode) {
  if (mode == "nearest") return {{position.apply("Round"), nullptr}};
  const Formula before = position.apply("Floor"), past = position - before, ahead = past.number(1) - past;
  if (mode.ends_with("linear")) return {{before, ahead}, {before + 1, past}};
  decline_unless(mode.ends_with("cubic"), "its mode is unknown");
  constexpr double kA = -0.75;  // of Keys's cubic, as the specification has it
  const auto near = [](Formula gap) { return (gap * (kA + 2) - (kA + 3)) * gap * gap + 1; };
  const auto far = [](Formula gap) { return ((gap * kA - 5 * kA) * gap + 8 * kA) * gap - 4 * kA; };
  return {{before - 1, far(past + 1)}, {before, near(past)}, {before + 1, near(ahead)}, {before + 2, far(ahead + 1)}};
}

// The mirrors stand on the middles of the outer pixels if the corners are aligned, and else on their edges.
Formula reflected(Formula position, Formula sizes, bool aligns_corners) {
  const double front = aligns_corners ? 0 : -0.5;
  const Formula width = (aligns_corners ? sizes - 1 : sizes).at_least(sizes.number(1)), period = width * 2;
  const Formula distance = (position - front).apply("Abs");
  const Formula within_period = distance - (distance / period).apply("Floor") * period;
  return width - (within_period - width).apply("Abs") + front;
}

class Sampler {
 public:
  Sampler(Rewriter& rewriter, const Node& node)
      : image_(rewriter, node.input(0)),
        grid_(Formula(rewriter, node.input(1)).widened()),
        axes_(grid_.rank() - 2),
        padding_(node.string_or("padding_mode", "zeros")),
        aligns_corners_(node.int_or("align_corners", 0) != 0),
        mode_(node.string_or("mode", "linear")) {
    decline_unless(axes_ >= 1 && axes_ <= kMostImageAxes && image_.rank() == grid_.rank(),
                   "its image has too many axes");
    decline_unless(lists("zeros border reflection", padding_), "its padding is unknown");
  }

  Formula result() const {
    // The grid names the last axis of the image first.
    Shape reversed = part(image_.shape(), 2, axes_ + 2);
    std::ranges::reverse(reversed);
    const Formula sizes = image_.with(emit_sizes(image_.rewriter(), reversed, {image_})).as(grid_.type());
    const Formula position = aligns_corners_ ? (grid_ + 1) / 2 * (sizes - 1) : ((grid_ + 1) * sizes - 1) / 2;
    std::vector<Tap> taps = taps_around(position, mode_);
    for (Tap& tap : taps) tap.position = inside_image(tap.position, sizes);

    const Formula framed = with_frame().transposed(to_channels_last(axes_ + 2));
    const Formula pixels = framed.in_shape({product(part(framed.shape(), 0, axes_ + 1)), framed.dim(-1)});
    const Value* first_row = nullptr;
    if (!image_.dim(0).is(1)) first_row = image_.positions(0).followed_by_ones(axes_);
    return sampled(pixels, framed, taps, 0, first_row).transposed(to_channels_first(axes_ + 2));
  }

 private:
  bool has_frame() const { return padding_ == "zeros"; }

  // What lies outside reads a frame of zeros. A weight of 0 would not do, if the pixel is infinite.
  Formula with_frame() const {
    if (!has_frame()) return image_;
    Ints pads(2 * (axes_ + 2), 1);
    pads[0] = pads[1] = pads[axes_ + 2] = pads[axes_ + 3] = 0;
    return image_.combine("Pad", image_.rewriter().emit_constant(pads));
  }

  Formula inside_image(Formula position, Formula sizes) const {
    if (padding_ == "reflection") position = reflected(position, sizes, aligns_corners_);
    const Formula last = has_frame() ? sizes + 1 : sizes - 1;
    return (has_frame() ? position + 1 : position).at_least(sizes.number(0)).at_most(last).as(ElemType::kInt64);
  }

  // The weighted sum over the taps of `axis` and of those after it. `row` is the place along the axes before.
  Formula sampled(Formula pixels, Formula framed, const std::vector<Tap>& taps, size_t axis, const Value* row) const {
    if (axis == axes_) return pixels.picked(0, row);
    const size_t last = axes_ + 1;
    const auto column = int64_t(axes_ - 1 - axis);
    if (row) row = pixels.with(row) * framed.size(int64_t(axis) + 1);
    const Value* sum = nullptr;
    for (const Tap& tap : taps) {
      const Formula place = tap.position.picked(int64_t(last), pixels.integer(column)).plus_if_given(row);
      const Formula read = sampled(pixels, framed, taps, axis + 1, place);
      if (!tap.weight) return read;
      decline_unless(is_float(read.type()), "runtimes round between integers in ways of their own");
      sum = (read * pixels.with(tap.weight).sliced(last, column, column + 1).as(read.type())).plus_if_given(sum);
    }
    return pixels.with(sum);
  }

  const Formula image_, grid_;
  const size_t axes_;
  const std::string_view padding_;
  const bool aligns_corners_;
  const std::string_view mode_;
};

}  // namespace

const Value* gather_for_grid_sample(Rewriter& rewriter, const Node& node) { return Sampler(rewriter, node).result(); }

}  // namespace ofn
