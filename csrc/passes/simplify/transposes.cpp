// The nodes between Transposes work in the layout from before them, where that leaves fewer Transposes.
//
// A region is grown from one of its ends: a Transpose, or a reduction that forgets the layout. It goes back to the
// Transposes that it starts from, and then forwards along forks, also to nodes that the walk has yet to reach.
#include <map>
#include <set>

#include "ops/layout.h"
#include "passes/simplify/simplify.h"
#include "passes/simplify/transposable.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr size_t kLargestRegion = 64;
constexpr int64_t kWidestFork = 16;

// One Transpose that does `first` and then `second`.
Ints composed(const Ints& first, Ints second) {
  for (int64_t& axis : second) axis = first[axis];
  return second;
}

struct ById {
  bool operator()(const auto* a, const auto* b) const { return a->id < b->id; }
};

class Region {
 public:
  // Each value of the region is now the Transpose by `order` of what it will be.
  Region(Rewriter& rewriter, const Node& end, Ints order) : rewriter_(rewriter), end_(end), order_(std::move(order)) {}

  bool grow_back() {
    if (!is_end(end_) || !reaches_a_start(end_.input(0))) return false;
    ends_.insert(&end_);
    return true;
  }

  void grow_forwards() {
    for (size_t next = 0; next < values_.size(); ++next) {
      for (const Node* reader : readers(*values_[next])) {
        if (inner_.contains(reader) || inner_.size() >= kLargestRegion) continue;
        const auto transposable = Transposable::of(rewriter_, *reader);
        if (transposable && !transposable->drops_axes() && can_take(*reader, *transposable))
          add(*reader, *transposable);
      }
    }
  }

  // How many Transposes fewer there would be.
  int64_t gain() {
    for (const Value* value : values_) {
      for (const Node* reader : readers(*value)) {
        if (!rewriter_.has_passed(*reader) && inner_.contains(value->producer) && is_end(*reader)) ends_.insert(reader);
      }
    }
    int64_t gain = 0;
    for (const Node* end : ends_) gain += end->is("Transpose") && std::ranges::is_sorted(order_after(*end));
    for (const Value* value : values_) {
      if (!inner_.contains(value->producer)) {
        gain += !is_read_outside(*value) && value->graph == end_.graph;
      } else if (is_read_outside(*value)) {
        // The Transpose back would come too late for a reader that the walk has passed.
        if (!value->all_uses(
                [&](const Use& use) { return is_inside(use) || !use.node || !rewriter_.has_passed(*use.node); }))
          return 0;
        --gain;
      }
    }
    std::set<const Value*, ById> others;
    for (const auto& [node, transposable] : inner_) {
      for (size_t index = 0; transposable.is_data(index); ++index) {
        if (!has(node->input(index))) others.insert(node->input(index));
      }
    }
    return gain - std::ranges::count_if(others, [&](const Value* value) { return costs_a_transpose(*value); });
  }

  const Value* emit() {
    const Value* result = nullptr;
    for (const Node* end : ends_) {
      std::vector<const Value*> inputs = end->inputs;
      inputs[0] = relaid(inputs[0]);
      const Value* now = end->is("Transpose")
                             ? emit_transpose(rewriter_, inputs[0], order_after(*end))
                             : Transposable::of(rewriter_, *end)->emit(rewriter_, inputs, order_).output();
      if (end == &end_) {
        result = now;
      } else {
        rewriter_.replace(end->output(), now);
      }
    }
    for (const Value* value : values_) {
      if (inner_.contains(value->producer) && is_read_outside(*value))
        rewriter_.replace(value, emit_transpose(rewriter_, relaid(value), order_));
    }
    return result;
  }

 private:
  bool has(const Value* value) const { return std::ranges::count(values_, value) > 0; }
  bool is_inside(const Use& use) const { return use.node && (inner_.contains(use.node) || ends_.contains(use.node)); }
  bool is_read_outside(const Value& value) const {
    return !value.all_uses([&](const Use& use) { return is_inside(use); });
  }
  Ints order_after(const Node& transpose) const { return composed(order_, permutation(transpose, order_.size())); }

  std::set<const Node*, ById> readers(const Value& value) const {
    std::set<const Node*, ById> found;
    value.all_uses([&](const Use& use) {
      if (use.node && use.node->graph == end_.graph) found.insert(use.node);
      return value.uses <= kWidestFork;
    });
    return found;
  }

  bool has_constant_arguments(const Node& node, const Transposable& transposable) const {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (input && !transposable.is_data(index) && (has(input) || !rewriter_.has_passed(*input))) return false;
    }
    return transposable.has_known_axes(rewriter_, order_.size());
  }

  bool is_end(const Node& node) {
    if (node.is("Transpose")) return node.output() && rewriter_.take_over(node);
    const auto transposable = Transposable::of(rewriter_, node);
    return transposable && transposable->drops_axes() && has_constant_arguments(node, *transposable) &&
           transposable->leaves_axes_in_order(rewriter_, order_) && rewriter_.take_over(node);
  }

  // Whether an operand from outside can be had in the new layout.
  bool can_be_relaid(const Value* value, const Transposable& transposable) const {
    const Shape* shape = value && rewriter_.has_passed(*value) ? rewriter_.shape(value) : nullptr;
    if (!shape || shape->size() > order_.size()) return false;
    return shape->size() == order_.size() ||
           (transposable.broadcasts() && (rewriter_.constant(value) || is_one_number(*value)));
  }

  bool can_take(const Node& node, const Transposable& transposable) {
    for (size_t index = 0; transposable.is_data(index); ++index) {
      if (!has(node.input(index)) && !can_be_relaid(node.input(index), transposable)) return false;
    }
    return node.is_needed() && has_constant_arguments(node, transposable) && rewriter_.take_over(node);
  }

  void add(const Node& node, const Transposable& transposable) {
    inner_.emplace(&node, transposable);
    values_.insert(values_.end(), node.outputs.begin(), node.outputs.end());
  }

  bool reaches_a_start(const Value* value) {
    if (has(value)) return true;
    const Shape* shape = value && !rewriter_.constant(value) ? rewriter_.shape(value) : nullptr;
    const Node* node = shape && shape->size() == order_.size() ? value->producer : nullptr;
    if (!node || tried_.size() >= kLargestRegion || !tried_.insert(node).second) return false;
    if (node->is("Transpose")) {
      if (!rewriter_.peek(value) || permutation(*node, order_.size()) != order_) return false;
      values_.push_back(value);
      return true;
    }
    const auto transposable = Transposable::of(rewriter_, *node);
    if (!transposable || transposable->drops_axes() || node->graph != end_.graph) return false;
    const size_t known_values = values_.size();
    bool reaches = false;
    for (size_t index = 0; transposable->is_data(index); ++index) reaches |= reaches_a_start(node->input(index));
    if (reaches && can_take(*node, *transposable)) {
      add(*node, *transposable);
      return true;
    }
    for (; values_.size() > known_values; values_.pop_back()) inner_.erase(values_.back()->producer);
    return false;
  }

  bool is_one_number(const Value& value) const { return static_count(rewriter_.facts(&value).type) == 1; }
  bool costs_a_transpose(const Value& value) const { return !is_one_number(value) && !rewriter_.constant(&value); }

  const Value* relaid_constant(const Value& value) {
    const TensorPtr tensor = rewriter_.constant(&value);
    Ints shape(order_.size() - tensor->shape().size(), 1), moved(order_.size());
    shape.insert(shape.end(), tensor->shape().begin(), tensor->shape().end());
    for (size_t axis = 0; axis < shape.size(); ++axis) moved[order_[axis]] = shape[axis];
    rewriter_.grow_file(value.uses == 1 && rewriter_.stored(&value) ? 0 : stored_size(*tensor));
    const bool is_a_row = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
    const Value* constant = rewriter_.emit_constant(tensor->view(is_a_row ? moved : shape), &value);
    return is_a_row ? constant : emit_transpose(rewriter_, constant, inverse(order_));
  }

  const Value* relaid(const Value* value) {
    if (relaid_.contains(value)) return relaid_[value];
    if (!has(value)) {
      if (is_one_number(*value)) return value;
      return relaid_[value] = rewriter_.constant(value) ? relaid_constant(*value)
                                                        : emit_transpose(rewriter_, value, inverse(order_));
    }
    const Node& node = *value->producer;
    if (!inner_.contains(&node)) return node.input(0);
    const Transposable& transposable = inner_.at(&node);
    std::vector<const Value*> inputs = node.inputs;
    for (size_t index = 0; transposable.is_data(index); ++index) inputs[index] = relaid(inputs[index]);
    const Node& successor = transposable.emit(rewriter_, std::move(inputs), order_);
    for (const Value* output : node.outputs) relaid_[output] = successor.output(output->place);
    return relaid_[value];
  }

  Rewriter& rewriter_;
  const Node& end_;
  const Ints order_;
  std::vector<const Value*> values_;  // of the Transposes at the starts, and of the inner nodes
  std::map<const Node*, Transposable, ById> inner_;
  std::set<const Node*, ById> ends_, tried_;
  std::map<const Value*, const Value*, ById> relaid_;
};

// The nearest Transpose before `value`, along the inputs that are not constant.
const Node* transpose_before(Rewriter& rewriter, const Value* value) {
  std::vector<const Value*> open{value};
  for (size_t next = 0; next < open.size() && next < kLargestRegion; ++next) {
    const Node* node = open[next] && !rewriter.constant(open[next]) ? open[next]->producer : nullptr;
    if (node && node->is("Transpose")) return rewriter.peek(open[next]);
    const auto transposable = node ? Transposable::of(rewriter, *node) : std::nullopt;
    for (size_t index = 0; transposable && !transposable->drops_axes() && transposable->is_data(index); ++index)
      open.push_back(node->input(index));
  }
  return nullptr;
}

}  // namespace

const Value* cancel_transposes(Rewriter& rewriter, const Node& node) {
  if (!node.is("Transpose") && !node.op_type.starts_with("Reduce") && !node.op_type.starts_with("ArgM")) return nullptr;
  const Shape* shape = rewriter.shape(node.input(0));
  const Node* start = shape ? transpose_before(rewriter, node.input(0)) : nullptr;
  if (!start || !rewriter.shape(start->output())) return nullptr;
  std::vector<Ints> orders;
  if (node.is("Transpose")) orders.push_back(inverse(permutation(node, shape->size())));
  if (rewriter.shape(start->output())->size() == shape->size()) orders.push_back(permutation(*start, shape->size()));
  orders.erase(std::ranges::unique(orders).begin(), orders.end());
  for (const Ints& order : orders) {
    for (const bool follows_forks : {true, false}) {
      Region region(rewriter, node, order);
      if (!region.grow_back()) break;
      if (follows_forks) region.grow_forwards();
      if (region.gain() > 0) return region.emit();
    }
  }
  return nullptr;
}

// The Transpose moves up to the stored weight, where it folds. The quantizing nodes stay, since runtimes match them.
const Value* transpose_before_quantizing(Rewriter& rewriter, const Node& node) {
  const Node* dequantize = rewriter.absorb(node.input(0), "DequantizeLinear");
  const Node* quantize = dequantize ? rewriter.absorb(dequantize->input(0), "QuantizeLinear") : nullptr;
  const Value* weight = quantize ? quantize->input(0) : dequantize ? dequantize->input(0) : nullptr;
  const TensorPtr tensor = rewriter.stored(weight);
  if (!tensor || weight->uses > 1 || weight->keeps_name) return nullptr;
  const Ints order = permutation(node, tensor->shape().size());
  const Value* result = emit_transpose(rewriter, weight, order);
  for (const Node* step : {quantize, dequantize}) {
    if (!step) continue;
    const Shape* scale = rewriter.shape(step->input(1));
    if (!scale || scale->size() > 1 || step->int_or("block_size", 0) != 0) return nullptr;
    Attributes attributes = step->attributes;
    if (static_count(rewriter.facts(step->input(1)).type) != 1) {
      const size_t axis = checked_axis(step->int_or("axis", 1), order.size());
      attributes = with(std::move(attributes), Attribute::of_int("axis", inverse(order)[axis]));
    }
    std::vector<const Value*> inputs = step->inputs;
    inputs[0] = result;
    result = rewriter.emit_successor(*step, std::move(inputs), std::move(attributes));
  }
  return result;
}

}  // namespace ofn
