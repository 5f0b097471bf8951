// Einsum as Transposes, sums and one MatMul for each operand after the first.
//
// Labels beyond a MatMul's rows and columns become axes of its batch, so that no size need be known.
#include "ops/einsum.h"

#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

// Labels of axes of size 1 that stand in for a MatMul's rows or columns.
constexpr int64_t kNoRows = -1, kNoColumns = -2;

bool has(const Ints& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

Ints operator+(Ints front, const Ints& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

int64_t take_last(Ints& labels, int64_t fallback) {
  if (labels.empty()) return fallback;
  const int64_t last = labels.back();
  labels.pop_back();
  return last;
}

class Labelled {
 public:
  Labelled(Rewriter& rewriter, const Value* tensor, Ints names)
      : value(tensor), labels(std::move(names)), rewriter_(&rewriter) {
    for (const int64_t label : labels) decline_unless(std::ranges::count(labels, label) == 1, "it takes a diagonal");
  }

  int64_t axis(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  Dim size(int64_t label) const { return (*rewriter_->shape(value))[axis(label)]; }

  void sum_all_but(const Ints& needed) {
    Ints summed, dropped;
    for (const int64_t label : labels) {
      if (has(needed, label)) continue;
      dropped.push_back(axis(label));
      if (!size(label).is(1)) summed.push_back(axis(label));
    }
    if (!summed.empty()) value = rewriter_->emit_with_list("ReduceSum", value, "axes", 13, summed);
    if (!dropped.empty()) value = emit_view(*rewriter_, value, {"Squeeze", dropped});
    std::erase_if(labels, [&](int64_t label) { return !has(needed, label); });
  }

  // A label that it lacks becomes an axis of size 1. In front, broadcasting does that, down to `least_rank`.
  void arrange(Ints wanted, size_t least_rank) {
    while (wanted.size() > least_rank && !has(labels, wanted[0])) wanted.erase(wanted.begin());
    Ints order, added;
    for (size_t place = 0; place < wanted.size(); ++place) {
      if (has(labels, wanted[place])) {
        order.push_back(axis(wanted[place]));
      } else {
        added.push_back(int64_t(place));
      }
    }
    value = emit_transpose(*rewriter_, value, order);
    if (!added.empty()) value = emit_view(*rewriter_, value, {"Unsqueeze", added});
    labels = std::move(wanted);
  }

  // Einsum broadcasts any label, and MatMul not the one that it sums.
  void broadcast_to(const Labelled& other, int64_t label) {
    if (broadcast(size(label), other.size(label)) == size(label)) return;
    Shape sizes(labels.size() - axis(label), 1);
    sizes[0] = other.size(label);
    value = rewriter_->emit("Expand", {value, emit_sizes(*rewriter_, sizes, {other.value})});
  }

  // The neighbouring axes `group` as one, if a constant target can say so.
  std::optional<ViewPlan> plan_merge(const Ints& group) const {
    const Shape& from = *rewriter_->shape(value);
    const size_t first = axis(group[0]), end = first + group.size();
    const Shape to =
        joined(joined(part(from, 0, first), {product(part(from, first, end))}), part(from, end, from.size()));
    return plan_reshape(&from, to, rewriter_->opset());
  }

  const Value* value;
  Ints labels;

 private:
  Rewriter* rewriter_;
};

Labelled multiplied(Rewriter& rewriter, Labelled a, Labelled b, const Ints& needed) {
  a.sum_all_but(needed + b.labels);
  b.sum_all_but(needed + a.labels);
  Ints batch, rows, columns, summed;
  for (const int64_t label : needed) {
    const bool in_a = has(a.labels, label), in_b = has(b.labels, label);
    Ints& kind = in_a && in_b ? batch : in_a ? rows : columns;
    if ((in_a || in_b) && !has(kind, label)) kind.push_back(label);
  }
  for (const int64_t label : a.labels) {
    if (!has(needed, label)) summed.push_back(label);
  }
  if (summed.empty()) {
    const Ints all = batch + rows + columns;
    a.arrange(all, 0);
    b.arrange(all, 0);
    return {rewriter, rewriter.emit("Mul", {a.value, b.value}), all};
  }
  const int64_t row = take_last(rows, kNoRows), column = take_last(columns, kNoColumns);
  Ints outer = batch + rows + columns;
  const auto product_over = [&](Labelled left, Labelled right, const Ints& group) -> const Value* {
    left.arrange(outer + Ints{row} + group, group.size() + 1);
    right.arrange(outer + group + Ints{column}, group.size() + 1);
    if (group.size() == 1) return rewriter.emit("MatMul", {left.value, right.value});
    const auto one = left.plan_merge(group), other = right.plan_merge(group);
    if (!one || !other) return nullptr;
    return rewriter.emit("MatMul", {emit_view(rewriter, left.value, *one), emit_view(rewriter, right.value, *other)});
  };
  const bool sizes_agree = std::ranges::all_of(summed, [&](int64_t label) { return a.size(label) == b.size(label); });
  const Value* result = sizes_agree ? product_over(a, b, summed) : nullptr;
  if (!result) {
    // The other labels are summed afterwards.
    const int64_t inner = take_last(summed, 0);
    const Labelled narrow = a;
    a.broadcast_to(b, inner);
    b.broadcast_to(narrow, inner);
    outer = summed + outer;
    result = product_over(a, b, {inner});
  }
  Labelled product(rewriter, result, outer + Ints{row, column});
  product.sum_all_but(needed);
  return product;
}

}  // namespace

const Value* einsum_by_products(Rewriter& rewriter, const Node& node) {
  const auto equation = Equation::of(rewriter.op(node));
  if (!equation || node.inputs.empty()) return nullptr;
  Labelled result(rewriter, node.input(0), equation->inputs[0]);
  for (size_t next = 1; next < node.inputs.size(); ++next) {
    Ints needed = equation->output;
    for (size_t later = next + 1; later < node.inputs.size(); ++later) needed = needed + equation->inputs[later];
    result = multiplied(rewriter, result, {rewriter, node.input(next), equation->inputs[next]}, needed);
  }
  result.sum_all_but(equation->output);
  decline_unless(result.labels.size() == equation->output.size(), "its equation names an axis twice");
  result.arrange(equation->output, equation->output.size());
  return result.value;
}

}  // namespace ofn
