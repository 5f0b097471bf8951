// A Loop carries less, and its body does less. Each rewrite removes a carried value, a result or a node of the body.
#include <unordered_set>

#include "analysis/control_flow.h"
#include "passes/simplify/simplify.h"

namespace ofn {
namespace {

const Value* behind_identities(const Value* value) {
  while (value->producer && value->producer->is("Identity") && value->producer->input(0))
    value = value->producer->input(0);
  return value;
}

// A new Loop in the place of an old one.
class SmallerLoop {
 public:
  SmallerLoop(Rewriter& rewriter, const Node& loop)
      : rewriter_(rewriter),
        loop_(loop),
        parts_(rewriter.op(loop)),
        body_(parts_.body),
        copier_(rewriter.copier()),
        kept_{std::vector(body_.inputs.size(), true), std::vector(body_.outputs.size(), true)},
        results_(loop.outputs.size()) {}

  bool drop_what_never_changes() {
    bool found = false;
    for (size_t index = 0; index < parts_.carried; ++index) {
      const Value *first = loop_.input(2 + index), *current = &parts_.body_input(2 + index);
      const Value* next = behind_identities(body_.outputs[1 + index]->value);
      if (!first || (next != current && next != first) || is_another_result(*current, 1 + index)) continue;
      // An optional may come back as its content.
      if (rewriter_.facts(first).type.kind == TypeKind::kOptional) continue;
      drop(index);
      copier_.bind(*current, results_[index] = first);
      found = true;
    }
    return found;
  }

  bool drop_what_nobody_reads() {
    if (std::ranges::all_of(loop_.outputs, is_read)) return false;
    const std::unordered_set<const Value*> needed = needed_values();
    bool found = false;
    for (size_t index = 0; index < loop_.outputs.size(); ++index) {
      const bool is_carried = index < parts_.carried;
      if (is_read(loop_.output(index)) || (is_carried && needed.contains(&parts_.body_input(2 + index)))) continue;
      drop(index);
      found = true;
    }
    for (const Node* node : body_.nodes) {
      if (std::ranges::any_of(node->outputs, [&](const Value* output) { return needed.contains(output); })) continue;
      for (const Value* output : node->outputs) {
        if (output) copier_.bind(*output, nullptr);
      }
    }
    return found;
  }

  bool move_out_what_is_always_the_same() {
    if (!surely_starts(rewriter_.op(loop_))) return false;
    bool found = false;
    for (const Node* node : body_.nodes) {
      if (!can_move_out(*node)) continue;
      for (const Value* input : node->inputs) {
        if (is_outside(input)) continue;
        if (input->producer) {
          rewriter_.emit_copy(copier_, *input->producer);
        } else {
          rewriter_.emit_copy(copier_, *input);
        }
      }
      rewriter_.emit_copy(copier_, *node);
      found = true;
    }
    return found;
  }

  const Value* emit() {
    std::vector<const Value*> inputs{loop_.input(0), loop_.input(1)};
    for (size_t index = 2; index < body_.inputs.size(); ++index) {
      if (kept_.inputs[index]) inputs.push_back(loop_.input(index));
    }
    const auto count = size_t(std::ranges::count(kept_.outputs, true)) - 1;
    if (count == 0) return rewriter_.replace_outputs(results_);
    const Graph& body = rewriter_.copy_body(copier_, body_, kept_);
    const auto outputs = rewriter_.emit_node({"Loop", std::move(inputs), {Attribute::of_graph("body", body)}, count});
    for (size_t index = 0, next = 0; index < results_.size(); ++index) {
      if (!kept_.outputs[1 + index]) continue;
      if (index >= parts_.carried) check_keeps_empty_shape(index, *body.outputs[1 + next]->value);
      results_[index] = outputs[next++];
    }
    return rewriter_.replace_outputs(results_);
  }

 private:
  void drop(size_t output) {
    kept_.outputs[1 + output] = false;
    if (output < parts_.carried) kept_.inputs[2 + output] = false;
  }

  bool is_another_result(const Value& input, size_t own) const {
    return !input.all_uses([&](const Use& use) { return use.node || use.output == body_.outputs[own]; });
  }

  // All that the condition and the results that are read depend on, through any number of turns.
  std::unordered_set<const Value*> needed_values() const {
    std::unordered_map<const Value*, const Value*> from_last_turn;
    for (size_t index = 0; index < parts_.carried; ++index)
      from_last_turn[&parts_.body_input(2 + index)] = body_.outputs[1 + index]->value;
    std::vector<const Value*> open{body_.outputs[0]->value};
    for (size_t index = 0; index < loop_.outputs.size(); ++index) {
      if (is_read(loop_.output(index))) open.push_back(body_.outputs[1 + index]->value);
    }
    for (const Node* node : body_.nodes) {
      if (node->outputs.empty()) for_each_read(*node, [&](const Value& value) { open.push_back(&value); });
    }
    std::unordered_set<const Value*> needed;
    while (!open.empty()) {
      const Value* value = open.back();
      open.pop_back();
      if (value->graph != &body_ || !needed.insert(value).second) continue;
      if (from_last_turn.contains(value)) open.push_back(from_last_turn[value]);
      if (value->producer) for_each_read(*value->producer, [&](const Value& read) { open.push_back(&read); });
    }
    return needed;
  }

  bool is_outside(const Value* value) const { return !value || copier_.find(value)->graph != &body_; }

  bool can_move_out(const Node& node) const {
    const auto is_at_hand = [&](const Value* input) {
      return is_outside(input) || (!input->is_output && rewriter_.stored(input));
    };
    const auto is_result = [](const Value* output) { return output && output->is_output; };
    return node.is_needed() && !node.keeps_a_name() && rewriter_.is_pure(node) && !rewriter_.will_fold(node) &&
           std::ranges::all_of(node.inputs, is_at_hand) && std::ranges::none_of(node.outputs, is_result);
  }

  // If there is no turn, a scan output has the sizes that a loader infers, and it must infer no more than before.
  void check_keeps_empty_shape(size_t output, const Value& step) const {
    if (surely_starts(rewriter_.op(loop_)) || !is_read(loop_.output(output))) return;
    const auto fixed_sizes = [&](const Value* value) {
      return with_dims(declare(rewriter_.facts(value).type), [](DeclaredDim& dim) { dim.name = {}; });
    };
    decline_unless(fixed_sizes(&step) == fixed_sizes(body_.outputs[1 + output]->value), "a loader would learn from it");
  }

  Rewriter& rewriter_;
  const Node& loop_;
  const LoopParts parts_;
  const Graph& body_;
  Copier copier_;
  BodyParts kept_;
  std::vector<const Value*> results_;
};

}  // namespace

const Value* drop_unchanged_values(Rewriter& rewriter, const Node& node) {
  SmallerLoop loop(rewriter, node);
  return loop.drop_what_never_changes() ? loop.emit() : nullptr;
}

const Value* drop_unread_values(Rewriter& rewriter, const Node& node) {
  SmallerLoop loop(rewriter, node);
  return loop.drop_what_nobody_reads() ? loop.emit() : nullptr;
}

const Value* move_out_of_loop(Rewriter& rewriter, const Node& node) {
  SmallerLoop loop(rewriter, node);
  return loop.move_out_what_is_always_the_same() ? loop.emit() : nullptr;
}

}  // namespace ofn
