// Reshape, Squeeze, Unsqueeze, Flatten and a Transpose of unit axes only rename positions, so two of them are one.
// Each rewrite here shortens the chain of such nodes above a value.
#include <unordered_map>

#include "passes/simplify.h"
#include "passes/views.h"

namespace ofn {
namespace {

constexpr size_t kLargestRegion = 32;

const Node* view_behind(const Value* value) {
  const Node* node = value->producer;
  if (!node || !node->rule || node->leftover.cause != Leftover::Cause::kNone || node->output() != value) return nullptr;
  // A constant is reshaped by folding, and runtimes lack some of these operators for the narrow types.
  if (node->will_fold() || is_narrow(value->facts.type.elem)) return nullptr;
  return node->rule->has(kView) || (node->is("Transpose") && keeps_order(*node)) ? node : nullptr;
}

// One node that does to a tensor of the shape `from` what `last` and the views before it do.
std::optional<ViewPlan> plan_view(const Driver& driver, const Shape* from, const Node& last) {
  const Shape* to = shape_of(last.output());
  if (!to) return std::nullopt;
  const auto unit_axes = from ? plan_unit_axes(*from, *to) : std::nullopt;
  if (unit_axes && (unit_axes->op_type.empty() || !last.is("Reshape"))) return unit_axes;
  const auto reshape = plan_reshape(from, *to, rest_axis(driver.op(last)), driver.opset());
  return reshape ? reshape : unit_axes;
}

// Whether a Reshape's target means the same for `source`: each entry that may be 0 would copy the same size.
bool target_fits(const Op& reshape, const Value* source) {
  if (reshape.node.int_or("allowzero", 0) != 0) return true;
  const auto target = reshape.elements(1);
  const Shape *own = reshape.shape(), *other = shape_of(source);
  for (size_t axis = 0; target && axis < target->size(); ++axis) {
    const bool same_size =
        own && other && axis < std::min(own->size(), other->size()) && (*own)[axis] == (*other)[axis];
    if (!same_size && !prove_different((*target)[axis], 0)) return false;
  }
  return target.has_value();
}

// Elementwise nodes between views. Nothing outside reads a value inside.
class Region {
 public:
  explicit Region(Value* root) : shape_(*shape_of(root)) { reads_[root] = 1; }

  bool grow_from(Value* value) {
    if (reads_.size() > kLargestRegion || value->facts.type.shape != shape_) return false;
    if (const Node* view = view_behind(value)) {
      if (!source_shape) source_shape = shape_of(view->input(0));
      return source_shape && view->input(0)->facts.type.shape == *source_shape;
    }
    const Node* node = value->producer;
    if (!node || !node->rule || !node->rule->has(kElementwise) || node->frozen || node->outputs.size() != 1)
      return false;
    if (node->leftover.cause != Leftover::Cause::kNone || value->keeps_name || node->inputs.size() > kLargestRegion)
      return false;
    for (Value* input : node->inputs) {
      if (input && input->facts.constant) constants_.push_back(input->facts.constant);
      if (input && !input->facts.constant && reads_[input]++ == 0 && !grow_from(input)) return false;
    }
    return true;
  }

  bool is_sound() const {
    const auto fits = [&](const TensorPtr& constant) {
      const size_t rank = constant->shape().size();
      if (rank > source_shape->size()) return false;
      return constant->count() == 1 ||
             (rank == 1 && source_shape->back().is(constant->count()) && shape_.back() == source_shape->back());
    };
    return source_shape && std::ranges::all_of(constants_, fits) &&
           std::ranges::all_of(reads_, [](const auto& entry) { return entry.first->uses == entry.second; });
  }

  Value* rebuild(Driver& driver, Value* value) {
    if (!value || value->facts.constant) return value;
    if (const Node* view = view_behind(value)) return view->input(0);
    if (!rebuilt_.contains(value)) {
      std::vector<Value*> inputs;
      for (Value* input : value->producer->inputs) inputs.push_back(rebuild(driver, input));
      rebuilt_[value] = driver.emit_successor(*value->producer, std::move(inputs), value->producer->attributes);
    }
    return rebuilt_[value];
  }

  const Shape* source_shape = nullptr;

 private:
  const Shape& shape_;
  std::unordered_map<const Value*, int64_t> reads_;
  std::unordered_map<const Value*, Value*> rebuilt_;
  std::vector<TensorPtr> constants_;
};

}  // namespace

Value* merge_views(Driver& driver, Node& node) {
  const Node* inner = view_behind(node.output()) ? view_behind(node.input(0)) : nullptr;
  if (!inner) return nullptr;
  Value* source = inner->input(0);
  if (const auto plan = plan_view(driver, shape_of(source), node)) return emit_view(driver, source, *plan);
  if (!node.is("Reshape") || !target_fits(driver.op(node), source)) return nullptr;
  return driver.emit("Reshape", {source, node.input(1)}, node.attributes);
}

Value* lift_elementwise_out_of_views(Driver& driver, Node& node) {
  Value* root = node.input(0);
  if (!node.rule->has(kView) || !shape_of(root) || root->facts.constant || root->facts.elements || view_behind(root))
    return nullptr;
  Region region(root);
  if (!region.grow_from(root) || !region.is_sound()) return nullptr;
  const auto plan = plan_view(driver, region.source_shape, node);
  return plan ? emit_view(driver, region.rebuild(driver, root), *plan) : nullptr;
}

}  // namespace ofn
