#include "ops/broadcasting.h"

#include "ops/strided.h"

namespace ofn {
namespace {

constexpr int64_t kBlock = 512;

struct BroadcastInput {
  ElemType type;
  Strided form;
};

template <class Wide>
void read_block(const BroadcastInput& operand, const std::byte* data, int64_t begin, int64_t count, Wide* block) {
  if (operand.form.is_contiguous()) return widen(operand.type, data + begin * width(operand.type), count, block);
  std::byte spread[kBlock * sizeof(Wide)];
  operand.form.copy(data, width(operand.type), begin, begin + count, spread);
  widen(operand.type, spread, count, block);
}

template <class Wide>
std::function<void(const Fill&)> filler(std::vector<BroadcastInput> operands, ElemType result, Loop<Wide> loop,
                                        Settings settings) {
  return [=, operands = std::move(operands)](const Fill& fill) {
    Wide a[kBlock], b[kBlock];
    for (int64_t at = fill.begin; at < fill.end; at += kBlock) {
      const int64_t count = std::min(kBlock, fill.end - at);
      read_block(operands[0], fill.inputs[0], at, count, a);
      if (operands.size() == 1) loop(a, a, count, settings);
      for (size_t next = 1; next < operands.size(); ++next) {
        read_block(operands[next], fill.inputs[next], at, count, b);
        loop(a, b, count, settings);
      }
      unify_nans(a, count);
      narrow(result, a, count, fill.out + (at - fill.begin) * width(result));
    }
  };
}

}  // namespace

TensorPtr mapped(const Op& op, std::vector<TensorPtr> inputs, ElemType domain, ElemType result, const Loops& loops,
                 Settings settings) {
  Ints shape = op.out_shape();
  std::vector<BroadcastInput> operands;
  for (const TensorPtr& input : inputs) {
    decline_unless(is_real(input->type()) && (is_float(domain) || !is_float(input->type())),
                   "an input has the wrong type");
    operands.push_back({input->type(), Strided::broadcast(input->shape(), shape).simplified()});
  }
  const int64_t work = capped_multiply(*element_count(shape), loops.work_per_element + int64_t(inputs.size()));
  Recipe recipe{std::move(inputs), {}, 1, work};
  if (is_float(domain) && loops.floats) {
    recipe.fill = filler(std::move(operands), result, loops.floats, settings);
  } else if (is_signed(domain) && loops.signed_integers) {
    recipe.fill = filler(std::move(operands), result, loops.signed_integers, settings);
  } else if (!is_float(domain) && loops.wrapping) {
    recipe.fill = filler(std::move(operands), result, loops.wrapping, settings);
  }
  decline_unless(recipe.fill && (!is_narrow(result)), "it is not defined for this type");
  return op.lazily(result, std::move(shape), std::move(recipe));
}

void infer_broadcast(Op& op, ElemType result) {
  op.set(0, result);
  Shape shape;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    if (!op.shape(input)) return;
    shape = input == 0 ? *op.shape() : op.demand_broadcast(shape, *op.shape(input));
  }
  op.set(0, result, std::move(shape));
}

void map_elements(Op& op, const std::function<Dim(std::span<const Dim>)>& function) {
  const Ints shape = op.out_shape();
  std::vector<std::pair<Shape, Strided>> inputs;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    auto elements = op.elements(input);
    if (!elements) return;
    inputs.emplace_back(std::move(*elements), Strided::broadcast(*static_shape(*op.shape(input)), shape));
  }
  Shape results(*element_count(shape)), operands(inputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    for (size_t k = 0; k < inputs.size(); ++k) operands[k] = inputs[k].first[inputs[k].second.position(int64_t(i))];
    results[i] = function(operands);
  }
  op.outputs[0].elements = std::move(results);
}

}  // namespace ofn
