// Products of matrices.
#include "ops/matmul.h"

#include "ops/broadcasting.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

template <class Wide>
void multiply(const Runtime& runtime, ElemType type, ElemType result, const Strided& a_batches,
              const Strided& b_batches, Around sizes, int64_t b_count, const Fill& fill) {
  const auto [rows, depth, columns] = sizes;
  std::vector<Wide> b(b_count);
  widen(type, fill.inputs[1], b_count, b.data());
  const int64_t all_rows = fill.end / columns, per_task = ceil_divide(1 << 20, std::max<int64_t>(1, depth * columns));
  parallel_for(runtime, fill.threads, ceil_divide(all_rows, per_task), [&](int64_t task, int) {
    std::vector<Wide> a(depth), sums(columns);
    for (int64_t row = task * per_task; row < std::min(all_rows, (task + 1) * per_task); ++row) {
      widen(type, fill.inputs[0] + (a_batches.position(row / rows) * rows + row % rows) * depth * width(type), depth,
            a.data());
      const Wide* matrix = b.data() + b_batches.position(row / rows) * depth * columns;
      std::ranges::fill(sums, 0);
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) sums[j] += a[k] * matrix[k * columns + j];
      }
      narrow(result, sums.data(), columns, fill.out + row * columns * width(result));
    }
  });
}

TensorPtr multiplied(const Op& op, const TensorPtr& a, const TensorPtr& b, ElemType result) {
  const ElemType type = a->type();
  decline_unless(is_arithmetic(type) && b->type() == type, "its inputs are not numbers of one type");
  const Ints shape = op.out_shape(), &x = a->shape(), &y = b->shape();
  const auto batch_of = [](const Ints& sizes, size_t matrix_axes) {
    return Ints(sizes.begin(), sizes.end() - std::min(matrix_axes, sizes.size()));
  };
  const Ints batch = batch_of(shape, (x.size() > 1) + (y.size() > 1));
  const Around sizes({x.size() > 1 ? x[x.size() - 2] : 1, x.back(), y.size() > 1 ? y.back() : 1}, 1);
  const auto fill = [=, &runtime = op.runtime, b_count = b->count(),
                     a_batches = Strided::broadcast(batch_of(x, 2), batch),
                     b_batches = Strided::broadcast(batch_of(y, 2), batch)](const Fill& request) {
    (is_float(type) ? multiply<double> : multiply<uint64_t>)(runtime, type, result, a_batches, b_batches, sizes,
                                                             b_count, request);
  };
  const int64_t work =
      capped_add(capped_multiply(*element_count(shape), sizes.length), 8 * (b->count() + sizes.length));
  return op.lazily(result, shape, {{a, b}, fill, Recipe::kWhole, work});
}

void set_product(Op& op, const Shape* a, const Shape* b) {
  op.set(0, op.elem(), matmul_shape(a, b));
  if (a && b) op.demand_equal(a->back(), (*b)[std::max<size_t>(b->size(), 2) - 2]);
}

void infer_matmul(Op& op) { set_product(op, op.shape(0), op.shape(1)); }

void infer_gemm(Op& op) {
  if (!op.keep_elem() && op.opset >= 29) return;
  Shape a = op.opset >= 29 ? *op.shape() : op.shape_of_rank(0, 2), b = op.shape_of_rank(1, 2);
  if (op.node.int_or("transA", 0) != 0 && a.size() >= 2) std::swap(a[a.size() - 2], a.back());
  if (op.node.int_or("transB", 0) != 0) std::swap(b[0], b[1]);
  set_product(op, &a, &b);
}

void evaluate_gemm(Op& op) {
  const auto operand = [&](size_t input, std::string_view flag) {
    Strided form = Strided::dense(op.constant(input)->shape());
    if (const size_t rank = form.shape.size(); rank >= 2 && op.node.int_or(flag, 0) != 0) {
      std::swap(form.shape[rank - 2], form.shape[rank - 1]);
      std::swap(form.strides[rank - 2], form.strides[rank - 1]);
    }
    return rearranged(op, op.constant(input), form, form.shape);
  };
  const ElemType type = op.elem();
  const Settings scales{op.node.float_or("alpha", 1), op.node.float_or("beta", 1)};
  decline_unless(is_float(type) || scales == Settings{1, 1}, "runtimes scale integers differently");
  const TensorPtr product =
      multiplied(op, operand(0, "transA"), operand(1, "transB"), is_float(type) ? ElemType::kDouble : type);
  TensorPtr bias = Tensor::of(type, {}, Ints{0});
  if (op.has(2) && scales[1] != 0) bias = op.constant(2);
  require(broadcast(as_shape(bias->shape()), as_shape(product->shape())) == as_shape(product->shape()),
          "its bias is larger than its result");
  Loops add = on_floats([](double a, double b, const Settings& by) { return by[0] * a + by[1] * b; });
  add.wrapping = on_bits([](uint64_t a, uint64_t b) { return a + b; }).wrapping;
  op.produce(mapped(op, {product, bias}, type, type, add, scales));
}

void infer_det(Op& op) {
  const Shape* input = op.keep_elem();
  require(!input || input->size() >= 2, "its input is no matrix");
  if (input) op.set(0, op.elem(), part(*input, 0, input->size() - 2));
}

void infer_grouped_matmul(Op& op) {
  const Shape groups = op.shape_of_rank(2, 2);
  op.set(0, op.elem(), Shape{groups[0], groups[1], op.shape_of_rank(1, 3)[op.node.int_or("transB", 0) != 0 ? 1 : 2]});
}

}  // namespace

std::optional<Shape> matmul_shape(const Shape* a, const Shape* b) {
  if (!a || !b) return std::nullopt;
  require(!a->empty() && !b->empty(), "it multiplies a scalar");
  const auto batch = [](const Shape& shape) { return part(shape, 0, std::max<size_t>(shape.size(), 2) - 2); };
  agree(a->back(), (*b)[batch(*b).size()]);
  Shape shape = broadcast(batch(*a), batch(*b));
  if (a->size() > 1) shape.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) shape.push_back(b->back());
  return shape;
}

void add_matmul_ops(OpRules& rules) {
  rules.push_back({"MatMul", 1, "", infer_matmul,
                   [](Op& op) { op.produce(multiplied(op, op.constant(0), op.constant(1), op.elem())); }});
  rules.push_back({"Gemm", 7, "alpha beta transA transB", infer_gemm, evaluate_gemm});
  rules.push_back({"Det", 11, "", infer_det, {}, kReference});
  rules.push_back({"GroupedMatMul", 29, "transB", infer_grouped_matmul, {}, kReference});
}

}  // namespace ofn
