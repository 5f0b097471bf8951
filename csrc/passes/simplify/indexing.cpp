// Indexing that moves nothing becomes a view, or a Slice from the front. Each rewrite removes a Gather or its kin.
#include "passes/index_grid.h"
#include "passes/simplify/simplify.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

bool starts_at_zero(const Block& block) { return block.starts == Shape(block.starts.size(), 0); }

// The indices are in range wherever the original runs. Where there are none, the Reshape sets the sizes right.
const Value* emit_corner(Rewriter& rewriter, const Node& node, const Value* data, const Shape& extents) {
  const Shape whole = *rewriter.shape(data);
  std::vector<AxisSlice> slices;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] != whole[axis]) slices.push_back({axis, 0, extents[axis], 1});
  }
  return emit_reshape(rewriter, emit_slice(rewriter, data, slices), *rewriter.shape(node.output()), {data});
}

// PyTorch spells matrix[rows, columns] as one Gather from the flattened matrix.
const Value* corner_of_a_flattened_matrix(Rewriter& rewriter, const Node& node, const Grid& grid) {
  const Node* view = rewriter.peek(node.input(0));
  const Shape* matrix = view && view->rule->has(kView) ? rewriter.shape(view->input(0)) : nullptr;
  if (!matrix || matrix->size() != 2 || (*rewriter.shape(node.input(0)))[0] != product(*matrix)) return nullptr;
  const Shape& flat = *rewriter.shape(node.input(0));
  if (part(flat, 1, flat.size()) != Shape(flat.size() - 1, 1)) return nullptr;
  Shape extents, strides;
  for (size_t axis = 0; axis < grid.shape.size(); ++axis) {
    if (grid.shape[axis].is(1)) continue;
    extents.push_back(grid.shape[axis]);
    strides.push_back(grid.strides[axis]);
  }
  const bool stays_in_its_row = strides == Shape{(*matrix)[1], 1} && prove_at_most(extents[1], (*matrix)[1]);
  return stays_in_its_row && grid.offset.is(0) ? emit_corner(rewriter, node, view->input(0), extents) : nullptr;
}

// Whether reading a constant's many indices could lead anywhere.
bool may_name_all(Rewriter& rewriter, const Value* indices, const Shape& sizes, int64_t numbers_for_each) {
  const TensorPtr& constant = rewriter.constant(indices);
  return !constant || (product(sizes) * numbers_for_each).is(constant->count());
}

std::optional<Block> corner_named_by(Rewriter& rewriter, const Node& node) {
  const Shape *data = rewriter.shape(node.input(0)), *indices = rewriter.shape(node.input(1));
  if (!data || !indices || indices->empty() || !indices->back().is_constant() || !rewriter.shape(node.output()))
    return std::nullopt;
  const int64_t axes = indices->back().value();
  if (axes > std::ssize(*data) || !may_name_all(rewriter, node.input(1), part(*data, 0, axes), axes))
    return std::nullopt;
  const auto block = block_of(rewriter, node.input(1));
  return block && starts_at_zero(*block) ? block : std::nullopt;
}

}  // namespace

const Value* gather_in_place(Rewriter& rewriter, const Node& node) {
  const Shape* data = rewriter.shape(node.input(0));
  if (!data || !rewriter.shape(node.output()) || rewriter.facts(node.output()).elements) return nullptr;
  const size_t axis = checked_axis(node.int_or("axis", 0), data->size());
  const Dim length = (*data)[axis];
  const auto grid =
      may_name_all(rewriter, node.input(1), {length}, 1) ? grid_of(rewriter, node.input(1)) : std::nullopt;
  if (!grid) return nullptr;
  if (grid->counts_from_zero() && product(grid->shape) == length) return emit_corner(rewriter, node, node.input(0), {});
  return axis == 0 ? corner_of_a_flattened_matrix(rewriter, node, *grid) : nullptr;
}

const Value* gather_nd_in_place(Rewriter& rewriter, const Node& node) {
  const auto corner = node.int_or("batch_dims", 0) == 0 ? corner_named_by(rewriter, node) : std::nullopt;
  return corner ? emit_corner(rewriter, node, node.input(0), corner->extents) : nullptr;
}

const Value* scatter_over_everything(Rewriter& rewriter, const Node& node) {
  const auto corner = node.string_or("reduction", "none") == "none" ? corner_named_by(rewriter, node) : std::nullopt;
  if (!corner || corner->extents != part(*rewriter.shape(node.input(0)), 0, corner->extents.size())) return nullptr;
  return emit_reshape(rewriter, node.input(2), *rewriter.shape(node.input(0)), {node.input(2)});
}

// This is how PyTorch once spelled arange. Only with the views after it does a Range save a node.
const Value* count_instead_of_non_zero(Rewriter& rewriter, const Node& node) {
  const Node* found = &node;
  while (found && found->op_type != "NonZero" && rewriter.shape(found->output()) &&
         (found == &node || found->is("Transpose")))
    found = rewriter.peek(found->input(0));
  if (!found || !found->is("NonZero") || !is_filled_with(rewriter, found->input(0), 1)) return nullptr;
  const Shape* ones = rewriter.shape(found->input(0));
  if (!ones || ones->size() != 1) return nullptr;
  const Shape found_shape = *rewriter.shape(found->output());
  const auto plan = plan_unit_axes({found_shape[1]}, *rewriter.shape(node.output()));
  if (!plan) return nullptr;
  const auto scalar = [&](int64_t number) {
    return rewriter.emit_constant(Tensor::of(ElemType::kInt64, {}, Ints{number}));
  };
  return emit_view(rewriter, rewriter.emit("Range", {scalar(0), emit_size(rewriter, (*ones)[0]), scalar(1)}), *plan);
}

}  // namespace ofn
