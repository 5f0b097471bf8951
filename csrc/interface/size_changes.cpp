// Which fixed sizes the options change, and which of those are the batch.
#include "interface/interface.h"

namespace ofn {
namespace {

std::vector<const Declaration*> fed_tensors(const Model& model) {
  std::vector<const Declaration*> inputs = model.graph->inputs;
  std::erase_if(inputs, [](const Declaration* input) {
    return input->value->initializer || input->type.kind != TypeKind::kTensor || !input->type.shape ||
           input->type.shape->empty();
  });
  return inputs;
}

bool is_called_batch(const DeclaredDim& dim) {
  return dim.name.find("batch") != dim.name.npos || dim.name.find("Batch") != dim.name.npos;
}

// The first input sets the batch. Another follows if its first axis is the same, or if an axis has the batch's name.
BatchChange dynamic_batch(Editor& editor) {
  const auto inputs = fed_tensors(editor.model());
  if (inputs.empty()) throw Error("option", "no input has a known first axis that could be the batch");
  const DeclaredDim first = inputs[0]->type.shape->front();
  BatchChange change{first.value > 0 ? *first.value : 1, std::nullopt, {}};
  change.was_dynamic = !(first.value > 0);
  const auto has_its_name = [&](const DeclaredDim& dim) {
    return is_called_batch(dim) || (first.has_real_name() && dim.name == first.name);
  };
  for (const Declaration* input : inputs) {
    DeclaredType type = input->type;
    std::vector<DeclaredDim>& shape = *type.shape;
    if (std::ranges::count_if(shape, has_its_name) > 1)
      throw Error("option", text(input->value->name, ": two of its axes are named as the batch"));
    auto axis = std::ranges::find_if(shape, has_its_name);
    const bool both_are_open = change.was_dynamic && !(shape[0].value > 0) && !shape[0].has_real_name();
    if (axis == shape.end() && (shape[0].value == change.old_size || both_are_open)) axis = shape.begin();
    if (axis == shape.end() && change.was_dynamic && !std::ranges::all_of(shape, &DeclaredDim::is_fixed)) {
      throw Error("batch", text("the batch is declared dynamic already, and it is not clear which axis of '",
                                input->value->name, "' holds it"));
    }
    if (axis == shape.end()) continue;
    *axis = {change.old_size, {}, axis->denotation};
    change.inputs[std::string(input->value->name)] = size_t(axis - shape.begin());
    editor.retype(*input, std::move(type));
  }
  return change;
}

using Wish = std::pair<const Declaration*, const Ints*>;

bool is_changed(const Wish& wish, size_t axis) {
  const auto& size = (*wish.first->type.shape)[axis].value;
  return size > 0 && (*wish.second)[axis] > 0 && size != (*wish.second)[axis];
}

// A first axis that changes is the batch. In an input whose first axis stays, so is one that changes alike.
std::optional<BatchChange> fixed_batch(const std::vector<Wish>& wishes) {
  const auto first =
      std::ranges::find_if(wishes, [](const Wish& wish) { return !wish.second->empty() && is_changed(wish, 0); });
  if (first == wishes.end()) return std::nullopt;
  BatchChange change{*first->first->type.shape->front().value, first->second->front(), {}};
  for (const Wish& wish : wishes) {
    const auto& [input, sizes] = wish;
    for (size_t axis = 0; axis < sizes->size(); ++axis) {
      if (!is_changed(wish, axis)) continue;
      if ((*input->type.shape)[axis].value == change.old_size && (*sizes)[axis] == change.new_size) {
        change.inputs.emplace(input->value->name, axis);
      } else if (axis == 0) {
        throw Error("option", text("'", first->first->value->name, "' and '", input->value->name,
                                   "' would get different batches"));
      }
    }
  }
  return change;
}

}  // namespace

SizeChanges plan_size_changes(Editor& editor, const InterfaceOptions& options) {
  const Model& model = editor.model();
  std::vector<Wish> wishes;
  for (const auto& [name, sizes] : options.input_shapes) {
    const auto is_it = [&](const Declaration* input) {
      const auto renamed = options.rename.find(std::string(input->value->name));
      return name.empty() || input->value->name == name || (renamed != options.rename.end() && renamed->second == name);
    };
    // A cut or a pinned value may have removed it.
    if (std::ranges::any_of(fed_tensors(model), is_it)) wishes.emplace_back(&find_input(model, options, name), &sizes);
  }
  SizeChanges changes{options.dynamic_batch ? dynamic_batch(editor) : fixed_batch(wishes), {}};
  for (const Wish& wish : wishes) {
    const auto& [input, sizes] = wish;
    const std::string name(input->value->name);
    DeclaredType type = input->type;
    for (size_t axis = 0; axis < sizes->size(); ++axis) {
      const bool is_batch =
          changes.batch && changes.batch->inputs.contains(name) && changes.batch->inputs.at(name) == axis;
      if (!is_batch && is_changed(wish, axis)) (*type.shape)[axis].value = (*sizes)[axis];
    }
    if (type != input->type) changes.resized.emplace_back(input, std::move(type));
  }
  return changes;
}

}  // namespace ofn
