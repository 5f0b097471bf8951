#include "finish/annotate.h"

#include "loaders/declarations.h"

namespace ofn {
namespace {

// How much of an old declaration stays where the walk knows nothing.
enum class Keep {
  kNothing,   // it is probably stale
  kUnproved,  // an unknown operator comes before it, so it may be the only source
  kInterface  // a graph output: users rely on its names and on its having a shape
};

class Updater {
 public:
  Updater(Session& session, bool is_pinned)
      : session_(session), is_pinned_(is_pinned), names_(names_among_inputs(session.model)) {}

  // `least` is what stays of it in any case.
  void update(const Declaration& declaration, Keep least, bool refine) const;

 private:
  DeclaredDim refined(const DeclaredDim& old, Dim dim, Keep keep) const;
  DeclaredType refined(const DeclaredType& old, const Type& type, Keep keep) const;
  bool contradicts(const DeclaredType& declared, const Type& type) const;

  Session& session_;
  bool is_pinned_;
  InputNames names_;
};

DeclaredDim Updater::refined(const DeclaredDim& old, Dim dim, Keep keep) const {
  // Tools read the names on an output, but a number tells them more. An input's name shows which sizes go together.
  const bool is_tied_to_an_input = !is_pinned_ && names_.contains(old.name);
  if (keep == Keep::kInterface && old.has_real_name() && (is_tied_to_an_input || !dim.is_constant())) return old;
  if (const DeclaredDim known = declare(dim); known.value || !known.name.empty())
    return {known.value, known.name, old.denotation};
  const bool stays = follows_from_inputs(dim) ? keep == Keep::kInterface && !old.is_fixed() : keep != Keep::kNothing;
  // Exporters write 0 or -1 for a size that they do not know, and loaders take those at their word.
  return stays && old.value.value_or(1) > 0 ? old : DeclaredDim{std::nullopt, {}, old.denotation};
}

DeclaredType Updater::refined(const DeclaredType& old, const Type& type, Keep keep) const {
  if (type.kind == TypeKind::kUnknown || type.kind == TypeKind::kOther || old.kind == TypeKind::kOther) return old;
  if (type.kind == TypeKind::kTensor && !is_known(type.elem)) return old;
  const bool another_type =
      old.kind != TypeKind::kUnknown && (old.kind != type.kind || (is_known(old.elem) && old.elem != type.elem));
  if (another_type && keep == Keep::kInterface) return old;
  DeclaredType result = another_type ? DeclaredType{} : old;
  result.kind = type.kind;
  result.elem = type.elem;
  if (type.element) {
    result.element = {refined(result.element.empty() ? DeclaredType{} : result.element[0], *type.element, keep)};
    return result.element[0].kind == TypeKind::kUnknown ? old : result;
  }
  if (!type.shape) {
    if (keep == Keep::kNothing) result.shape.reset();
    return result;
  }
  if (!result.shape || result.shape->size() != type.shape->size()) result.shape.emplace(type.shape->size());
  for (size_t axis = 0; axis < type.shape->size(); ++axis)
    (*result.shape)[axis] = refined((*result.shape)[axis], (*type.shape)[axis], keep);
  return result;
}

bool Updater::contradicts(const DeclaredType& declared, const Type& type) const {
  if (type.element && !declared.element.empty()) return contradicts(declared.element[0], *type.element);
  if (!declared.shape || !type.shape) return false;
  return !std::ranges::equal(*declared.shape, *type.shape, [&](const DeclaredDim& old, Dim dim) {
    if (!old.is_fixed()) return !is_misnamed(old, dim, names_);
    return dim.is_constant() ? dim.is(*old.value) : !follows_from_inputs(dim);
  });
}

void Updater::update(const Declaration& declaration, Keep least, bool refine) const {
  const Value* value = declaration.value;
  if (!value) return;
  const Facts& facts = session_.analysis.facts(*value);
  if (!refine && !contradicts(declaration.type, facts.type)) return;
  // A sparse initializer is dense to us, and to its readers, but not to the checker.
  if (value->initializer && value->initializer->is_sparse()) return;
  const Keep keep = std::max(least, facts.doubts & kPastUnknownOperator ? Keep::kUnproved : Keep::kNothing);
  session_.editor.retype(declaration, refined(declaration.type, facts.type, keep));
}

}  // namespace

void declare_initializers_as_inputs(Editor& editor) {
  if (editor.model().ir_version >= 4) return;
  for (const Value* value : editor.model().graph->initializers) {
    if (!value->is_input) editor.list_initializer_as_input(*value, declare(Facts::of(value->initializer).type));
  }
}

void update_declarations(Session& session, bool is_pinned, Refine where) {
  const Updater updater(session, is_pinned);
  const BodyNeeds needs(session.analysis);
  const Keep least = needs.any_declaration ? Keep::kUnproved : Keep::kNothing;
  for_each_graph(*session.model.graph, [&](const Graph& graph) {
    if (!session.analysis.was_walked(graph)) return;
    const bool is_main = graph.role == Graph::Role::kMain;
    const bool refine = (is_pinned || session.selects(Pass::kInferTypes)) && (is_main || where == Refine::kAllGraphs);
    for (const Declaration* input : graph.inputs) {
      if (!is_main) updater.update(*input, least, refine);
    }
    const bool needs_shapes = needs.with_shaped_results.contains(&graph);
    for (const Declaration* output : graph.outputs) {
      const Keep keep = is_main ? Keep::kInterface : needs_shapes ? Keep::kUnproved : least;
      updater.update(*output, keep, refine || needs_shapes);
    }
    for (const Declaration* annotation : graph.annotations) {
      // One that repeats an input or an output of the model must go on saying the same.
      const Value* value = annotation->value;
      const bool repeats_interface = is_main && value && (value->is_input || value->is_output);
      updater.update(*annotation, repeats_interface ? Keep::kInterface : least, refine);
    }
  });
}

void add_annotations(Session& session, Annotate which) {
  for_each_graph(*session.model.graph, [&](const Graph& graph) {
    session.editor.erase_provisional_annotations(graph);
    if (!session.analysis.was_walked(graph) || which == Annotate::kNone) return;
    for (const Node* node : graph.nodes) {
      if (node->is("Constant") || (which == Annotate::kControlFlow && !node->has_subgraphs)) continue;
      for (const Value* output : node->outputs) {
        if (!output || output->declaration) continue;
        DeclaredType type = declare(session.analysis.facts(*output).type);
        if (type.kind != TypeKind::kUnknown) session.editor.annotate(*output, std::move(type), true);
      }
    }
  });
}

}  // namespace ofn
