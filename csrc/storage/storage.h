// Knowing is not storing: which known constants the file may hold, and the bytes by which it may still grow.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

class GrowthBudget {
 public:
  explicit GrowthBudget(int64_t bytes) : left_(bytes) {}

  bool covers(int64_t bytes) const { return bytes <= left_; }
  void spend(int64_t bytes) {
    // Freeing a weight is no reason to fill its room, so only small savings count.
    constexpr int64_t kLargestCredit = 4096;
    if (left_ < INT64_MAX - kLargestCredit) left_ -= std::max(bytes, -kLargestCredit);
  }

  bool ran_out = false;  // something was left for want of it

 private:
  int64_t left_;
};

class Storage {
 public:
  // Why a node stays although its result is known.
  enum class Refusal { kNone, kTooLarge, kTooMuchWork, kNotATensor };

  explicit Storage(int64_t most_growth) : growth(most_growth) {}

  // Each walk says anew whether constants may take a node's place.
  // One that `must_go` is folded whatever that costs.
  void set_foldable(const Node& node, bool foldable, bool must_go) {
    notes_[node].foldable = foldable;
    notes_[node].must_go = must_go;
    notes_[node].refusal = Refusal::kNone;
  }
  bool is_foldable(const Node& node) const { return notes_.at(node).foldable; }
  bool must_go(const Node& node) const { return notes_.at(node).must_go; }
  // As far as is known: no earlier plan has refused it.
  bool will_fold(const Node& node) const { return is_foldable(node) && !was_refused(node); }
  bool was_refused(const Node& node) const { return notes_.at(node).was_refused; }

  Refusal refusal(const Node& node) const { return notes_.at(node).refusal; }
  void refuse(const Node& node, Refusal why) { notes_[node] = {true, true, must_go(node), why}; }

  GrowthBudget growth;
  int64_t refused_bytes = 0;       // the growth that the last plan wanted beyond the budget
  bool has_forced_a_fold = false;  // past the budget

 private:
  struct Note {
    bool foldable = false, was_refused = false, must_go = false;
    Refusal refusal = Refusal::kNone;
  };

  SideTable<Node, Note> notes_;
};

// Chooses the values to store. Spends the growth budget, and notes why each foldable node that stays does.
std::vector<const Value*> plan_storage(Storage& storage, const Analysis& analysis);

}  // namespace ofn
