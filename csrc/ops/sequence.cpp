// Sequences and optionals. No file can store one, so they are followed as lists of facts, constant or not.
#include "ir/limits.h"
#include "ops/concat.h"
#include "ops/registry.h"

namespace ofn {
namespace {

using ItemFacts = std::vector<Facts>;

Facts item_of(const Op& op, size_t input) {
  Facts item = op.in(input);
  const auto nesting = [](const Type& type) {
    return type.kind == TypeKind::kOptional ? 2 : type.kind == TypeKind::kSequence;
  };
  decline_unless(nesting(item.type) <= (op.node.op_type.starts_with("Optional") ? 1 : 0), "it nests containers");
  item.held_by = op.node.input(input);
  return item;
}

Type element_type(const Op& op) { return op.in(0).type.element ? *op.in(0).type.element : Type{}; }

void set_items(Op& op, ItemFacts items, Type element) {
  if (!items.empty()) element = items[0].type;
  for (const Facts& item : items) element = join(element, item.type);
  op.outputs[0].type = Type::container(TypeKind::kSequence, std::move(element));
  if (items.size() > limits::kSequenceItems) return;
  charge_for_items(op.runtime, items);
  op.outputs[0].items = std::make_shared<ItemFacts>(std::move(items));
}

// The place that the input names in a list of `count` items, with `past_end` if that is a place too.
std::optional<size_t> place(const Op& op, size_t input, size_t count, bool past_end) {
  const auto size = int64_t(count);
  const auto index = op.has(input) ? op.integer(input) : size - !past_end;
  if (!index) return std::nullopt;
  require(*index >= -size && *index < size + past_end, "a position is out of range", WouldFail::Cause::kValues);
  return size_t(*index < 0 ? *index + size : *index);
}

void infer_empty(Op& op) {
  set_items(op, {}, Type::tensor(ElemType(op.node.int_or("dtype", int64_t(ElemType::kFloat)))));
}

void infer_construct(Op& op) {
  ItemFacts items;
  for (size_t input = 0; input < op.inputs.size(); ++input) items.push_back(item_of(op, input));
  set_items(op, std::move(items), {});
}

void infer_insert(Op& op) {
  const auto& known = op.in(0).items;
  const Type added = item_of(op, 1).type;
  op.outputs[0].type =
      Type::container(TypeKind::kSequence, known && known->empty() ? added : join(element_type(op), added));
  if (const auto at = known ? place(op, 2, known->size(), true) : std::nullopt) {
    ItemFacts items = *known;
    items.insert(items.begin() + *at, item_of(op, 1));
    set_items(op, std::move(items), {});
  }
}

void infer_erase(Op& op) {
  const auto& known = op.in(0).items;
  op.outputs[0].type = op.in(0).type;
  if (const auto at = known ? place(op, 1, known->size(), false) : std::nullopt) {
    ItemFacts items = *known;
    items.erase(items.begin() + *at);
    set_items(op, std::move(items), element_type(op));
  }
}

void infer_at(Op& op) {
  const auto& known = op.in(0).items;
  op.outputs[0].type = element_type(op);
  if (const auto at = known && op.has(1) ? place(op, 1, known->size(), false) : std::nullopt)
    op.outputs[0] = (*known)[*at];
}

void infer_length(Op& op) {
  op.set(0, ElemType::kInt64, Shape{});
  if (const auto& known = op.in(0).items) op.produce(Tensor::of(ElemType::kInt64, {}, Ints{int64_t(known->size())}));
}

std::optional<Ints> part_sizes(const Op& op, Dim total) {
  const auto given = op.has(1) ? op.ints(1) : Ints{1};
  if (!given) return std::nullopt;
  if (op.has(1) && !op.shape(1)->empty()) {
    Dim sum = 0;
    for (const int64_t size : *given) sum = size < 0 ? Dim() : sum + size;
    require(sum.is_constant() && (!total.is_constant() || sum == total), "its sizes do not add up to its input's");
    return given->size() <= limits::kSequenceItems ? given : std::nullopt;
  }
  const int64_t each = (*given)[0];
  require(each > 0, "its size is not positive");
  if (!total.is_constant() || total.value() / each > int64_t(limits::kSequenceItems)) return std::nullopt;
  Ints sizes(total.value() / each, each);
  if (total.value() % each != 0) sizes.push_back(total.value() % each);
  return sizes;
}

void infer_split_to_sequence(Op& op) {
  op.outputs[0].type = Type::container(TypeKind::kSequence, Type::tensor(op.elem()));
  if (!op.shape()) return;
  const size_t axis = checked_axis(op.node.int_or("axis", 0), op.shape()->size());
  const bool squeezes = op.node.int_or("keepdims", 1) == 0;
  decline_unless(!squeezes || !op.has(1), "runtimes differ on keepdims beside a split");
  const auto part_shape = [&](Dim size) {
    Shape shape = *op.shape();
    shape[axis] = size;
    if (squeezes) shape.erase(shape.begin() + axis);
    return shape;
  };
  const Type element = Type::tensor(op.elem(), part_shape(op.has(1) ? Dim() : Dim(1)));
  op.outputs[0].type = Type::container(TypeKind::kSequence, element);
  const auto sizes = part_sizes(op, (*op.shape())[axis]);
  ItemFacts items;
  if (!sizes) {
    const bool is_list = op.has(1) && !op.constant(1) && op.shape(1) && op.shape(1)->size() == 1;
    for (const Dim size : is_list ? op.elements(1).value_or(Shape{}) : Shape{})
      items.push_back(Facts::of(Type::tensor(op.elem(), part_shape(size))));
    if (!items.empty()) set_items(op, std::move(items), element);
    return;
  }
  for (int64_t first = 0; const int64_t size : *sizes) {
    items.push_back(op.constant()
                        ? Facts::of(cut(op, op.constant(), axis, first, size)->view(*static_shape(part_shape(size))))
                        : Facts::of(Type::tensor(op.elem(), part_shape(size))));
    first += size;
  }
  set_items(op, std::move(items), element);
}

void infer_concat_from_sequence(Op& op) {
  const Type element = element_type(op);
  op.set(0, element.elem);
  if (!element.shape || !op.node.find("axis")) return;
  const bool stacks = op.node.int_or("new_axis", 0) != 0;
  const size_t axis = checked_axis(op.node.int_or("axis", 0), element.shape->size() + stacks);
  const auto& known = op.in(0).items;
  Shape shape = *element.shape;
  if (stacks) shape.insert(shape.begin() + axis, known ? Dim(int64_t(known->size())) : Dim());
  if (!stacks) shape[axis] = {};
  op.set(0, element.elem, shape);
  if (!known || known->empty()) return;

  charge_for_items(op.runtime, *known);
  std::vector<const Shape*> shapes;
  std::vector<TensorPtr> parts;
  for (const Facts& item : *known) {
    shapes.push_back(&*item.type.shape);
    if (item.constant) parts.push_back(item.constant);
  }
  if (!stacks) op.set(0, element.elem, concatenated_shape(op, shapes, axis));
  if (parts.size() != known->size()) return;
  const Ints sizes = op.out_shape();
  op.produce(stacks ? stacked(op, std::move(parts), axis) : concatenated(op, std::move(parts), axis, sizes));
}

void infer_optional(Op& op) {
  const Attribute* declared = op.node.find("type", Attribute::Kind::kType);
  const ItemFacts items = op.has(0) ? ItemFacts{item_of(op, 0)} : ItemFacts{};
  const Type stated = declared && !declared->types.empty() ? believe(declared->types[0], true) : Type{};
  op.outputs[0].type = Type::container(TypeKind::kOptional, items.empty() ? stated : items[0].type);
  op.outputs[0].items = std::make_shared<ItemFacts>(items);
}

bool is_plain(const Type& type) { return type.kind == TypeKind::kTensor || type.kind == TypeKind::kSequence; }

void infer_has_element(Op& op) {
  op.set(0, ElemType::kBool, Shape{});
  if (op.has(0) && !is_plain(op.in(0).type) && !op.in(0).items) return;
  op.produce(Tensor::of(ElemType::kBool, {}, Ints{op.has(0) && (is_plain(op.in(0).type) || !op.in(0).items->empty())}));
}

void infer_get_element(Op& op) {
  const Facts& input = op.in(0);
  op.outputs[0] = is_plain(input.type) ? item_of(op, 0) : Facts::of(element_type(op));
  if (is_plain(input.type) || !input.items) return;
  require(!input.items->empty(), "its optional is empty", WouldFail::Cause::kValues);
  op.outputs[0] = (*input.items)[0];
}

}  // namespace

void add_sequence_ops(OpRules& rules) {
  rules.push_back({"SequenceEmpty", 11, "dtype", infer_empty, {}, kKnownFromFacts});
  rules.push_back({"SequenceConstruct", 11, "", infer_construct, {}, kKnownFromFacts});
  rules.push_back({"SequenceInsert", 11, "", infer_insert, {}, kKnownFromFacts});
  rules.push_back({"SequenceErase", 11, "", infer_erase, {}, kKnownFromFacts});
  rules.push_back({"SequenceAt", 11, "", infer_at, {}, kKnownFromFacts});
  rules.push_back({"SequenceLength", 11, "", infer_length, {}, kKnownFromFacts});
  rules.push_back({"SplitToSequence", 11, "axis keepdims", infer_split_to_sequence, {}, kKnownFromFacts});
  rules.push_back({"ConcatFromSequence", 11, "axis new_axis", infer_concat_from_sequence, {}, kKnownFromFacts});
  rules.push_back({"Optional", 15, "type", infer_optional, {}, kKnownFromFacts});
  rules.push_back({"OptionalHasElement", 15, "", infer_has_element, {}, kKnownFromFacts});
  rules.push_back({"OptionalGetElement", 15, "", infer_get_element, {}, kKnownFromFacts});
}

}  // namespace ofn
