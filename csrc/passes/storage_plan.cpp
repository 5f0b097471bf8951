// A fold pays for its outputs and is credited with the nodes and constants that die with it. Values that share a large
// constant are decided together, so a weight that is cut in three is cut, while a tied one is not doubled. Where a
// group costs too much, its values are tried one by one, and then the inputs of those that stay. The cheapest go first.
#include "passes/storage_plan.h"

#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "passes/constant_fold.h"

namespace ofn {
namespace {

constexpr int64_t kLinksFrom = 1024;  // smaller constants, such as axes, are shared by everything
constexpr int64_t kHeaderBytes = 16;
constexpr int64_t kNever = int64_t{1} << 60;

bool is_computed(const Value* value) {
  return value && value->producer && value->producer->foldable && !stored_constant(*value);
}

int64_t price(const Value& value) {
  const TensorPtr& tensor = value.facts.constant;
  if (!tensor || (value.producer->is("Identity") && tensor->bytes() > kLinksFrom)) return kNever;
  const int64_t header = kHeaderBytes + int64_t(value.name.size() + 2 * tensor->shape().size());
  try {
    return header + stored_size(tensor->source ? *tensor->view(tensor->shape()) : *tensor);
  } catch (const Declined&) {
    return kNever;
  }
}

class Planner {
 public:
  explicit Planner(Session& session) : session_(session) {}

  std::vector<Value*> plan() {
    for_each_graph(session_.model, [&](Graph& graph) { survey(graph); });
    std::unordered_map<size_t, size_t> numbers;
    std::vector<std::vector<Value*>> groups;
    for (Value* value : wanted_) {
      const auto [number, is_new] = numbers.emplace(root(member(value->producer)), groups.size());
      if (is_new) groups.emplace_back();
      groups[number->second].push_back(value);
    }
    for (std::vector<Value*>& group : groups) {
      const int64_t cost = total_price(group) - release(group);
      undo();
      group.size() == 1 || cost <= session_.growth.left ? enqueue(std::move(group), cost, kNever) : enqueue_each(group);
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
    std::vector<Value*> values;
    int64_t most_credit;  // saves working out the credit along a chain where it cannot be enough
  };

  size_t member(const void* thing) {
    const auto [found, is_new] = members_.emplace(thing, parents_.size());
    if (is_new) parents_.push_back(parents_.size());
    return found->second;
  }

  size_t root(size_t index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  void want(Value* value) {
    if (is_computed(value) && seen_.insert(value).second) wanted_.push_back(value);
  }

  void survey(const Graph& graph) {
    for (const Node* node : graph.nodes) {
      for (Value* input : node->inputs) {
        if (!node->foldable) {
          want(input);
        } else if (input && input->facts.is_known() &&
                   (!input->facts.constant || input->facts.constant->bytes() > kLinksFrom)) {
          const size_t reader = root(member(node)),
                       source = root(member(input->producer ? static_cast<const void*>(input->producer) : input));
          parents_[reader] = source;
        }
      }
    }
    for (const Declaration* output : graph.outputs) want(output->value);
  }

  static int64_t total_price(const std::vector<Value*>& values) {
    int64_t total = 0;
    for (const Value* value : values) total = capped_add(total, price(*value));
    return total;
  }

  // Counted, since a Split may have very many outputs.
  int64_t& outputs_read(const Node& node) {
    const auto [count, is_new] = outputs_read_.emplace(&node, 0);
    if (is_new) count->second = std::ranges::count_if(node.outputs, is_read);
    return count->second;
  }

  void assign_uses(Value* value, int64_t uses) {
    if (value->producer && value->producer->outputs.size() > 1)
      outputs_read(*value->producer) += (uses > 0) - is_read(value);
    value->uses = uses;
  }

  void set_uses(Value* value, int64_t uses) {
    journal_.emplace_back(value, value->uses);
    assign_uses(value, uses);
  }

  void undo() {
    for (; !journal_.empty(); journal_.pop_back()) assign_uses(journal_.back().first, journal_.back().second);
  }

  // Takes the readers from `values`, and answers the bytes that this frees.
  int64_t release(const std::vector<Value*>& values) {
    int64_t freed = 0;
    std::vector<const Node*> dead;
    const auto fall_unused = [&](Value* value) {
      set_uses(value, 0);
      if (is_computed(value) && (value->producer->outputs.size() == 1 || outputs_read(*value->producer) == 0))
        dead.push_back(value->producer);
    };
    for (Value* value : values) {
      if (value->uses > 0) fall_unused(value);
    }
    while (!dead.empty()) {
      const Node& node = *dead.back();
      dead.pop_back();
      if (!node.has_subgraphs && !node.is_new) freed += int64_t(node.source.size());
      for (Value* input : node.inputs) {
        if (!input || input->uses == 0) continue;  // chosen earlier
        input->uses == 1 ? fall_unused(input) : set_uses(input, input->uses - 1);
        const bool is_data =
            input->facts.constant && !is_computed(input) && (!input->producer || input->producer->is("Constant"));
        if (input->uses == 0 && is_data && !input->keeps_name && input->facts.constant->type() != ElemType::kString) {
          freed += stored_size(*input->facts.constant);
        }
      }
    }
    return freed;
  }

  void enqueue(std::vector<Value*> values, int64_t cost, int64_t most_credit) {
    queue_.emplace(cost, offers_.size());
    offers_.push_back({std::move(values), most_credit});
  }

  void enqueue_each(const std::vector<Value*>& values) {
    for (Value* value : values) enqueue({value}, price(*value), kNever);
  }

  void decide(Offer offer) {
    std::erase_if(offer.values, [](const Value* value) { return value->uses == 0; });
    const int64_t cost = total_price(offer.values);
    int64_t work = 0;
    for (const Value* value : offer.values)
      work = capped_add(work, value->facts.constant ? value->facts.constant->work() : 0);
    const bool storable = cost < kNever;
    const int64_t credit =
        storable && cost - offer.most_credit <= session_.growth.left ? release(offer.values) : offer.most_credit;
    const bool affordable = !storable || cost - credit > session_.growth.left || session_.runtime.can_afford(work);
    if (storable && affordable && session_.growth.spend(cost - credit)) {
      session_.runtime.charge(work);
      journal_.clear();
      chosen_.insert(chosen_.end(), offer.values.begin(), offer.values.end());
      return;
    }
    undo();
    if (offer.values.size() > 1) return enqueue_each(offer.values);

    Node& stays = *offer.values[0]->producer;
    const bool inputs_are_offered = stays.leftover.cause != Leftover::Cause::kNone;  // for another of its outputs
    stays.too_large = true;
    stays.leftover = !storable
                         ? Leftover{Leftover::Cause::kDeclined, "a file cannot hold its result as a tensor of its own"}
                     : affordable ? Leftover{Leftover::Cause::kTooLarge}
                                  : Leftover{Leftover::Cause::kPastLimit, "it needs more work than the limit allows"};
    if (inputs_are_offered) return;
    for (Value* input : stays.inputs) {
      if (is_computed(input) && seen_.insert(input).second) enqueue({input}, price(*input), affordable ? credit : 0);
    }
  }

  using Ticket = std::pair<int64_t, size_t>;  // the cost, and the offer's number

  Session& session_;
  std::unordered_map<const void*, size_t> members_;
  std::vector<size_t> parents_;
  std::unordered_set<const Value*> seen_;
  std::unordered_map<const Node*, int64_t> outputs_read_;
  std::vector<Value*> wanted_, chosen_;
  std::vector<std::pair<Value*, int64_t>> journal_;
  std::deque<Offer> offers_;
  std::priority_queue<Ticket, std::vector<Ticket>, std::greater<>> queue_;
};

}  // namespace

std::vector<Value*> plan_storage(Session& session) { return Planner(session).plan(); }

}  // namespace ofn
