// Only the nodes of the rewritten node's own graph count as saved, and bodies must not grow. So no edit can move work
// into a loop.
#include <unordered_map>

#include "rewrite/rewriter.h"

namespace ofn {
namespace {

constexpr size_t kMostFollowed = 1024;
constexpr int64_t kSurelyStoredBytes = 1024;

struct Cost {
  int64_t nodes = 0, passes = 0, products = 0, in_bodies = 0;

  void add_with_bodies(const Analysis& analysis, const Node& node, int64_t times) {
    add(analysis, node, times);
    node.for_each_subgraph([&](const Graph& body) {
      for_each_node(body, [&](const Node& inner) {
        if (inner.is("Constant")) return;
        add(analysis, inner, times);
        in_bodies += times;
      });
    });
  }

  void add(const Analysis& analysis, const Node& node, int64_t times) {
    constexpr std::string_view kProducts = "Attention Conv ConvTranspose Einsum GRU Gemm LSTM MatMul RNN";
    const bool is_on_sizes = node.output() && analysis.facts(*node.output()).elements;
    const bool only_renames = node.is("Identity") || node.is("Shape") || (node.rule && node.rule->has(kView));
    nodes += times;
    if (!is_on_sizes && !only_renames) passes += times;
    if (lists(kProducts, node.op_type)) products += times;
  }
  bool is_no_more() const { return nodes <= 0 && passes <= 0 && products <= 0 && in_bodies <= 0; }
};

bool becomes_data(const Session& session, const Node& draft) {
  return draft.is("Constant") || std::ranges::all_of(draft.outputs, [&](const Value* output) {
           const Facts& facts = session.analysis.facts(*output);
           return facts.constant && facts.constant->bytes() <= kSurelyStoredBytes &&
                  session.selects(folding_pass(facts));
         });
}

}  // namespace

bool costs_no_more(const Session& session, const Proposal& proposal) {
  const Analysis& analysis = session.analysis;
  Cost cost;
  for (const Node* draft : proposal.drafts) {
    if (!becomes_data(session, *draft) && std::ranges::count(proposal.free, draft) == 0)
      cost.add_with_bodies(analysis, *draft, 1);
  }
  std::vector<const Node*> dying = proposal.replaced;
  if (proposal.inlined) {
    dying[0]->for_each_subgraph([&](const Graph& branch) {
      if (&branch != proposal.inlined) cost.nodes -= std::ssize(branch.nodes);
    });
  }
  const auto save = [&](const Node& node) {
    if (node.is("Constant")) return;
    if (proposal.inlined) return cost.add(analysis, node, -1);
    cost.add_with_bodies(analysis, node, -1);
  };
  for (const Node* node : dying) save(*node);
  if (cost.is_no_more()) return true;

  // What is left of each value's uses after the edits.
  std::unordered_map<const Value*, int64_t> changes;
  for (const Node* draft : proposal.drafts) {
    for_each_read(*draft, [&](const Value& input) { ++changes[&input]; });
  }
  for (const auto& [old, replacement] : proposal.replacements) changes[replacement] += old->uses;
  const auto falls_unread = [&](const Value* value) { return !value || value->uses + changes[value] == 0; };
  const size_t most = dying.size() + kMostFollowed;
  for (size_t next = 0; next < dying.size() && next < most && !cost.is_no_more(); ++next) {
    for (const Value* input : dying[next]->inputs) {
      if (!input) continue;
      --changes[input];
      const Node* source = falls_unread(input) ? input->producer : nullptr;
      if (!source || source->graph != dying[0]->graph || source->outputs.size() > kMostFollowed) continue;
      if (source->keeps_a_name() || !std::ranges::all_of(source->outputs, falls_unread)) continue;
      if (session.storage.will_fold(*source)) continue;
      dying.push_back(source);
      save(*source);
    }
  }
  return cost.is_no_more();
}

}  // namespace ofn
