#include "rewrite/matcher.h"

namespace ofn {

Pattern Pattern::as(int slot) && {
  slot_ = slot;
  return std::move(*this);
}

Pattern Pattern::shared() && {
  is_shared_ = true;
  return std::move(*this);
}

Pattern Pattern::output(uint32_t place) && {
  Pattern later({}, {std::move(*this)});
  later.place_ = place;
  return later;
}

Pattern any_or_none() {
  Pattern pattern;
  pattern.may_be_missing_ = true;
  return pattern;
}

Pattern any(int slot) { return Pattern().as(slot); }

Pattern any_constant(int slot) {
  Pattern pattern = any(slot);
  pattern.is_constant_ = true;
  return pattern;
}

// A search with backtracking. `goals_` holds what is still to be matched.
class Matcher {
 public:
  Matcher(Rewriter& rewriter, const Node& root, const std::function<bool(const Match&)>& accept)
      : rewriter_(rewriter), root_(root), accept_(accept) {}

  std::optional<Match> search(const Pattern& pattern) {
    if (pattern.slot_ != Pattern::kNoSlot) found_.values_[pattern.slot_] = root_.output();
    return match_node(pattern, root_) ? std::optional(found_) : std::nullopt;
  }

 private:
  using Goal = std::pair<const Pattern*, const Value*>;

  bool match_rest() {
    if (goals_.empty()) return absorbs_inner_nodes() && (!accept_ || accept_(found_));
    const Goal goal = goals_.back();
    goals_.pop_back();
    if (match_value(*goal.first, goal.second)) return true;
    goals_.push_back(goal);
    return false;
  }

  bool match_value(const Pattern& pattern, const Value* value) {
    if (pattern.may_be_missing_) return match_rest();
    if (!value || (pattern.is_constant_ && !rewriter_.constant(value))) return false;
    if (pattern.slot_ == Pattern::kNoSlot) return match_producer(pattern, value);
    const Value*& slot = found_.values_[pattern.slot_];
    if (slot && slot != value) return false;
    const Value* before = std::exchange(slot, value);
    if (match_producer(pattern, value)) return true;
    slot = before;
    return false;
  }

  bool match_producer(const Pattern& pattern, const Value* value) {
    if (pattern.place_ > 0)
      return value->place == pattern.place_ && match_value(pattern.inputs_[0], value->producer->output());
    if (pattern.op_types_.empty()) return match_rest();
    const Node* node = value->producer;
    if (!node || !lists(pattern.op_types_, node->op_type) || !rewriter_.peek(value, node->op_type)) return false;
    const bool is_inner = !pattern.is_shared_ && std::ranges::count(inner_, node) == 0;
    if (is_inner) inner_.push_back(node);
    if (match_node(pattern, *node)) return true;
    if (is_inner) inner_.pop_back();
    return false;
  }

  bool match_node(const Pattern& pattern, const Node& node) {
    const size_t count = pattern.inputs_.size();
    if (!lists(pattern.op_types_, node.op_type) || node.inputs.size() < count) return false;
    for (const bool swapped : {false, true}) {
      if (swapped && (count != 2 || !commutes(node))) break;
      for (size_t index = count; index-- > 0;)
        goals_.emplace_back(&pattern.inputs_[index], node.inputs[index ^ swapped]);
      if (match_rest()) return true;
      goals_.resize(goals_.size() - count);
    }
    return false;
  }

  bool absorbs_inner_nodes() {
    return std::ranges::all_of(inner_, [&](const Node* node) {
      int64_t reads = std::ranges::count(root_.inputs, node->output());
      for (const Node* reader : inner_) reads += std::ranges::count(reader->inputs, node->output());
      return rewriter_.absorb(node->output(), {}, reads) != nullptr;
    });
  }

  Rewriter& rewriter_;
  const Node& root_;
  const std::function<bool(const Match&)>& accept_;
  std::vector<Goal> goals_;
  std::vector<const Node*> inner_;
  Match found_;
};

std::optional<Match> match(Rewriter& rewriter, const Node& root, const Pattern& pattern,
                           const std::function<bool(const Match&)>& accept) {
  return Matcher(rewriter, root, accept).search(pattern);
}

}  // namespace ofn
