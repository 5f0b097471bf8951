#include "loaders/declarations.h"

#include "analysis/control_flow.h"

namespace ofn {

void unname_misleading_dims(Editor& editor) {
  const Graph& main = *editor.model().graph;
  const auto is_placeholder = [](const DeclaredDim& dim) { return !dim.name.empty() && !dim.has_real_name(); };
  int64_t placeholders = 0;
  for (const Declaration* input : main.inputs) {
    if (input->type.shape) placeholders += std::ranges::count_if(*input->type.shape, is_placeholder);
  }
  const InputNames among_inputs = names_among_inputs(editor.model());
  for_each_declaration(main, [&](const Declaration& declaration) {
    const Value* value = declaration.value;
    const bool is_interface = value && value->graph == &main && (value->is_input || value->is_output);
    editor.retype(declaration, with_nested_dims(declaration.type, [&](DeclaredDim& dim) {
                    const bool is_invented = dim.name.starts_with("unk__") && !among_inputs.contains(dim.name);
                    if ((is_invented && !is_interface) || (placeholders > 1 && is_placeholder(dim))) dim.name = {};
                  }));
  });
}

bool is_misnamed(const DeclaredDim& declared, Dim dim, const InputNames& names) {
  return dim.expr() && names.contains(declared.name) && declare(dim).name != declared.name && follows_from_inputs(dim);
}

InputNames names_among_inputs(const Model& model) {
  InputNames names;
  for (const Declaration* input : model.graph->inputs) {
    with_dims(input->type, [&](DeclaredDim& dim) {
      if (dim.has_real_name()) names.insert(dim.name);
    });
  }
  return names;
}

void name_sliced_dims(Editor& editor, const Analysis& analysis) {
  if (default_opset(editor.model().opsets) != 10) return;
  const InputNames names = names_among_inputs(editor.model());
  for_each_node(*editor.model().graph, [&](const Node& node) {
    const Value* sliced = node.is("Slice") && node.input(0) ? node.output() : nullptr;
    if (!sliced) return;
    const Type& type = analysis.facts(*sliced).type;
    if (!type.shape || !is_known(type.elem)) return;
    const Shape &before = *analysis.facts(*node.input(0)).type.shape, &after = *type.shape;
    for (size_t axis = 0; axis < after.size(); ++axis) {
      if (before[axis].is_constant() || before[axis] == after[axis]) continue;
      if (!sliced->declaration) editor.annotate(*sliced, declare(type), false);
      const DeclaredType& old = sliced->declaration->type;
      DeclaredType declared = old.shape && old.shape->size() == after.size() ? old : declare(type);
      DeclaredDim& dim = (*declared.shape)[axis];
      const Dim size = after[axis];
      if (size.is_constant()) {
        dim = {size.value(), {}, dim.denotation};
      } else if (!dim.has_real_name() || names.contains(dim.name)) {
        dim = {std::nullopt, editor.keep(text(sliced->name, "_size_", axis)), dim.denotation};
      }
      editor.retype(*sliced->declaration, std::move(declared));
    }
  });
}

void declare_sizes_of_resize(Editor& editor, const Analysis& analysis) {
  for_each_node(*editor.model().graph, [&](const Node& node) {
    const Value* sizes = node.is("Resize") && analysis.was_walked(*node.graph) ? node.input(3) : nullptr;
    if (!sizes || !sizes->producer || sizes->is_output) return;
    const Type& type = analysis.facts(*sizes).type;
    if (!static_count(type) || !is_known(type.elem) || sizes->producer->is("Constant")) return;
    if (sizes->declaration) {
      editor.retype(*sizes->declaration, merged(sizes->declaration->type, declare(type)));
    } else {
      editor.annotate(*sizes, declare(type), false);
    }
  });
}

void count_axes_from_front(Editor& editor, const Analysis& analysis) {
  if (default_opset(editor.model().opsets) >= 11) return;
  for_each_node(*editor.model().graph, [&](const Node& node) {
    const Value* longer = node.is("Squeeze") ? node.input(0) : node.is("Unsqueeze") ? node.output() : nullptr;
    const Attribute* given = longer && analysis.facts(*longer).type.shape ? node.find("axes") : nullptr;
    if (!given || analysis.obstacle(node).forbids_edits()) return;
    Ints axes = given->ints;
    for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(*analysis.facts(*longer).type.shape) : 0;
    const bool in_range = std::ranges::all_of(axes, [](int64_t axis) { return axis >= 0; });
    if (in_range && axes != given->ints) editor.set_attribute(node, Attribute::of_ints("axes", std::move(axes)));
  });
}

BodyNeeds::BodyNeeds(const Analysis& analysis) {
  for_each_node(*analysis.model.graph, [&](const Node& node) {
    if (!node.has_subgraphs || !node.rule) return;
    node.for_each_subgraph([&](const Graph& body) {
      const auto is_scalar = [&](const Declaration* result) {
        return analysis.facts(*result->value).type.shape == Shape{};
      };
      const bool has_scan_outputs = node.is("Loop") && first_scan_output(node) < node.outputs.size();
      if (node.is("Scan") || has_scan_outputs || (node.is("If") && std::ranges::any_of(body.outputs, is_scalar)))
        node.for_each_subgraph([&](const Graph& one) { with_shaped_results.insert(&one); });
      for (const Declaration* output : body.outputs)
        any_declaration |= node.is("Scan") && !output->type.shape && !analysis.facts(*output->value).type.shape;
    });
  });
}

}  // namespace ofn
