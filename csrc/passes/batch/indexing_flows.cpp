// Indices count within one row, so the rows lie on an axis that no index names.
#include "ops/layout.h"
#include "passes/batch/flows.h"

namespace ofn {
namespace {

Ints counting(size_t first, size_t count) {
  Ints labels = all_axes(count);
  for (int64_t& label : labels) label += int64_t(first);
  return labels;
}

Ints in_a_row(std::initializer_list<Ints> parts) {
  Ints all;
  for (const Ints& one : parts) all.insert(all.end(), one.begin(), one.end());
  return all;
}

// Moves the `count` axes from `first` on to just behind the first `kept`.
Ints order_moving(size_t rank, size_t kept, size_t first, size_t count) {
  Ints order = all_axes(rank);
  std::rotate(order.begin() + kept, order.begin() + first, order.begin() + first + count);
  return order;
}

Flow of_gather(const FlowQuestion& question) {
  const size_t rank = question.shape(0).size(), added = question.shape(1).size();
  const size_t axis = checked_axis(question.node().int_or("axis", 0), rank);
  const Ints data = in_a_row({counting(0, axis), {kMixed}, counting(axis + added, rank - axis - 1)});
  Flow flow{{{0, data, true}, {1, counting(axis, added), true}}, {all_axes(rank + added - 1)}, true};
  flow.adapt = [&question, rank, added, axis](NewNode& node, int64_t label) -> const Value* {
    if (label != kNewAxis) return nullptr;
    const Formula table(question.rewriter, node.inputs[0]), indices = table.with(node.inputs[1]);
    if (!question.has_rows[1]) return table.picked(int64_t(axis) + 1, indices);
    if (!question.has_rows[0])
      return table.picked(int64_t(axis), indices).transposed(order_moving(rank + added, 0, axis, 1));
    const Formula tuples = indices.as(ElemType::kInt64).followed_by_ones(1);
    const Formula picked = table.transposed(order_moving(rank + 1, 1, axis + 1, 1))
                               .combine("GatherND", tuples, {Attribute::of_int("batch_dims", 1)});
    return picked.transposed(order_moving(rank + added, 1, 1 + added, axis));
  };
  return flow;
}

// GatherElements and ScatterElements. Their indices may cover only a corner of the data.
Flow of_elements(const FlowQuestion& question) {
  const Shape& data = question.shape();
  const size_t axis = checked_axis(question.node().int_or("axis", 0), data.size());
  std::vector<bool> mixed(data.size());
  for (size_t one = 0; one < data.size(); ++one) mixed[one] = one == axis || data[one] != question.shape(1).at(one);
  Flow flow{{}, {labels_without(mixed)}, true};
  for (size_t input = 0; input < question.node().inputs.size(); ++input)
    flow.operands.push_back({input, flow.results[0]});
  flow.adapt = [axis](NewNode& node, int64_t label) {
    if (label == kNewAxis) node.attributes = with(node.attributes, Attribute::of_int("axis", int64_t(axis) + 1));
    return nullptr;
  };
  return flow;
}

// GatherND and ScatterND. Shared tuples name the first axes, so a new axis for the rows goes last.
Flow of_tuples(const FlowQuestion& question) {
  const Shape &data = question.shape(0), &tuples = question.shape(1);
  decline_unless(!tuples.empty() && tuples.back().is_constant(), "the length of its tuples is unknown");
  const bool scatters = question.node().is("ScatterND"), has_own_tuples = question.has_rows[1];
  decline_unless(!scatters || !has_own_tuples, "each row has tuples of its own");
  const auto common = size_t(question.node().int_or("batch_dims", 0));
  const size_t named = common + size_t(tuples.back().value()), listed = tuples.size() - 1;
  decline_unless(named <= data.size() && common <= listed, "its tuples do not fit its data");
  const Ints rest = counting(listed, data.size() - named),
             of_data = in_a_row({counting(0, common), Ints(named - common, kMixed), rest});
  const Ints of_picked = in_a_row({counting(0, listed), rest});
  Flow flow{
      {{0, of_data}, {1, counting(0, listed), !has_own_tuples && common == 0}}, {scatters ? of_data : of_picked}, true};
  if (scatters) flow.operands.push_back({2, of_picked});
  flow.adapt = [&question, common, has_own_tuples](NewNode& node, int64_t label) -> const Value* {
    if (label != kNewAxis) return nullptr;
    if (has_own_tuples || common > 0) {
      node.attributes = {Attribute::of_int("batch_dims", int64_t(common) + 1)};
      return nullptr;
    }
    for (size_t input = 0; input < node.inputs.size(); input += 2) {
      const Formula stack(question.rewriter, node.inputs[input]);
      node.inputs[input] = stack.transposed(order_moving(stack.rank(), 0, 1, stack.rank() - 1));
    }
    const Formula result(question.rewriter, question.rewriter.emit_in_its_place(node)[0]);
    return result.transposed(order_moving(result.rank(), 0, result.rank() - 1, 1));
  };
  return flow;
}

Flow of_one_hot(const FlowQuestion& question) {
  const size_t rank = question.shape().size(), axis = checked_axis(question.node().int_or("axis", -1), rank + 1);
  Flow flow{{{0, all_axes(rank)}}, {in_a_row({counting(0, axis), {kMixed}, counting(axis, rank - axis)})}, true};
  flow.adapt = [axis](NewNode& node, int64_t label) {
    if (label == kNewAxis) node.attributes = {Attribute::of_int("axis", int64_t(axis) + 1)};
    return nullptr;
  };
  return flow;
}

}  // namespace

std::optional<Flow> flow_of_indexing(const FlowQuestion& question) {
  const Node& node = question.node();
  if (node.is("Gather")) return of_gather(question);
  if (node.is("GatherElements") || node.is("ScatterElements") || node.is("Scatter")) return of_elements(question);
  if (node.is("GatherND") || node.is("ScatterND")) return of_tuples(question);
  if (node.is("OneHot")) return of_one_hot(question);
  return std::nullopt;
}

}  // namespace ofn
