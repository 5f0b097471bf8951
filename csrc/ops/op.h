// What an operator's rules see of one node, and how they answer.
//
// A rule never edits the graph. `infer` runs on every node and sets the output types. `evaluate` runs after it when
// every input is constant, and finds the output shapes already worked out. Either throws WouldFail on a node that
// cannot run, and Declined on one that it cannot prove.
#pragma once

#include "ops/facts.h"
#include "platform/checked.h"

namespace ofn {

// The elements of a small integer or boolean tensor, some of which may be unknown.
std::optional<Shape> elements_of(const Facts& facts);

class Op {
 public:
  Op(const Node& node, int64_t opset, Runtime& runtime) : node(node), opset(opset), runtime(runtime) {}

  const Node& node;
  const int64_t opset;
  Runtime& runtime;
  std::vector<const Facts*> inputs;  // null where one is left out
  std::vector<Facts> outputs;
  std::vector<Demand> demands;

  bool has(size_t input) const { return input < inputs.size() && inputs[input]; }
  const Facts& in(size_t input) const;
  ElemType elem(size_t input = 0) const { return in(input).type.elem; }
  const Shape* shape(size_t input = 0) const;            // null if the rank is unknown
  Shape shape_of_rank(size_t input, size_t rank) const;  // unknown dimensions if it is
  const TensorPtr& constant(size_t input = 0) const { return in(input).constant; }

  // The input's values, where they are known and few.
  std::optional<Ints> ints(size_t input) const;
  std::optional<int64_t> integer(size_t input) const;
  std::optional<double> real(size_t input) const;
  std::optional<Shape> elements(size_t input) const { return elements_of(in(input)); }
  Dim element(size_t input) const;

  // An argument that was the attribute `name` until the opset `since` made it an input.
  struct Argument {
    std::string_view name;
    size_t input;
    int64_t since;
  };
  bool has(const Argument& argument) const;
  std::optional<Shape> elements(const Argument& argument) const;
  std::optional<Ints> ints(const Argument& argument) const;  // empty if it is absent

  // What ONNX Runtime refuses to run the node without. The first answers with the one dimension that both are.
  Dim demand_equal(Dim a, Dim b);
  void demand_at_least(Dim size, Dim least);
  Shape demand_broadcast(const Shape& a, const Shape& b);

  void set(size_t output, ElemType elem, std::optional<Shape> shape = std::nullopt);
  void set_like(size_t output, size_t input) { set(output, elem(input), in(input).type.shape); }
  // Gives every output the first input's element type, and returns that input's shape.
  const Shape* keep_elem();

  Ints out_shape(size_t output = 0) const;
  ElemType out_elem(size_t output = 0) const { return outputs[output].type.elem; }
  TensorPtr lazily(ElemType type, Ints shape, Recipe recipe) const;
  void produce(TensorPtr tensor, size_t output = 0);
  void produce(Recipe recipe, size_t output = 0) {
    produce(lazily(out_elem(output), out_shape(output), std::move(recipe)), output);
  }
  // Hands a recipe that touches enough bytes to the kernel of that form.
  void offer_to_kernel(Recipe& recipe, std::string form, int64_t bytes_touched) const;
};

// For an operator that orders its numbers.
void decline_nan(const Op& op, const Tensor& tensor);
void decline_past_rank_limit(size_t rank);
Ints all_axes(size_t rank);
// Counts a negative axis from the end.
size_t checked_axis(int64_t axis, size_t rank);
// One flag for each axis. An axis that is named twice counts as a failure, since some loaders refuse it.
std::vector<bool> axis_flags(const Ints& axes, size_t rank);

// The same without a demand, for a runtime that may not check.
Dim agree(Dim a, Dim b);
Shape broadcast(const Shape& a, const Shape& b);

inline Shape part(const Shape& shape, size_t begin, size_t end) { return {shape.begin() + begin, shape.begin() + end}; }
inline Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}
inline Shape as_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

// A shape seen as [outer, length, inner] around the axes [begin, end).
struct Around {
  int64_t outer = 1, length = 1, inner = 1;
  Around(const Ints& shape, size_t begin, size_t end);
  Around(const Ints& shape, size_t axis) : Around(shape, axis, axis + 1) {}
};

// Each node holds its own list of a sequence's items, so the lists are paid for like any other memory.
inline void charge_for_items(Runtime& runtime, const std::vector<Facts>& items) {
  runtime.charge(int64_t(items.size() * 2 * sizeof(Facts)));
}

bool is_never_empty(const Shape* shape);
// The number of elements, where the shape is static.
std::optional<int64_t> static_count(const Type& type);
// Whether the type is one whose elements are followed as expressions.
bool can_be_symbolic(const Type& type);

}  // namespace ofn
