// Operators that select elements by index or by condition.
#include "ops/gather.h"

#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

Ints read_indices(const Op& op) {
  decline_unless(is_signed(op.elem(1)), "its indices are not signed integers");
  op.runtime.charge(op.constant(1)->count() * int64_t{sizeof(int64_t)});
  return op.constant(1)->values<int64_t>();
}

int64_t checked_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "an index is out of range", WouldFail::Cause::kValues);
  return index < 0 ? index + size : index;
}

// The source is [outer, length, inner], and the result [outer, indices, inner].
TensorPtr gathered(const Op& op, const TensorPtr& source, Ints indices, int64_t length, int64_t inner, Ints shape) {
  const auto count = int64_t(indices.size());
  const int64_t size = width(source->type()), total = *element_count(shape);
  if (total == 0) return source->view(std::move(shape));
  if (total == inner) return source->view(std::move(shape), indices[0] * inner);
  Recipe recipe{{source}, [=, indices = std::move(indices)](const Fill& fill) {
                  const int64_t parameters[] = {length, count, inner};
                  if (fill.kernel)
                    return fill.kernel(fill.inputs[0], indices.data(), fill.out, parameters, fill.begin, fill.end);
                  with_width(size, [&]<class T>(T) {
                    int64_t within = fill.begin % inner, which = fill.begin / inner % count,
                            outer = fill.begin / inner / count;
                    for (int64_t done = 0; done < fill.end - fill.begin; within = 0) {
                      const int64_t run = std::min(inner - within, fill.end - fill.begin - done);
                      const int64_t from = (outer * length + indices[which]) * inner + within;
                      if (run == 1) {
                        store(fill.out, done, load<T>(fill.inputs[0], from));
                      } else {
                        std::memcpy(fill.out + done * size, fill.inputs[0] + from * size, run * size);
                      }
                      done += run;
                      if (++which == count) which = 0, ++outer;
                    }
                  });
                }};
  if (size <= 8) op.offer_to_kernel(recipe, text("gather/", size), 2 * size * total);
  return op.lazily(source->type(), std::move(shape), std::move(recipe));
}

void infer_gather(Op& op) {
  const Shape *data = op.keep_elem(), *indices = op.shape(1);
  if (!data || !indices) return;
  const size_t axis = checked_axis(op.node.int_or("axis", 0), data->size());
  op.set(0, op.elem(), joined(joined(part(*data, 0, axis), *indices), part(*data, axis + 1, data->size())));
}

void evaluate_gather(Op& op) {
  const Around data(op.constant()->shape(), checked_axis(op.node.int_or("axis", 0), op.shape()->size()));
  Ints indices = read_indices(op);
  for (int64_t& index : indices) index = checked_index(index, data.length);
  op.produce(gathered(op, op.constant(), std::move(indices), data.length, data.inner, op.out_shape()));
}

void infer_gather_elements(Op& op) { op.set(0, op.elem(), op.in(1).type.shape); }

void evaluate_gather_elements(Op& op) {
  op.produce(gathered(op, op.constant(), element_positions(op), op.constant()->count(), 1, op.out_shape()));
}

void infer_gather_nd(Op& op) {
  const Shape *data = op.keep_elem(), *indices = op.shape(1);
  if (!data || !indices || indices->empty() || !indices->back().is_constant()) return;
  const int64_t batch = op.node.int_or("batch_dims", 0), tuple = indices->back().value();
  require(batch >= 0 && batch < int64_t(indices->size()) && tuple <= int64_t(data->size()) - batch,
          "its indices name too many axes");
  op.set(0, op.elem(), joined(part(*indices, 0, indices->size() - 1), part(*data, batch + tuple, data->size())));
}

void evaluate_gather_nd(Op& op) {
  const Ints shape = op.out_shape();
  const auto batch = size_t(op.node.int_or("batch_dims", 0));
  const Around data(op.constant()->shape(), 0, batch + op.constant(1)->shape().back());
  op.produce(gathered(op, op.constant(), slice_numbers(op, batch), data.length, data.inner, shape));
}

void infer_compress(Op& op) {
  const Shape* input = op.keep_elem();
  if (!op.node.find("axis")) return op.set(0, op.elem(), Shape(1));
  if (!input) return;
  Shape shape = *input;
  shape[checked_axis(op.node.int_or("axis", 0), shape.size())] = {};
  op.set(0, op.elem(), std::move(shape));
}

// The positions of the elements that are not zero.
Ints true_positions(const Op& op, const Tensor& tensor, int64_t bytes_for_each) {
  decline_unless(is_arithmetic(tensor.type()), "its input is not numeric");
  op.runtime.charge(capped_multiply(tensor.count(), bytes_for_each));
  Ints positions;
  int64_t next = 0;
  tensor.all_of<double>(op.runtime, [&](double value) {
    if (value != 0) positions.push_back(next);
    return ++next > 0;
  });
  return positions;
}

void evaluate_compress(Op& op) {
  Ints shape = op.node.find("axis") ? op.constant()->shape() : Ints{op.constant()->count()};
  const size_t axis = checked_axis(op.node.int_or("axis", 0), shape.size());
  const Around data(shape, axis);
  op.shape_of_rank(1, 1);
  Ints kept = true_positions(op, *op.constant(1), sizeof(int64_t));
  decline_unless(kept.empty() || kept.back() < data.length, "its condition is longer than its input");
  shape[axis] = int64_t(kept.size());
  op.produce(gathered(op, op.constant(), std::move(kept), data.length, data.inner, std::move(shape)));
}

void infer_non_zero(Op& op) {
  op.set(0, ElemType::kInt64, Shape(2));
  if (!op.shape() || op.shape()->empty()) return;
  op.set(0, ElemType::kInt64, Shape{std::ssize(*op.shape()), {}});
}

void evaluate_non_zero(Op& op) {
  decline_unless(!op.shape()->empty(), "runtimes differ on the shape of its result");
  const Strided form = Strided::dense(op.constant()->shape());
  const auto rank = int64_t(form.shape.size());
  const Ints positions = true_positions(op, *op.constant(), (2 * rank + 1) * int64_t{sizeof(int64_t)});
  Ints coordinates;
  for (int64_t axis = 0; axis < rank; ++axis) {
    for (const int64_t position : positions) coordinates.push_back(position / form.strides[axis] % form.shape[axis]);
  }
  op.produce(Tensor::of(ElemType::kInt64, {rank, int64_t(positions.size())}, coordinates));
}

void infer_unique(Op& op) {
  infer_compress(op);
  for (size_t output = 1; output < 4; ++output) op.set(output, ElemType::kInt64, Shape(1));
}

void infer_non_max_suppression(Op& op) { op.set(0, ElemType::kInt64, Shape{{}, 3}); }

}  // namespace

Ints element_positions(const Op& op) {
  const Ints& data = op.constant()->shape();
  Strided others = Strided::dense(data);
  others.shape = op.constant(1)->shape();
  require(others.shape.size() == data.size(), "its data and indices differ in rank");
  const size_t axis = checked_axis(op.node.int_or("axis", 0), data.size());
  for (size_t other = 0; other < data.size(); ++other) {
    require(other == axis || others.shape[other] <= data[other], "its indices are larger than its data",
            WouldFail::Cause::kValues);
  }
  const int64_t stride = std::exchange(others.strides[axis], 0);
  Ints positions = read_indices(op);
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = others.position(int64_t(i)) + checked_index(positions[i], data[axis]) * stride;
  }
  return positions;
}

Ints slice_numbers(const Op& op, size_t batch_axes) {
  const Ints &data = op.constant()->shape(), &shape = op.constant(1)->shape();
  decline_unless(!shape.empty() && shape.back() > 0, "its index tuples are empty");
  const auto tuple = size_t(shape.back());
  require(batch_axes + tuple <= data.size(), "its indices name too many axes");
  decline_unless(std::equal(data.begin(), data.begin() + batch_axes, shape.begin()), "its batch dimensions differ");
  const int64_t per_batch = Around(shape, batch_axes, shape.size() - 1).length;
  const Ints indices = read_indices(op);
  Ints numbers(indices.size() / tuple);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = int64_t(i) / per_batch;
    for (size_t k = 0; k < tuple; ++k) {
      numbers[i] = numbers[i] * data[batch_axes + k] + checked_index(indices[i * tuple + k], data[batch_axes + k]);
    }
  }
  return numbers;
}

void add_gather_ops(OpRules& rules) {
  rules.push_back({"Gather", 1, "axis", infer_gather, evaluate_gather, kMovesFirst});
  rules.push_back({"GatherElements", 11, "axis", infer_gather_elements, evaluate_gather_elements, kMovesFirst});
  rules.push_back({"GatherND", 11, "batch_dims", infer_gather_nd, evaluate_gather_nd, kMovesFirst});
  rules.push_back({"Compress", 9, "axis", infer_compress, evaluate_compress, kSizedByValues});
  rules.push_back({"NonZero", 9, "", infer_non_zero, evaluate_non_zero, kSizedByValues});
  rules.push_back({"Unique", 11, "axis sorted", infer_unique, {}, kReference | kSizedByValues});
  rules.push_back(
      {"NonMaxSuppression", 10, "center_point_box", infer_non_max_suppression, {}, kReference | kSizedByValues});
}

}  // namespace ofn
