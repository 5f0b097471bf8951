#include "loaders/shared_names.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "target/kernels.h"

namespace ofn {
namespace {

class Separator {
 public:
  Separator(Editor& editor, const Analysis& analysis) : editor_(editor), analysis_(analysis) {}

  // The first axis with a name owns it. Answers whether another has it too.
  bool survey(const Graph& main) {
    for (const auto* side : {&main.inputs, &main.outputs}) {
      for (const Declaration* entry : *side) survey(*entry, side == &main.inputs);
    }
    return !misnamed_.empty();
  }

  void separate(const Graph& main) {
    std::vector<const Value*> renamed = follow_names(main);
    // Where a misleading name cannot be stopped, its owner's side makes way.
    if (has_escaped_) {
      for (const Owner& owner : challenged_) mark(*owner.value, owner.dim);
      renamed = follow_names(main);
    }
    const std::unordered_set<const Value*> is_renamed(renamed.begin(), renamed.end());
    for_each_declaration(main, [&](const Declaration& entry) {
      if (!is_renamed.contains(entry.value))
        with_nested_dims(entry.type, [&](DeclaredDim& dim) { taken_.insert(dim.name); });
    });
    for (const Value* value : renamed) rename(*value);
  }

 private:
  struct Owner {
    const Value* value;
    Dim dim;
  };

  // Answers with the values at which the names can be stopped.
  std::vector<const Value*> follow_names(const Graph& main) {
    std::vector<const Value*> renamed;
    for_each_node(main, [&](const Node& node) {
      if (std::ranges::none_of(node.inputs, [&](const Value* input) { return passes_names_on(input); })) return;
      // The values inside a function are ONNX Runtime's own, and we cannot declare them.
      has_escaped_ |= node.callee || is_run_as_a_function(node, default_opset(editor_.model().opsets));
      for (const Value* output : node.outputs) {
        if (!output || static_count(analysis_.facts(*output).type)) continue;
        if (can_be_renamed(*output, main)) {
          renamed.push_back(output);
        } else {
          misnamed_.insert(output);  // it hands the names on
          has_escaped_ |= !output->is_output;
        }
      }
    });
    return renamed;
  }

  void mark(const Value& value, Dim dim) {
    misnamed_.insert(&value);
    if (value.is_input) second_symbols_.insert(dim.expr());
  }

  void survey(const Declaration& entry, bool is_input) {
    const auto& shape = analysis_.facts(*entry.value).type.shape;
    const auto& declared = entry.type.shape;
    for (size_t axis = 0; declared && axis < declared->size(); ++axis) {
      if (!(*declared)[axis].has_real_name()) continue;
      const Dim dim = shape && shape->size() == declared->size() ? (*shape)[axis] : Dim();
      const auto [owner, is_first] = owners_.emplace((*declared)[axis].name, Owner{entry.value, dim});
      if (is_first || owner->second.dim == dim || (!is_input && entry.value->uses == 1)) continue;
      mark(*entry.value, dim);
      challenged_.push_back(owner->second);
    }
  }

  // Names pass through a tensor's shape, and through the sizes that a Shape has read.
  bool passes_names_on(const Value* input) const {
    if (!input) return false;
    const auto& elements = analysis_.facts(*input).elements;
    return misnamed_.contains(input) || (elements && std::ranges::any_of(*elements, [&](Dim size) {
                                           return size.expr() && second_symbols_.contains(size.expr());
                                         }));
  }

  bool can_be_renamed(const Value& value, const Graph& main) const {
    const Type& type = analysis_.facts(value).type;
    return type.shape && is_known(type.elem) && !(value.is_output && value.graph == &main);
  }

  void rename(const Value& value) {
    const Type& type = analysis_.facts(value).type;
    DeclaredType declared = declare(type);
    for (size_t axis = 0; axis < type.shape->size(); ++axis) {
      DeclaredDim& dim = (*declared.shape)[axis];
      if (!dim.value && dim.name.empty()) dim.name = name_for((*type.shape)[axis]);
    }
    if (value.declaration)
      return editor_.retype(*value.declaration, merged(value.declaration->type, std::move(declared)));
    editor_.annotate(value, std::move(declared), false);
  }

  std::string_view name_for(Dim dim) {
    std::string_view& name = names_[dim.expr()];
    while (name.empty() || taken_.contains(name)) name = editor_.keep(text("unk__", next_number_++));
    return name;
  }

  Editor& editor_;
  const Analysis& analysis_;
  std::unordered_map<std::string_view, Owner> owners_;
  std::vector<Owner> challenged_;
  bool has_escaped_ = false;
  std::unordered_set<const Value*> misnamed_;
  std::unordered_set<const Expr*> second_symbols_;
  std::set<std::string_view> taken_;
  std::unordered_map<const Expr*, std::string_view> names_;
  int64_t next_number_ = 0;
};

}  // namespace

void separate_shared_names(Editor& editor, const Analysis& analysis) {
  Separator separator(editor, analysis);
  if (separator.survey(*editor.model().graph)) separator.separate(*editor.model().graph);
}

}  // namespace ofn
