// Tensors that hold one number, or few numbers many times. Each rewrite makes a node read fewer elements.
#include <cstring>

#include "loaders/idioms.h"
#include "passes/simplify/simplify.h"

namespace ofn {
namespace {

constexpr int kDeepestFill = 8;
constexpr int64_t kLongestRow = 1 << 16;

TensorPtr first_of(const Tensor& tensor) {
  const auto blob = Blob::allocate(width(tensor.type()));
  std::memcpy(blob->data(), tensor.read_head(1).data, size_t(blob->size()));
  return std::make_shared<Tensor>(tensor.type(), Ints{}, Span::of(blob));
}

bool repeats_its_first(const Tensor& tensor, Runtime& runtime) {
  const auto size = size_t(width(tensor.type()));
  const auto repeats = [&](const Lease& bytes, int64_t count) {
    return std::memcmp(bytes.data, bytes.data + size, size_t(count - 1) * size) == 0;
  };
  // A real weight differs at once, and is not read any further.
  const int64_t head = std::min<int64_t>(tensor.count(), 16);
  if (!repeats(tensor.read_head(head), head)) return false;
  runtime.charge(tensor.bytes());
  return repeats(tensor.read(), tensor.count());
}

TensorPtr filler_of(const Node& constant_of_shape) {
  const Attribute* given = constant_of_shape.find("value", Attribute::Kind::kTensor);
  if (!given) return Tensor::of(ElemType::kFloat, {}, Ints{0});
  return given->tensors.size() == 1 && given->tensors[0]->count() == 1 ? given->tensors[0] : nullptr;
}

TensorPtr fill_behind(Rewriter& rewriter, const Value* value, int depth) {
  const Node* node = depth < kDeepestFill ? rewriter.peek(value) : nullptr;
  if (node && (node->rule->has(kView) || lists("Expand Gather Identity Slice Tile Transpose", node->op_type))) {
    if (TensorPtr found = fill_behind(rewriter, node->input(0), depth + 1)) return found;
  }
  const TensorPtr tensor = node && node->is("ConstantOfShape") ? filler_of(*node) : rewriter.constant(value);
  if (!tensor || !tensor->has_value() || !is_real(tensor->type()) || tensor->count() == 0) return nullptr;
  return repeats_its_first(*tensor, rewriter.runtime()) ? first_of(*tensor) : nullptr;
}

// A stored row is a layer's bias or scale, which runtimes match and people look for by name.
bool is_a_parameter(Rewriter& rewriter, const Value* value) {
  const TensorPtr tensor = rewriter.stored(value);
  return tensor && tensor->count() <= kLongestRow && std::ranges::count(tensor->shape(), tensor->count()) > 0;
}

bool broadcasts_its_inputs(const Rewriter& rewriter, const Node& node) {
  return node.rule->has(kElementwise) && node.inputs.size() > 1 && node.inputs.size() <= 4 && !node.is("Clip") &&
         rewriter.opset() >= 8;
}

// Whether the result keeps its shape if that input has the shape `smaller`.
bool keeps_shape_with(Rewriter& rewriter, const Node& node, size_t index, Shape smaller) {
  for (size_t other = 0; other < node.inputs.size(); ++other) {
    if (other == index) continue;
    if (!rewriter.shape(node.input(other))) return false;
    smaller = broadcast(smaller, *rewriter.shape(node.input(other)));
  }
  return rewriter.facts(node.output()).type.shape == smaller;
}

const Value* smaller_operand(Rewriter& rewriter, const Node& node, size_t index) {
  const Value* input = node.input(index);
  if (static_count(rewriter.facts(input).type).value_or(2) < 2) return nullptr;
  const Node* source = input->producer;
  const bool may_be_uniform =
      rewriter.constant(input)
          ? !is_a_parameter(rewriter, input)
          : source && source->rule && (source->rule->has(kMovesFirst) || source->is("ConstantOfShape"));
  if (may_be_uniform) {
    const TensorPtr element = keeps_shape_with(rewriter, node, index, {}) ? uniform_element(rewriter, input) : nullptr;
    if (element) return rewriter.emit_constant(element, input);
  }
  const Node* expand = rewriter.peek(input, "Expand");
  const Shape* shape = expand ? rewriter.shape(expand->input(0)) : nullptr;
  return shape && keeps_shape_with(rewriter, node, index, *shape) ? expand->input(0) : nullptr;
}

// tract makes up a missing state only for a fixed batch. So an exporter's layer is left whole, as its layout is, unless
// the user forbids what computes the state.
bool needs_its_first_state(Rewriter& rewriter, const Node& layer) {
  const Shape* input = rewriter.shape(layer.input(0));
  const size_t batch_axis = layer.int_or("layout", 0) == 0;
  const bool has_fixed_batch = input && input->size() == 3 && (*input)[batch_axis].is_constant();
  return !has_fixed_batch && has_exported_layout(layer) && !rewriter.forbids_any("ConstantOfShape Expand Shape");
}

}  // namespace

TensorPtr uniform_element(Rewriter& rewriter, const Value* value) {
  return value ? fill_behind(rewriter, value, 0) : nullptr;
}

bool is_filled_with(Rewriter& rewriter, const Value* value, double number) {
  const TensorPtr element = uniform_element(rewriter, value);
  return element && element->values<double>()[0] == number;
}

const Value* leave_to_broadcasting(Rewriter& rewriter, const Node& node) {
  if (!broadcasts_its_inputs(rewriter, node) || !rewriter.shape(node.output()) ||
      rewriter.facts(node.output()).elements)
    return nullptr;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    std::vector<const Value*> inputs = node.inputs;
    inputs[index] = smaller_operand(rewriter, node, index);
    if (inputs[index]) return rewriter.emit(node.op_type, std::move(inputs), node.attributes);
  }
  return nullptr;
}

// Elementwise work on one filled tensor and scalars is done on the filler.
const Value* fill_with_the_result(Rewriter& rewriter, const Node& node) {
  if (!node.rule->has(kElementwise)) return nullptr;
  const Node* filled = nullptr;
  for (const Value* input : node.inputs) {
    if (!input || (rewriter.constant(input) && rewriter.constant(input)->shape().empty())) continue;
    const bool may_be_filled = !filled && input->producer && lists("ConstantOfShape Expand", input->producer->op_type);
    filled = may_be_filled ? rewriter.peek(input) : nullptr;
    if (!filled) return nullptr;
  }
  const bool is_expand = filled && filled->is("Expand");
  if (!filled || (is_expand && static_count(rewriter.facts(filled->input(0)).type) != 1)) return nullptr;
  const TensorPtr element = uniform_element(rewriter, filled->output());
  if (!element) return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  std::ranges::replace(inputs, filled->output(), is_expand ? filled->input(0) : rewriter.emit_constant(element));
  const TensorPtr result = rewriter.constant(rewriter.emit(node.op_type, std::move(inputs), node.attributes));
  if (!result || !is_arithmetic(result->type())) return nullptr;
  if (is_expand)
    return rewriter.emit("Expand", {rewriter.emit_constant(result->view(result->shape())), filled->input(1)});
  if (result->type() == ElemType::kBfloat16) return nullptr;  // runtimes lack that ConstantOfShape
  return rewriter.emit("ConstantOfShape", filled->inputs, {Attribute::of_tensor("value", result->view({1}))});
}

const Value* drop_zero_inputs(Rewriter& rewriter, const Node& node) {
  const bool is_recurrent = lists("RNN GRU LSTM", node.op_type);
  const auto is_state = [&](size_t index) { return is_recurrent && (index == 5 || index == 6); };
  const auto is_bias = [&](size_t index) { return is_recurrent ? index == 3 || index == 7 : index == 2; };
  if (is_recurrent && needs_its_first_state(rewriter, node)) return nullptr;
  std::vector<const Value*> inputs = node.inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    // A constant bias costs no node, and is a parameter.
    const bool may_go = inputs[index] && (is_state(index) || (is_bias(index) && !rewriter.constant(inputs[index])));
    if (may_go && is_filled_with(rewriter, inputs[index], 0)) inputs[index] = nullptr;
  }
  if (inputs == node.inputs) return nullptr;
  while (!inputs.back()) inputs.pop_back();
  return rewriter.replace_outputs(rewriter.emit_node({node.op_type, inputs, node.attributes, node.outputs.size()}));
}

}  // namespace ofn
