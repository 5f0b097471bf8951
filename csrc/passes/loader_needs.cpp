#include "passes/loader_needs.h"

#include "passes/annotate.h"

namespace ofn {

void unname_placeholder_dims(Model& model) {
  const auto for_placeholders = [](const std::vector<Declaration*>& declarations, auto visit) {
    for (Declaration* declaration : declarations) {
      for (size_t axis = 0; declaration->type.shape && axis < declaration->type.shape->size(); ++axis) {
        DeclaredDim& dim = (*declaration->type.shape)[axis];
        if (!dim.name.empty() && !dim.has_real_name()) visit(*declaration, dim);
      }
    }
  };
  int64_t among_inputs = 0;
  for_placeholders(model.graph->inputs, [&](Declaration&, DeclaredDim&) { ++among_inputs; });
  if (among_inputs < 2) return;
  for_each_graph(*model.graph, [&](Graph& graph) {
    for (const auto* declarations : {&graph.inputs, &graph.outputs, &graph.annotations}) {
      for_placeholders(*declarations, [](Declaration& declaration, DeclaredDim& dim) {
        dim.name = {};
        declaration.retyped = true;
      });
    }
  });
}

void name_sliced_dims(Model& model) {
  if (default_opset(model.opsets) != 10) return;
  for_each_node(*model.graph, [&](const Node& node) {
    Value* sliced = node.is("Slice") ? node.output() : nullptr;
    if (!sliced || sliced->frozen || !node.input(0) || !sliced->facts.type.shape || !is_known(sliced->facts.type.elem))
      return;
    const Shape &before = *node.input(0)->facts.type.shape, &after = *sliced->facts.type.shape;
    for (size_t axis = 0; axis < after.size(); ++axis) {
      if (before[axis].is_constant() || before[axis] == after[axis]) continue;
      if (!sliced->declaration)
        sliced->graph->annotations.push_back(sliced->declaration =
                                                 &declare_anew(model, *sliced, declare(sliced->facts.type)));
      auto& declared = sliced->declaration->type.shape;
      if (!declared || declared->size() != after.size()) return;
      DeclaredDim& dim = (*declared)[axis];
      const Dim size = after[axis];
      if (size.is_constant() ? dim.is_fixed() : dim.has_real_name() && !size.expr()->pool->has_name(dim.name)) continue;
      dim = size.is_constant()
                ? DeclaredDim{size.value(), {}, dim.denotation}
                : DeclaredDim{std::nullopt, model.keep(text(sliced->name, "_size_", axis)), dim.denotation};
      sliced->declaration->retyped = true;
    }
  });
}

void count_axes_from_front(Model& model) {
  if (default_opset(model.opsets) >= 11) return;
  for_each_node(*model.graph, [](Node& node) {
    const Value* longer = node.is("Squeeze") ? node.input(0) : node.is("Unsqueeze") ? node.output() : nullptr;
    const Attribute* given = longer && longer->facts.type.shape ? node.find("axes") : nullptr;
    if (!given || node.leftover.cause == Leftover::Cause::kWouldFail) return;
    Ints axes = given->ints;
    for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(*longer->facts.type.shape) : 0;
    const bool in_range = std::ranges::all_of(axes, [](int64_t axis) { return axis >= 0; });
    if (in_range && axes != given->ints) node.set(Attribute::of_ints("axes", std::move(axes)));
  });
}

void declare_initializers_as_inputs(Model& model) {
  for (Value* value : model.graph->initializers) {
    if (model.ir_version >= 4 || std::exchange(value->is_input, true)) continue;
    model.graph->inputs.push_back(&declare_anew(model, *value, declare(Facts::of(value->initializer).type)));
  }
}

}  // namespace ofn
