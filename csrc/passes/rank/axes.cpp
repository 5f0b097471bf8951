// Nodes that work along some axes. The others merge freely.
#include "ops/pad.h"
#include "ops/reduce.h"
#include "passes/rank/merging.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

using AxisFlags = std::vector<bool>;

MergeRules rules_around(const Shape& shape, const AxisFlags& named) {
  return {shape, named, [=](size_t first, size_t second) { return !named[first] && !named[second]; }};
}

// For reductions, which take their axes as one.
MergeRules rules_within(const Shape& shape, const AxisFlags& named) {
  return {shape, named, [=](size_t first, size_t second) { return named[first] == named[second]; }};
}

// For nodes that cut, join or repeat whole rows: their axis may take in fixed ones that follow it.
MergeRules rules_of_rows(const Shape& shape, const AxisFlags& named, bool has_fixed_rows) {
  return {shape, named, [=](size_t first, size_t second) {
            if (!named[first]) return !named[second];
            return has_fixed_rows && static_shape(part(shape, second, shape.size()));
          }};
}

Merging merging_for(Rewriter& rewriter, const MergeRules& rules, const Value* like) {
  auto merging = Merging::plan(rewriter, rules, most_axes(rewriter), like);
  decline_unless(merging.has_value(), "its axes cannot be merged");
  return std::move(*merging);
}

Attributes along_axis(const Node& node, int64_t axis) { return with(node.attributes, Attribute::of_int("axis", axis)); }

std::vector<const Value*> with_first(const Node& node, const Value* first) {
  std::vector<const Value*> inputs = node.inputs;
  inputs[0] = first;
  return inputs;
}

const Value* restore_outputs(Rewriter& rewriter, const Node& node, const Node& low, const Merging& merging) {
  std::vector<const Value*> results(node.outputs.size());
  for (const Value* output : node.outputs) {
    if (is_read(output))
      results[output->place] = merging.restore({rewriter, low.output(output->place)}, output, node.inputs);
  }
  return rewriter.replace_outputs(results);
}

// For a result that may lack some of the input's axes.
Formula in_shape_of_result(Rewriter& rewriter, const Node& node, const Value* low) {
  const Formula result(rewriter, low);
  std::vector<const Value*> tensors = node.inputs;
  std::erase(tensors, nullptr);
  return result.in_shape(result.with(node.output()).shape(), std::move(tensors));
}

// The last axis that is named, alone, as the first of two steps.
size_t last_named(const AxisFlags& named) {
  decline_unless(std::ranges::count(named, true) > 1, "it cannot be done with so few axes");
  return size_t(std::find(named.rbegin(), named.rend(), true).base() - named.begin()) - 1;
}

Ints listed_axes(const AxisFlags& named) {
  Ints axes = all_axes(named.size());
  std::erase_if(axes, [&](int64_t axis) { return !named[axis]; });
  return axes;
}

}  // namespace

const Value* work_along_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Shape shape = Formula(rewriter, node.input(0)).shape();
  const bool picks = node.op_type.starts_with("ArgM"), quantizes = node.rule->has(kQuantizes);
  const bool takes_the_rest = rewriter.opset() < 13 && node.op_type.ends_with("max");
  const auto given = node.is("CumSum") ? rewriter.op(node).integer(1)
                                       : node.int_or("axis", picks                         ? 0
                                                             : quantizes || takes_the_rest ? 1
                                                                                           : -1);
  decline_unless(given && node.int_or("block_size", 0) == 0, "its axis is computed or has blocks");
  const size_t axis = checked_axis(*given, shape.size());
  AxisFlags named(shape.size());
  std::fill(named.begin() + axis, takes_the_rest ? named.end() : named.begin() + axis + 1, true);
  const Merging merging = merging_for(rewriter, rules_within(shape, named), node.input(0));
  std::vector<const Value*> inputs = with_first(node, merging.apply_to(rewriter, node.input(0)));
  if (node.is("CumSum")) inputs[1] = Formula(rewriter, inputs[0]).integer(merging.axis(axis));
  const Node& low =
      emit_again(rewriter, node, inputs, node.is("CumSum") ? node.attributes : along_axis(node, merging.axis(axis)));
  return picks ? in_shape_of_result(rewriter, node, low.output()) : restore_outputs(rewriter, node, low, merging);
}

const Value* reduce_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const Shape shape = x.shape();
  auto named = reduced_axes(rewriter.op(node));
  decline_unless(named && std::ranges::count(*named, true) > 0, "its axes are computed, or there are none");
  if (const auto merging = Merging::plan(rewriter, rules_within(shape, *named), most_axes(rewriter), x)) {
    AxisFlags merged(merging->rank());
    for (const int64_t axis : listed_axes(*named)) merged[merging->axis(axis)] = true;
    const bool keeps_axes = node.int_or("keepdims", 1) != 0;
    return in_shape_of_result(rewriter, node,
                              merging->apply_to(rewriter, x).reduced(node.op_type, listed_axes(merged), keeps_axes));
  }
  // A mean of integers would be rounded twice.
  const bool has_steps =
      lists("ReduceMax ReduceMin ReduceProd ReduceSum", node.op_type) || (node.is("ReduceMean") && is_float(x.type()));
  decline_unless(has_steps, "its axes cannot be merged");
  const size_t last = last_named(*named);
  (*named)[last] = false;
  return in_shape_of_result(rewriter, node,
                            x.reduced(node.op_type, {int64_t(last)}).reduced(node.op_type, listed_axes(*named)));
}

// The norms. Their parameters fix where the channels are, or what the last axes are.
const Value* normalize_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const Shape shape = x.shape();
  const bool has_channels = !node.is("LayerNormalization") && !node.is("RMSNormalization");
  const size_t first = has_channels ? 0 : checked_axis(node.int_or("axis", -1), shape.size());
  const size_t end = has_channels ? 2 : shape.size();
  for (const Value* parameter : std::span(node.inputs).subspan(1))
    decline_unless(!parameter || x.with(parameter).rank() <= end - first, "its scale has too many axes");
  decline_unless(shape.size() > 2 && std::none_of(node.outputs.begin() + 1, node.outputs.end(), is_read),
                 "its statistics are read");
  const Shape to = has_channels ? Shape{shape[0], shape[1], product(part(shape, 2, shape.size()))}
                                : joined({product(part(shape, 0, first))}, part(shape, first, end));
  decline_unless(std::ssize(to) <= most_axes(rewriter), "its axes cannot be merged");
  const Node& low = emit_again(rewriter, node, with_first(node, emit_viewed(rewriter, x, to)),
                               has_channels ? node.attributes : along_axis(node, int64_t(first) - int64_t(end)));
  return in_shape_of_result(rewriter, node, low.output());
}

// Concat and Split.
const Value* cut_fewer_axes(Rewriter& rewriter, const Node& node) {
  const bool joins = node.is("Concat");
  const Formula whole(rewriter, joins ? node.output() : node.input(0));
  const Shape shape = whole.shape();
  const size_t axis = checked_axis(node.int_or("axis", 0), shape.size());
  Shape lengths;
  for (const Value* one : joins ? node.inputs : node.outputs) lengths.push_back(whole.with(one).dim(int64_t(axis)));
  const bool has_fixed_rows = static_shape(lengths) && shape[axis].is_constant();
  const Merging merging =
      merging_for(rewriter, rules_of_rows(shape, axis_flags({int64_t(axis)}, shape.size()), has_fixed_rows),
                  joins ? nullptr : node.input(0));
  const int64_t merged_axis = merging.axis(axis);
  if (joins) {
    std::vector<const Value*> inputs;
    for (const Value* input : node.inputs) inputs.push_back(merging.apply_to(rewriter, input));
    return restore_outputs(rewriter, node, emit_again(rewriter, node, inputs, along_axis(node, merged_axis)), merging);
  }
  const Formula low = merging.apply_to(rewriter, whole);
  if (merging.groups()[merged_axis].size() == 1)
    return restore_outputs(rewriter, node,
                           emit_again(rewriter, node, with_first(node, low), along_axis(node, merged_axis)), merging);
  Ints sizes;
  for (const Value* output : node.outputs)
    sizes.push_back(merging.merged(whole.with(output).shape())[merged_axis].value());
  return restore_outputs(rewriter, node, *emit_split(rewriter, low, merged_axis, sizes)[0]->producer, merging);
}

const Value* slice_fewer_axes(Rewriter& rewriter, const Node& node) {
  if (drops_no_element(rewriter, node)) return nullptr;
  const Formula x(rewriter, node.input(0));
  auto slices = slice_arguments(rewriter.op(node));
  decline_unless(slices.has_value(), "its axes are computed");
  AxisFlags named(x.rank());
  for (const AxisSlice& slice : *slices) named[slice.axis] = true;
  const auto emit = [&](const Value* input, const std::vector<AxisSlice>& some) {
    return x.with(emit_slice(rewriter, input, some, {node.inputs.begin() + 1, node.inputs.end()}));
  };
  if (const auto merging = Merging::plan(rewriter, rules_around(x.shape(), named), most_axes(rewriter), x)) {
    for (AxisSlice& slice : *slices) slice.axis = merging->axis(slice.axis);
    return merging->restore(emit(merging->apply_to(rewriter, x), *slices), node.output(), {x});
  }
  decline_unless(slices->size() > 1, "it cannot be done with so few axes");
  return emit(emit(x, {slices->back()}), {slices->begin(), slices->end() - 1});
}

// Pad and Tile, whose second input has numbers for each axis.
const Value* extend_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const size_t rank = x.rank();
  const int64_t neutral = node.is("Tile");
  Shape amounts = node.is("Pad") ? pad_amounts(rewriter.op(node)) : rewriter.op(node).elements(1).value_or(Shape(rank));
  decline_unless(node.input(1), "its opset is too old");
  AxisFlags named(rank);
  for (size_t index = 0; index < amounts.size(); ++index)
    named[index % rank] = named[index % rank] || !amounts[index].is(neutral);
  const auto emit = [&](const Value* input, const Shape& some) {
    std::vector inputs{input, emit_sizes(rewriter, some, {node.input(1)})};
    if (node.input(2)) inputs.push_back(node.input(2));
    return x.with(rewriter.emit(node.op_type, std::move(inputs), node.attributes));
  };
  if (const auto merging = Merging::plan(rewriter, rules_around(x.shape(), named), most_axes(rewriter), x)) {
    Shape merged(amounts.size() / rank * merging->rank(), neutral);
    for (size_t index = 0; index < amounts.size(); ++index) {
      if (named[index % rank]) merged[index / rank * merging->rank() + merging->axis(index % rank)] = amounts[index];
    }
    return merging->restore(emit(merging->apply_to(rewriter, x), merged), node.output(), {x});
  }
  Shape first(amounts.size(), neutral);
  for (size_t index = last_named(named); index < amounts.size(); index += rank) std::swap(first[index], amounts[index]);
  return emit(emit(x, first), amounts);
}

const Value* gather_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Formula data(rewriter, node.input(0));
  Formula indices(rewriter, node.input(1));
  const size_t axis = checked_axis(node.int_or("axis", 0), data.rank());
  const MergeRules rules = rules_around(data.shape(), axis_flags({int64_t(axis)}, data.rank()));
  const int64_t added = std::max<int64_t>(int64_t(indices.rank()) - 1, 0);
  auto merging = Merging::plan(rewriter, rules, most_axes(rewriter) - added, data);
  if (!merging) {
    merging = merging_for(rewriter, rules, data);
    indices = emit_viewed(rewriter, indices, {product(indices.shape())});
  }
  const Node& low =
      emit_again(rewriter, node, {merging->apply_to(rewriter, data), indices}, along_axis(node, merging->axis(axis)));
  return in_shape_of_result(rewriter, node, low.output());
}

// GatherND and ScatterND, where it is the list of their index tuples that has too many axes.
const Value* list_tuples_on_one_axis(Rewriter& rewriter, const Node& node) {
  const Formula data(rewriter, node.input(0)), tuples(rewriter, node.input(1));
  if (has_too_many_axes(rewriter, data) || node.int_or("batch_dims", 0) != 0 || tuples.rank() <= 2) return nullptr;
  const size_t list_axes = tuples.rank() - 1;
  const Dim count = product(part(tuples.shape(), 0, list_axes));
  std::vector<const Value*> inputs = node.inputs;
  for (const Value*& input : std::span(inputs).subspan(1)) {
    const Shape own = data.with(input).shape();
    decline_unless(own.size() >= list_axes, "its updates do not fit its indices");
    input = emit_viewed(rewriter, input, joined({count}, part(own, list_axes, own.size())), {tuples});
  }
  return in_shape_of_result(rewriter, node, emit_again(rewriter, node, std::move(inputs), node.attributes).output());
}

}  // namespace ofn
