// Readers of a sequence of known length take its tensors directly, until the sequence has no reader left.
#include "passes/simplify/simplify.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {

// All the readers go at once, since only then does the SplitToSequence.
const Value* split_for_sequence_at(Rewriter& rewriter, const Node& node) {
  const Value* sequence = node.input(0);
  const auto& items = rewriter.facts(sequence).items;
  const Node* source = items ? rewriter.absorb(sequence, "SplitToSequence", sequence->uses) : nullptr;
  if (!source) return nullptr;
  rewriter.runtime().charge(sequence->uses * int64_t{sizeof(Use)});
  std::vector<std::pair<const Node*, size_t>> readers;
  const bool all_are_known = sequence->all_uses([&](const Use& use) {
    if (!use.node || !use.node->is("SequenceAt") || use.node->graph != node.graph) return false;
    const TensorPtr position =
        use.node == &node ? rewriter.constant(node.input(1)) : rewriter.literal(use.node->input(1));
    if (!position || position->count() != 1 || !is_integer(position->type())) return false;
    readers.emplace_back(use.node, checked_axis(position->values<int64_t>()[0], items->size()));
    return true;
  });
  if (!all_are_known) return nullptr;

  const auto axis = int64_t(checked_axis(source->int_or("axis", 0), rewriter.shape(source->input(0))->size()));
  const bool squeezes = source->int_or("keepdims", 1) == 0;
  Shape lengths;
  for (const Facts& item : *items) lengths.push_back(squeezes ? 1 : (*item.type.shape)[axis]);
  const auto sizes = static_shape(lengths);
  const std::vector<const Value*> parts =
      sizes ? emit_split(rewriter, source->input(0), axis, *sizes)
            : rewriter.emit_node({"Split", source->inputs, {Attribute::of_int("axis", axis)}, items->size()});
  std::ranges::sort(readers, {}, [](const auto& reader) { return std::pair(reader.second, reader.first->id); });
  const Value* result = nullptr;
  for (const auto& [reader, index] : readers) {
    const Value* item = squeezes ? emit_view(rewriter, parts[index], {"Squeeze", {axis}}) : parts[index];
    if (reader == &node) {
      result = item;
    } else {
      rewriter.replace(reader->output(), item);
    }
  }
  return result;
}

const Value* concat_for_sequence(Rewriter& rewriter, const Node& node) {
  const auto& items = rewriter.facts(node.input(0)).items;
  if (!items || items->empty() || !node.find("axis")) return nullptr;
  std::vector<const Value*> inputs;
  for (const Facts& item : *items) inputs.push_back(item.held_by);
  if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
  const int64_t axis = node.int_or("axis", 0);
  return node.int_or("new_axis", 0) != 0 ? emit_stack(rewriter, std::move(inputs), axis)
                                         : emit_concat(rewriter, std::move(inputs), axis);
}

// The same where it takes more nodes.
const Value* concat_for_forbidden_sequence(Rewriter& rewriter, const Node& node) {
  return concat_for_sequence(rewriter, node);
}

}  // namespace ofn
