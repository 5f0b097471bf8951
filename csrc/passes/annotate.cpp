#include "passes/annotate.h"

#include <unordered_set>

namespace ofn {
namespace {

// How much of an old declaration stays where the walk knows nothing.
enum class Keep {
  kNothing,   // it is probably stale
  kUnproved,  // an unknown operator comes before it, so it may be the only source
  kInterface  // a graph output: users rely on its names and on its having a shape
};

bool follows_from_inputs(Dim dim) {
  std::vector<const Expr*> symbols;
  collect_symbols(dim, symbols);
  return dim.expr() && std::ranges::all_of(symbols, [](const Expr* symbol) {
           return symbol->source.kind <= SymbolSource::Kind::kInputDim;
         });
}

// ONNX Runtime shares buffers between values whose dimensions have one name, so a false name can break a run.
bool is_misnamed(const DeclaredDim& old, Dim dim) {
  const Expr* expr = dim.expr();
  const bool is_arithmetic = expr && (expr->kind == Expr::Kind::kPolynomial || expr->kind == Expr::Kind::kFloorDiv);
  return is_arithmetic && expr->pool->has_name(old.name) && follows_from_inputs(dim);
}

DeclaredDim refined(const DeclaredDim& old, Dim dim, Keep keep) {
  if (dim.is_constant()) return {dim.value(), {}, old.denotation};
  const Expr* expr = dim.expr();
  if (expr && expr->kind == Expr::Kind::kSymbol && expr->source.kind == SymbolSource::Kind::kNamedDim) {
    return {std::nullopt, expr->source.label, old.denotation};
  }
  const bool stays = follows_from_inputs(dim) ? keep == Keep::kInterface && !old.is_fixed() && !is_misnamed(old, dim)
                                              : keep != Keep::kNothing;
  return stays ? old : DeclaredDim{std::nullopt, {}, old.denotation};
}

DeclaredType refined(const DeclaredType& old, const Type& type, Keep keep) {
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

bool contradicts(const DeclaredType& declared, const Type& type) {
  if (type.element && !declared.element.empty()) return contradicts(declared.element[0], *type.element);
  if (!declared.shape || !type.shape) return false;
  return !std::ranges::equal(*declared.shape, *type.shape, [](const DeclaredDim& old, Dim dim) {
    return old.is_fixed() ? !dim.is_constant() || dim.is(*old.value) : !is_misnamed(old, dim);
  });
}

// `least` is what stays of it in any case.
void update(Declaration& declaration, Keep least, bool refine) {
  const Value* value = declaration.value;
  if (!value || value->frozen || (!refine && !contradicts(declaration.type, value->facts.type))) return;
  // A sparse initializer is dense to us, and to its readers, but not to the checker.
  if (value->initializer && value->initializer->is_sparse()) return;
  const Keep keep = std::max(least, value->facts.past_unknown_op ? Keep::kUnproved : Keep::kNothing);
  DeclaredType type = refined(declaration.type, value->facts.type, keep);
  if (type == declaration.type) return;
  declaration.type = std::move(type);
  declaration.retyped = true;
}

}  // namespace

DeclaredType declare(const Type& type) { return refined({}, type, Keep::kNothing); }

Declaration& declare_anew(Model& model, Value& value, DeclaredType type) {
  return model.new_declaration() = {&value, std::move(type), {}, true};
}

void update_declarations(Model& model, bool refine) {
  // ONNX Runtime cannot run a Scan whose results have no shape, and after an edit it may fail to infer one.
  // Where we cannot either, it may need any declaration that it had.
  std::unordered_set<const Graph*> scan_bodies;
  Keep least = Keep::kNothing;
  for_each_node(*model.graph, [&](const Node& node) {
    if (!node.is("Scan")) return;
    node.for_each_subgraph([&](const Graph& body) {
      scan_bodies.insert(&body);
      for (const Declaration* output : body.outputs) {
        if (!output->type.shape && !output->value->facts.type.shape) least = Keep::kUnproved;
      }
    });
  });
  for_each_graph(*model.graph, [&](Graph& graph) {
    if (!graph.walked) return;
    const bool is_main = graph.role == Graph::Role::kMain;
    for (Declaration* input : graph.inputs) {
      if (!is_main) update(*input, least, refine);
    }
    const bool needs_shapes = scan_bodies.contains(&graph);
    for (Declaration* output : graph.outputs) {
      update(*output, is_main ? Keep::kInterface : needs_shapes ? Keep::kUnproved : least, refine || needs_shapes);
    }
    for (Declaration* annotation : graph.annotations) {
      // One that repeats an input or an output of the model must go on saying the same.
      const Value* value = annotation->value;
      update(*annotation, is_main && value && (value->is_input || value->is_output) ? Keep::kInterface : least, refine);
    }
  });
}

void add_annotations(Model& model, Annotate which) {
  for_each_graph(*model.graph, [&](Graph& graph) {
    std::erase_if(graph.annotations, [](const Declaration* annotation) {
      return annotation->value && annotation->source.empty() && annotation->value->declaration != annotation;
    });
    if (!graph.walked || which == Annotate::kNone) return;
    for (const Node* node : graph.nodes) {
      if (node->is("Constant") || (which == Annotate::kControlFlow && !node->has_subgraphs)) continue;
      for (Value* output : node->outputs) {
        if (!output || output->declaration || output->frozen) continue;
        DeclaredType type = declare(output->facts.type);
        if (type.kind != TypeKind::kUnknown)
          graph.annotations.push_back(&declare_anew(model, *output, std::move(type)));
      }
    }
  });
}

}  // namespace ofn
