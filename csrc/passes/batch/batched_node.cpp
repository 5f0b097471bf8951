#include "passes/batch/batched_node.h"

#include "rewrite/emit/layout_nodes.h"
#include "rewrite/emit/sizes.h"

namespace ofn {
namespace {

constexpr const char* kMixesRows = "it mixes the rows, or treats them differently";

std::optional<size_t> axis_with(const Ints& labels, int64_t label) {
  const auto found = std::ranges::find(labels, label);
  return found == labels.end() || label < 0 ? std::nullopt : std::optional(size_t(found - labels.begin()));
}

}  // namespace

BatchedNode::BatchedNode(Rewriter& rewriter, const Node& node, Places& places, int64_t old_rows, Dim rows)
    : rewriter_(rewriter),
      node_(node),
      places_(places),
      old_rows_(old_rows),
      rows_(rows),
      mover_(rows),
      old_(rewriter.op(node)),
      question_{rewriter, old_, {}, rows} {
  old_inputs_.reserve(node.inputs.size());
  for (size_t index = 0; const Value* value : node.inputs) {
    question_.has_rows.push_back(value && places.at(*value));
    if (question_.has_rows[index]) {
      old_.inputs[index] =
          &old_inputs_.emplace_back(Facts::of(Type::tensor(rewriter.elem(value), input(index).shape_for(old_rows))));
    }
    ++index;
  }
  old_.outputs.resize(node.outputs.size());
  node.rule->infer(old_);
}

Rows BatchedNode::input(size_t index) const {
  return {{rewriter_, node_.input(index)}, places_.at(*node_.input(index))};
}

const Value* BatchedNode::give(const std::vector<std::optional<Rows>>& results) {
  Rewriter::Values values;
  for (const auto& result : results) {
    const Value* value = result ? static_cast<const Value*>(result->tensor) : nullptr;
    // A value that the graph has already may hold its rows for another shape.
    if (value && rewriter_.has_passed(*value)) value = rewriter_.emit("Identity", {value});
    if (value) places_[*value] = result->place;
    values.push_back(value);
  }
  return rewriter_.replace_outputs(values);
}

// Sizes go on being those of the old model, so all that is computed from them stays right.
const Value* BatchedNode::measure() {
  const Formula sizes(rewriter_, emit_sizes(rewriter_, *old_.outputs[0].elements, {node_.input(0)}));
  return node_.is("Size") ? sizes.squeezed({0}) : sizes;
}

// An axis of its own is best, and then one that starts with the rows.
std::optional<Place> BatchedNode::place_in(const Shape& result, const Rows& x) const {
  if (result.empty()) return Place::along(0, result);
  const Dim offset = product(part(question_.shape(), 0, x.place->axis)) * x.place->outer;
  std::optional<Place> best;
  Dim before = 1;
  for (size_t axis = 0; axis < result.size(); before = before * result[axis++]) {
    const Dim outer = exact_div(offset, before), inner = exact_div(result[axis], outer * old_rows_);
    if (inner.is_unknown()) continue;
    best = Place{axis, outer, inner};
    if (outer.is(1)) break;
  }
  return best;
}

const Value* BatchedNode::reshape() {
  decline_unless(node_.inputs.size() < 2 || !question_.has_rows[1], "its sizes come from the rows");
  Rows x = input(0);
  Shape result = question_.result();
  const auto target = node_.is("Reshape") ? old_.elements(1) : std::nullopt;
  // A computed size that is 0 would copy another, and nobody means that.
  for (size_t axis = 0; target && axis < result.size(); ++axis) {
    if ((*target)[axis].expr() && prove_at_most(0, (*target)[axis])) result[axis] = (*target)[axis];
  }
  const auto rest = target ? std::ranges::find(*target, Dim(-1)) - target->begin() : std::ssize(result);
  if (rest < std::ssize(result) && result[rest].is_unknown()) {
    result[rest] = 1;
    result[rest] = exact_div(product(question_.shape()), product(result));
  }
  auto place = place_in(result, x);
  if (!place) {
    decline_unless(old_rows_ == 1, kMixesRows);
    x.tensor = mover_.stacked(x);
    place = Place::along(0, result);
  }
  if (place->was_scalar) result = {1};
  result[place->axis] = place->outer * rows_ * place->inner;
  std::vector<const Value*> sources(node_.inputs.begin(), node_.inputs.end());
  std::erase(sources, nullptr);
  const Shape from = x.tensor.shape();
  const bool is_plain = plan_unit_axes(from, result) || plan_reshape(&from, result, rewriter_.opset());
  if (is_plain || place->was_scalar || rest == std::ssize(result))
    return give({Rows{x.tensor.in_shape(result, sources), place}});
  decline_unless(!place->inner.is_unknown(), "its sizes do not show where the rows are");
  result[rest] = -1;
  return give({Rows{x.tensor.combine("Reshape", emit_sizes(rewriter_, result, sources)), place}});
}

// PyTorch spells matrix[rows, columns] as one Gather from the flattened matrix. Each row's indices must be the first
// row's, moved along by whole rows.
const Value* BatchedNode::gather_within_rows() {
  const Rows data = input(0);
  const TensorPtr& indices = old_.constant(1);
  const size_t axis = data.place->axis;
  const auto first =
      indices ? std::ranges::find_if(indices->shape(), [](int64_t size) { return size != 1; }) : Ints::const_iterator();
  decline_unless(indices && first != indices->shape().end() && *first == old_rows_ && data.place->outer.is(1) &&
                     data.place->inner.is_constant(),
                 kMixesRows);
  const Ints all = indices->values<int64_t>();
  const int64_t count = indices->count() / old_rows_, length = data.place->inner.value();
  for (int64_t index = 0; index < indices->count(); ++index) {
    const int64_t within = all[index % count];
    decline_unless(within >= 0 && within < length && all[index] == within + index / count * length, kMixesRows);
  }
  Ints shape = indices->shape();
  const auto own_axis = size_t(first - indices->shape().begin());
  shape[own_axis] = 1;
  const Formula picked = mover_.stacked(data).picked(int64_t(axis) + 1, rewriter_.emit_constant(indices->view(shape)));
  return give({mover_.unstacked(picked, {axis + own_axis})});
}

bool BatchedNode::can_use(const Flow& flow, int64_t label) const {
  const auto takes_rows = [&](const Flow::Operand& operand) {
    const auto axis = axis_with(operand.labels, label);
    return !question_.has_rows[operand.input] ||
           (axis && !(*axis < operand.is_stretched.size() && operand.is_stretched[*axis]));
  };
  const auto gives_rows = [&](const Value* output) {
    return !is_read(output) || axis_with(flow.result(output->place), label);
  };
  return std::ranges::all_of(flow.operands, takes_rows) && std::ranges::all_of(node_.outputs, gives_rows);
}

bool BatchedNode::repeats_what_broadcasts(const Flow& flow, int64_t label) const {
  return std::ranges::any_of(flow.operands, [&](const Flow::Operand& operand) {
    const auto axis = axis_with(operand.labels, label);
    return !question_.has_rows[operand.input] && operand.broadcasts && axis &&
           !question_.shape(operand.input)[*axis].is(1);
  });
}

Rewriter::Values BatchedNode::emit(const Flow& flow, NewNode form, int64_t label) {
  if (const Value* result = flow.adapt ? flow.adapt(form, label) : nullptr) return {result};
  if (form.inputs == node_.inputs && label != kNewAxis) return node_.outputs;
  return rewriter_.emit_in_its_place(std::move(form));
}

const Value* BatchedNode::along(const Flow& flow, const Lane& lane) {
  NewNode form{node_.op_type, node_.inputs, node_.attributes, node_.outputs.size(), node_.domain};
  Dim inner;
  for (const Flow::Operand& operand : flow.operands) {
    const auto axis = axis_with(operand.labels, lane.label);
    Rows x = input(operand.input);
    const bool has_rows = x.place.has_value();
    const auto is_stretched_for_all = [&] { return operand.broadcasts && x.tensor.dim(int64_t(*axis)).is(1); };
    if (!axis || (!has_rows && is_stretched_for_all())) continue;
    if (old_rows_ > 1 && has_rows) decline_unless(x.place->axis == *axis && x.place->outer == lane.outer, kMixesRows);
    if (old_rows_ > 1 && !has_rows) x.tensor = one_of_equal_rows(x.tensor, *axis, lane.outer, old_rows_);
    if (has_rows || !is_stretched_for_all()) x = mover_.moved(x, *axis, lane.outer);
    if (has_rows) inner = x.place->inner;
    form.inputs[operand.input] = x.tensor;
  }
  const Rewriter::Values values = emit(flow, std::move(form), lane.label);
  std::vector<std::optional<Rows>> results(values.size());
  for (const Value* output : node_.outputs) {
    if (!is_read(output)) continue;
    const Place place{*axis_with(flow.result(output->place), lane.label), lane.outer, inner};
    results[output->place] = Rows{{rewriter_, values[output->place]}, place};
    if (values == node_.outputs) places_[*output] = place;
  }
  return values == node_.outputs ? nullptr : give(results);
}

const Value* BatchedNode::along_new_axis(const Flow& flow) {
  NewNode form{node_.op_type, node_.inputs, node_.attributes, node_.outputs.size(), node_.domain};
  for (const Flow::Operand& operand : flow.operands) {
    const Rows x = input(operand.input);
    if (!x.place && operand.broadcasts) continue;
    Ints ones = all_axes(operand.ones_before + 1);
    ones.erase(ones.begin());
    form.inputs[operand.input] = mover_.stacked(x).unsqueezed(ones).followed_by_ones(operand.ones_after);
  }
  std::vector<std::optional<Rows>> results;
  for (const Value* value : emit(flow, std::move(form), kNewAxis)) {
    const Formula stack(rewriter_, value);
    const bool is_needed = is_read(node_.output(results.size()));
    results.push_back(
        is_needed ? std::optional(mover_.unstacked(stack, Place::along(0, part(stack.shape(), 1, stack.rank()))))
                  : std::nullopt);
  }
  return give(results);
}

const Value* BatchedNode::carry_rows() {
  if (node_.is("Shape") || node_.is("Size")) return measure();
  if (node_.rule->has(kView)) return reshape();
  if (node_.is("CastLike")) question_.has_rows.at(1) = false;
  if (node_.is("CastLike") && !question_.has_rows[0]) return nullptr;
  const Flow flow = flow_of(question_);
  for (size_t index = 0; index < node_.inputs.size(); ++index) {
    decline_unless(!question_.has_rows[index] || std::ranges::count(flow.operands, index, &Flow::Operand::input) > 0,
                   "an input that all rows must share is computed from them");
  }
  const bool can_add_axis = flow.takes_new_axis && old_rows_ == 1;
  for (const Flow::Operand& operand : flow.operands) {
    const auto place = input(operand.input).place;
    if (!place || place->was_scalar || place->axis >= operand.labels.size()) continue;
    const Lane lane{operand.labels[place->axis], place->outer};
    if (can_use(flow, lane.label) && !(can_add_axis && repeats_what_broadcasts(flow, lane.label)))
      return along(flow, lane);
  }
  if (can_add_axis) return along_new_axis(flow);
  if (old_rows_ > 1 && node_.is("Gather") && question_.has_rows[0] && !question_.has_rows[1])
    return gather_within_rows();
  for (const int64_t label : flow.result(0)) {
    if (old_rows_ == 1 && can_use(flow, label)) return along(flow, {label, 1});
  }
  throw Declined{kMixesRows};
}

const Value* BatchedNode::give_output() {
  Rows x = input(0);
  const Shape& old = question_.shape();
  const bool starts_with_batch = !old.empty() && old[0].is(old_rows_);
  if (!x.place && !starts_with_batch) return nullptr;
  if (!x.place && old_rows_ > 1) x.tensor = one_of_equal_rows(x.tensor, 0, 1, old_rows_);
  const bool goes_first = !x.place || (old_rows_ == 1 && (starts_with_batch || !x.place->outer.is(1)));
  if (goes_first) x = mover_.moved(x, 0, 1);
  decline_unless(x.place->outer.is(1), "the rows of this output lie between one another");
  if (x.tensor != node_.input(0)) return give({x});
  places_[*node_.output()] = x.place;
  return nullptr;
}

}  // namespace ofn
