// Readers of a sequence of known length take its tensors directly, until the sequence has no reader left.
#include "passes/simplify.h"
#include "passes/views.h"

namespace ofn {

Value* split_for_sequence_at(Driver& driver, Node& node) {
  const Value& sequence = *node.input(0);
  const Node* source = producer_of(&sequence, "SplitToSequence");
  const auto position = driver.op(node).integer(1);
  if (!source || !sequence.facts.items || !position || !driver.is_current(sequence.graph)) return nullptr;
  // Runtimes have no Split for some of the types that a sequence may hold.
  if (!is_arithmetic(source->input(0)->facts.type.elem)) return nullptr;
  std::vector<Facts>& items = *sequence.facts.items;
  const auto axis = int64_t(checked_axis(source->int_or("axis", 0), shape_of(source->input(0))->size()));
  const bool squeezes = source->int_or("keepdims", 1) == 0;

  Ints sizes;
  for (const Facts& item : items) sizes.push_back(squeezes ? 1 : (*item.type.shape)[axis].value());
  std::vector<Value*> inputs{source->input(0)};
  std::vector<Attribute> attributes{Attribute::of_int("axis", axis)};
  driver.opset() < 13 ? attributes.push_back(Attribute::of_ints("split", sizes))
                      : inputs.push_back(driver.constant(sizes));
  const std::vector<Value*> parts = driver.emit("Split", std::move(inputs), std::move(attributes), items.size());
  // The other readers find their parts here.
  for (size_t index = 0; index < items.size(); ++index) {
    items[index].held_by = squeezes ? emit_view(driver, parts[index], {"Squeeze", {axis}}) : parts[index];
  }
  return items[checked_axis(*position, items.size())].held_by;
}

Value* concat_for_sequence(Driver& driver, Node& node) {
  const auto& items = node.input(0)->facts.items;
  if (!items || items->empty() || node.int_or("new_axis", 0) != 0 || !node.find("axis")) return nullptr;
  std::vector<Value*> inputs;
  for (const Facts& item : *items) inputs.push_back(item.held_by);
  if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
  return driver.emit("Concat", std::move(inputs), {*node.find("axis")});
}

}  // namespace ofn
