// A rotary embedding turns pairs of elements: of the two halves of a head, or of neighbours.
#include "passes/lower/attention.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

// `x` has four axes, and the tables broadcast to half of what is turned.
Formula turned_in_pairs(Formula x, Formula cosines, Formula sines, Dim width, bool is_interleaved) {
  Rewriter& rewriter = x.rewriter();
  const Dim half = floor_div(width, 2);
  const Formula first = is_interleaved ? x.sliced(3, 0, width, 2) : x.sliced(3, 0, half);
  const Formula second = is_interleaved ? x.sliced(3, 1, width, 2) : x.sliced(3, half, width);
  std::vector<const Value*> parts{first * cosines - second * sines, first * sines + second * cosines};
  if (is_interleaved) {
    const Formula place = x.with(emit_sizes(rewriter, {width}, {x})).squeezed({0}).count_up(), pair = place / 2;
    parts = {x.with(emit_concat(rewriter, parts, 3)).picked(3, pair + (place - pair * 2) * first.size(3))};
  }
  if (width != x.dim(3)) parts.push_back(x.sliced(3, width, INT64_MAX));
  return x.with(emit_concat(rewriter, std::move(parts), 3));
}

}  // namespace

Formula emit_rotary(Formula x, const Value* cosines, const Value* sines, Formula positions, bool is_interleaved) {
  Rewriter& rewriter = x.rewriter();
  const Dim width = x.with(cosines).dim(1) * 2;
  decline_unless(width.is_constant(), "the width of its tables is not known");
  if (!rewriter.may_use("RotaryEmbedding", x.type())) {
    const auto rows_of = [&](const Value* table) { return x.with(table).picked(0, positions).unsqueezed({1}); };
    const Formula cosine_rows = rows_of(cosines);
    return turned_in_pairs(x, cosine_rows, rows_of(sines), width, is_interleaved);
  }
  Attributes attributes;
  if (is_interleaved) attributes.push_back(Attribute::of_int("interleaved", 1));
  if (width != x.dim(3)) attributes.push_back(Attribute::of_int("rotary_embedding_dim", width.value()));
  if (positions.dim(0) != x.dim(0)) positions = positions.combine("Expand", emit_sizes(rewriter, {x.dim(0), 1}, {x}));
  return x.with(rewriter.emit("RotaryEmbedding", {x, cosines, sines, positions}, std::move(attributes)));
}

const Value* spell_out_rotary_embedding(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  const Shape shape = input.shape();
  const bool is_packed = shape.size() == 3;
  const int64_t heads = node.int_or("num_heads", 0), stated = node.int_or("rotary_embedding_dim", 0);
  decline_unless(is_packed ? heads > 0 : shape.size() == 4, "it has no heads");
  const Formula x = is_packed ? input.in_shape({shape[0], shape[1], heads, floor_div(shape[2], heads)}) : input;
  const auto rows_of = [&](size_t index) {
    const Formula table = x.with(node.input(index));
    return (node.input(3) ? table.picked(0, node.input(3)) : table).unsqueezed({is_packed ? 2 : 1});
  };
  const Formula cosines = rows_of(1), sines = rows_of(2);
  const Formula y =
      turned_in_pairs(x, cosines, sines, stated > 0 ? stated : x.dim(3), node.int_or("interleaved", 0) != 0);
  return is_packed ? y.in_shape(shape, {input}) : y;
}

}  // namespace ofn
