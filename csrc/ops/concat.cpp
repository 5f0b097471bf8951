#include "ops/concat.h"

#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void infer_concat(Op& op) {
  op.keep_elem();
  decline_unless(op.node.find("axis"), "it has no axis");
  std::vector<const Shape*> shapes;
  const Shape* ranked = nullptr;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    decline_unless(op.elem(i) == op.elem() || !is_known(op.elem(i)) || !is_known(op.elem()),
                   "its inputs differ in type");
    shapes.push_back(op.shape(i));
    if (!ranked) ranked = op.shape(i);
  }
  if (ranked)
    op.set(0, op.elem(), concatenated_shape(op, shapes, checked_axis(op.node.int_or("axis", 0), ranked->size())));
}

void evaluate_concat(Op& op) {
  std::vector<TensorPtr> parts;
  for (const Facts* input : op.inputs) parts.push_back(input->constant);
  const Ints shape = op.out_shape();
  op.produce(concatenated(op, std::move(parts), checked_axis(op.node.int_or("axis", 0), shape.size()), shape));
}

Shape split_sizes(Op& op, Dim total) {
  constexpr Op::Argument kSplit{"split", 1, 13};
  const auto count = int64_t(op.outputs.size());
  if (op.has(kSplit)) {
    const Shape sizes = op.elements(kSplit).value_or(Shape(count));
    decline_unless(!sizes.empty(), "its list of sizes is empty");
    require(int64_t(sizes.size()) == count, "it needs one size for each output");
    Dim sum = 0;
    for (const Dim size : sizes) sum = sum + size;
    require(!sum.is_constant() || !total.is_constant() || sum == total, "its sizes do not add up to its input's");
    decline_unless(!total.is_constant() || !static_shape(sizes) || sum == total, "its sizes overflow");
    op.demand_equal(sum, total);
    return sizes;
  }
  if (!op.node.find("num_outputs")) {
    require(!total.is_constant() || total.value() % count == 0, "it cannot split its input evenly");
    return Shape(count, floor_div(total, count));
  }
  require(op.node.int_or("num_outputs", 0) == count, "num_outputs is not its number of outputs");
  Shape sizes(count, ceil_div(total, count));
  sizes.back() = total - sizes[0] * (count - 1);
  return sizes;
}

void infer_split(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return;
  const size_t axis = checked_axis(op.node.int_or("axis", 0), input->size());
  Shape shape = *input;
  for (size_t output = 0; const Dim size : split_sizes(op, (*input)[axis])) {
    shape[axis] = size;
    op.set(output++, op.elem(), shape);
  }
}

void evaluate_split(Op& op) {
  const size_t axis = checked_axis(op.node.int_or("axis", 0), op.shape()->size());
  int64_t first = 0;
  for (size_t output = 0; output < op.outputs.size(); ++output) {
    const int64_t count = op.out_shape(output)[axis];
    op.produce(cut(op, op.constant(), axis, first, count), output);
    first += count;
  }
}

}  // namespace

// ONNX Runtime takes the other sizes from the first input that is not empty, and checks no empty input against them.
std::optional<Shape> concatenated_shape(Op& op, const std::vector<const Shape*>& shapes, size_t axis) {
  const auto full = std::ranges::find_if(shapes, is_never_empty);
  if (full == shapes.end() && std::ranges::count(shapes, nullptr) > 0) return std::nullopt;
  Shape result = full != shapes.end() ? **full : *shapes[0], strictly = result;
  for (const Shape* shape : shapes) require(!shape || shape->size() == result.size(), "its inputs differ in rank");
  result[axis] = 0;
  for (const Shape* shape : shapes) {
    result[axis] = shape ? result[axis] : Dim();
    if (!shape) continue;
    const bool is_checked = full != shapes.end() && is_never_empty(shape);
    for (size_t other = 0; other < shape->size(); ++other) {
      const Dim size = (*shape)[other];
      if (other == axis) continue;
      strictly[other] = agree(strictly[other], size);  // a loader checks them all
      if (is_checked) result[other] = op.demand_equal(result[other], size);
      if (full == shapes.end() && result[other] != size) result[other] = {};
    }
    result[axis] = result[axis] + (*shape)[axis];
  }
  return result;
}

TensorPtr concatenated(const Op& op, std::vector<TensorPtr> parts, size_t axis, Ints shape) {
  const ElemType type = parts[0]->type();
  const Around around(shape, axis);
  std::erase_if(parts, [](const TensorPtr& tensor) { return tensor->count() == 0; });
  Ints ends;  // of each part within one row of the result
  for (const TensorPtr& tensor : parts)
    ends.push_back((ends.empty() ? 0 : ends.back()) + tensor->count() / around.outer);
  Recipe recipe{std::move(parts), [ends, size = width(type)](const Fill& fill) {
                  int64_t row = fill.begin / ends.back(), column = fill.begin % ends.back();
                  size_t which = std::ranges::upper_bound(ends, column) - ends.begin();
                  for (int64_t done = fill.begin; done < fill.end;) {
                    const int64_t start = which == 0 ? 0 : ends[which - 1];
                    const int64_t count = std::min(ends[which] - column, fill.end - done);
                    std::memcpy(fill.out + (done - fill.begin) * size,
                                fill.inputs[which] + (row * (ends[which] - start) + column - start) * size,
                                count * size);
                    done += count;
                    column += count;
                    if (++which == ends.size()) ++row, column = 0, which = 0;
                  }
                }};
  return op.lazily(type, std::move(shape), std::move(recipe));
}

TensorPtr stacked(const Op& op, std::vector<TensorPtr> parts, size_t axis) {
  Ints shape = parts[0]->shape();
  for (const TensorPtr& tensor : parts) {
    require(tensor->shape() == shape && tensor->type() == parts[0]->type(), "it stacks tensors that differ",
            WouldFail::Cause::kValues);
  }
  shape.insert(shape.begin() + axis, int64_t(parts.size()));
  decline_unless(element_count(shape).has_value(), "its result is impossibly large");
  return concatenated(op, std::move(parts), axis, std::move(shape));
}

TensorPtr cut(const Op& op, const TensorPtr& whole, size_t axis, int64_t first, int64_t count) {
  require(first >= 0 && count >= 0 && count <= whole->shape()[axis] - first, "a part lies outside its input");
  Strided form = Strided::dense(whole->shape());
  form.offset = first * form.strides[axis];
  form.shape[axis] = count;
  return rearranged(op, whole, form, form.shape);
}

void add_concat_ops(OpRules& rules) {
  rules.push_back({"Concat", 4, "axis", infer_concat, evaluate_concat, kMovesAll});
  rules.push_back({"Split", 2, "axis split num_outputs", infer_split, evaluate_split, kMovesFirst});
}

}  // namespace ofn
