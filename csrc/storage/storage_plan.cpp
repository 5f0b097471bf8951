// A fold pays for its outputs and is credited with the nodes and constants that die with it. Values that share a large
// constant are decided together, so a weight that is cut in three is cut, while a tied one is not doubled. Where a
// group costs too much, its values are tried one by one, and then the inputs of those that stay. The cheapest go first.
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "storage/storage.h"

namespace ofn {
namespace {

constexpr int64_t kLinksFrom = 1024;  // smaller constants, such as axes, are shared by everything
constexpr int64_t kHeaderBytes = 16;
constexpr int64_t kNever = int64_t{1} << 60;

class Planner {
 public:
  Planner(Storage& storage, const Analysis& analysis) : storage_(storage), analysis_(analysis) {}

  std::vector<const Value*> plan() {
    storage_.refused_bytes = 0;
    for_each_graph(analysis_.model, [&](const Graph& graph) { survey(graph); });
    std::unordered_map<size_t, size_t> numbers;
    std::vector<std::vector<const Value*>> groups;
    for (const Value* value : wanted_) {
      const auto [number, is_new] = numbers.emplace(root(member(value->producer)), groups.size());
      if (is_new) groups.emplace_back();
      groups[number->second].push_back(value);
    }
    for (std::vector<const Value*>& group : groups) {
      const int64_t cost = total_price(group) - release(group);
      undo();
      if (group.size() == 1 || storage_.growth.covers(cost)) {
        enqueue(std::move(group), cost, kNever);
      } else {
        enqueue_each(group);
      }
    }
    while (!queue_.empty()) {
      const size_t next = queue_.top().second;
      queue_.pop();
      decide(std::move(offers_[next]));
    }
    return std::move(chosen_);
  }

 private:
  struct Offer {
    std::vector<const Value*> values;
    int64_t most_credit;  // saves working out the credit along a chain where it cannot be enough
  };

  const TensorPtr& constant(const Value* value) const { return analysis_.facts(*value).constant; }
  // As the plan so far leaves them.
  int64_t uses(const Value* value) const { return value->uses - uses_taken_.at(*value); }

  bool is_computed(const Value* value) const {
    return value && value->producer && storage_.is_foldable(*value->producer) && !stored_constant(analysis_, *value);
  }

  int64_t price(const Value& value) const {
    const TensorPtr& tensor = constant(&value);
    if (!tensor || (value.producer->is("Identity") && tensor->bytes() > kLinksFrom)) return kNever;
    const int64_t header = kHeaderBytes + int64_t(value.name.size() + 2 * tensor->shape().size());
    try {
      return header + stored_size(tensor->source ? *tensor->view(tensor->shape()) : *tensor);
    } catch (const Declined&) {
      return kNever;
    }
  }

  size_t member(const void* thing) {
    const auto [found, is_new] = members_.emplace(thing, parents_.size());
    if (is_new) parents_.push_back(parents_.size());
    return found->second;
  }

  size_t root(size_t index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  void want(const Value* value) {
    if (is_computed(value) && seen_.insert(value).second) wanted_.push_back(value);
  }

  void survey(const Graph& graph) {
    for (const Node* node : graph.nodes) {
      for (const Value* input : node->inputs) {
        if (!storage_.is_foldable(*node)) {
          want(input);
        } else if (input && analysis_.facts(*input).is_known() &&
                   (!constant(input) || constant(input)->bytes() > kLinksFrom)) {
          const size_t reader = root(member(node)),
                       source = root(member(input->producer ? static_cast<const void*>(input->producer) : input));
          parents_[reader] = source;
        }
      }
    }
    for (const Declaration* output : graph.outputs) want(output->value);
  }

  int64_t total_price(const std::vector<const Value*>& values) const {
    int64_t total = 0;
    for (const Value* value : values) total = capped_add(total, price(*value));
    return total;
  }

  // Counted, since a Split may have very many outputs.
  int64_t& outputs_read(const Node& node) {
    const auto [count, is_new] = outputs_read_.emplace(&node, 0);
    if (is_new)
      count->second =
          std::ranges::count_if(node.outputs, [&](const Value* output) { return output && uses(output) > 0; });
    return count->second;
  }

  void assign_uses(const Value* value, int64_t count) {
    if (value->producer && value->producer->outputs.size() > 1)
      outputs_read(*value->producer) += (count > 0) - (uses(value) > 0);
    uses_taken_[*value] = value->uses - count;
  }

  void set_uses(const Value* value, int64_t count) {
    journal_.emplace_back(value, uses(value));
    assign_uses(value, count);
  }

  void undo() {
    for (; !journal_.empty(); journal_.pop_back()) assign_uses(journal_.back().first, journal_.back().second);
  }

  // Takes the readers from `values`, and answers the bytes that this frees.
  int64_t release(const std::vector<const Value*>& values) {
    int64_t freed = 0;
    std::vector<const Node*> dead;
    const auto fall_unused = [&](const Value* value) {
      set_uses(value, 0);
      if (is_computed(value) && (value->producer->outputs.size() == 1 || outputs_read(*value->producer) == 0))
        dead.push_back(value->producer);
    };
    for (const Value* value : values) {
      if (uses(value) > 0) fall_unused(value);
    }
    while (!dead.empty()) {
      const Node& node = *dead.back();
      dead.pop_back();
      if (!node.has_subgraphs && !node.is_new) freed += int64_t(node.source.size());
      for (const Value* input : node.inputs) {
        if (!input || uses(input) == 0) continue;  // chosen earlier
        if (uses(input) == 1) {
          fall_unused(input);
        } else {
          set_uses(input, uses(input) - 1);
        }
        const bool is_data =
            constant(input) && !is_computed(input) && (!input->producer || input->producer->is("Constant"));
        if (uses(input) == 0 && is_data && !input->keeps_name && constant(input)->type() != ElemType::kString) {
          freed += stored_size(*constant(input));
        }
      }
    }
    return freed;
  }

  void enqueue(std::vector<const Value*> values, int64_t cost, int64_t most_credit) {
    queue_.emplace(cost, offers_.size());
    offers_.push_back({std::move(values), most_credit});
  }

  void enqueue_each(const std::vector<const Value*>& values) {
    for (const Value* value : values) enqueue({value}, price(*value), kNever);
  }

  void decide(Offer offer) {
    std::erase_if(offer.values, [&](const Value* value) { return uses(value) == 0; });
    const int64_t cost = total_price(offer.values);
    int64_t work = 0;
    for (const Value* value : offer.values) work = capped_add(work, constant(value) ? constant(value)->work() : 0);
    using enum Storage::Refusal;
    const bool must_go = offer.values.size() == 1 && storage_.must_go(*offer.values[0]->producer);
    const bool may_fit = cost < kNever && (must_go || storage_.growth.covers(cost - offer.most_credit));
    const int64_t credit = may_fit ? release(offer.values) : offer.most_credit;
    const bool is_covered = storage_.growth.covers(cost - credit);
    const Storage::Refusal refusal = cost >= kNever                          ? kNotATensor
                                     : !is_covered && !must_go               ? kTooLarge
                                     : !analysis_.runtime.has_work_for(work) ? kTooMuchWork
                                                                             : kNone;
    if (refusal == kNone) {
      if (is_covered) storage_.growth.spend(cost - credit);
      storage_.has_forced_a_fold |= !is_covered;
      analysis_.runtime.charge(work);
      journal_.clear();
      chosen_.insert(chosen_.end(), offer.values.begin(), offer.values.end());
      return;
    }
    storage_.growth.ran_out |= refusal == kTooLarge;
    analysis_.runtime.work_ran_out |= refusal == kTooMuchWork;
    undo();
    if (offer.values.size() > 1) return enqueue_each(offer.values);

    const Node& stays = *offer.values[0]->producer;
    if (refusal == kTooLarge && !stand_ins_.contains(offer.values[0]))
      storage_.refused_bytes = capped_add(storage_.refused_bytes, cost);
    const bool inputs_are_offered = storage_.refusal(stays) != kNone;  // for another of its outputs
    storage_.refuse(stays, refusal);
    if (inputs_are_offered) return;
    for (const Value* input : stays.inputs) {
      if (!is_computed(input) || !seen_.insert(input).second) continue;
      stand_ins_.insert(input);
      enqueue({input}, price(*input), refusal == kTooMuchWork ? 0 : credit);
    }
  }

  using Ticket = std::pair<int64_t, size_t>;  // the cost, and the offer's number

  Storage& storage_;
  const Analysis& analysis_;
  SideTable<Value, int64_t> uses_taken_;
  std::unordered_map<const void*, size_t> members_;
  std::vector<size_t> parents_;
  std::unordered_set<const Value*> seen_;
  std::unordered_set<const Value*> stand_ins_;  // offered only since their readers were refused
  std::unordered_map<const Node*, int64_t> outputs_read_;
  std::vector<const Value*> wanted_, chosen_;
  std::vector<std::pair<const Value*, int64_t>> journal_;
  std::deque<Offer> offers_;
  std::priority_queue<Ticket, std::vector<Ticket>, std::greater<>> queue_;
};

}  // namespace

std::vector<const Value*> plan_storage(Storage& storage, const Analysis& analysis) {
  return Planner(storage, analysis).plan();
}

}  // namespace ofn
