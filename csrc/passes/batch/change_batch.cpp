// One walk over the model with its new inputs. It sees each node before the analysis does, since a constant that was
// made for the old batch would otherwise prove that the batch is still that.
#include "passes/batch/change_batch.h"

#include "passes/batch/batch_ports.h"
#include "passes/batch/batched_node.h"
#include "rewrite/driver.h"

namespace ofn {
namespace {

class BatchWalk {
 public:
  BatchWalk(Session& session, BatchChange& change) : session_(session), graph_(*session.model.graph), change_(change) {}

  void run() {
    batched_input_ = &declare_batch_of_inputs(session_, change_, places_);
    first_output_node_ = session_.model.all_nodes().size();
    for (const Declaration* output : graph_.outputs) {
      if (const Node* producer = output->value->producer) labels_[*producer] = producer->label();
    }
    put_identities_before_outputs(session_);
    first_new_node_ = session_.model.all_nodes().size();
    const RewriteRule::WithState before = std::bind_front(&BatchWalk::visit, this),
                                 after = std::bind_front(&BatchWalk::join_branches, this);
    constexpr unsigned kTraits = kRestates | kEverywhere | kOnEveryNode | kOnAnyNode;
    const RewriteRule rules[] = {{"change_batch", Pass::kLower, "", nullptr, kTraits | kBeforeAnalysis, &before},
                                 {"change_batch", Pass::kLower, "If", nullptr, kTraits, &after}};
    walk_with_only(session_, rules);
    check_last_node();
    declare_batch_of_outputs(session_, change_, places_);
  }

 private:
  Dim rows() const { return (*session_.analysis.facts(*batched_input_).type.shape)[places_.at(*batched_input_)->axis]; }

  const Value* visit(Rewriter& rewriter, const Node& node) {
    if (node.id >= first_new_node_) return nullptr;
    check_last_node();
    if (node.rule && node.rule->has(kRandom)) throw blame(node, "it is random, so no row has one answer");
    bool reads_rows = false;
    const auto note = [&](const Value& value) { reads_rows |= places_.at(value).has_value(); };
    node.is("If") ? note(*node.input(0)) : for_each_read(node, note);
    const bool is_output = node.id >= first_output_node_;
    if (!reads_rows && !is_output) return nullptr;
    last_ = &node;
    try {
      decline_unless(node.rule, "it is an operator that we do not know");
      decline_unless(!node.has_subgraphs, node.is("If") ? "the rows may take different branches"
                                                        : "the rows are not followed through its body");
      BatchedNode batched(rewriter, node, places_, change_.old_size, rows());
      const Value* answer = is_output ? batched.give_output() : batched.carry_rows();
      last_must_go_ = answer;
      return answer;
    } catch (const Declined& declined) {
      throw blame(node, declined.why);
    } catch (const WouldFail& failure) {
      throw blame(node, failure.why);
    }
  }

  Error blame(const Node& node, std::string_view why) const {
    const std::string label = labels_.at(node).empty() ? node.label() : labels_.at(node);
    const bool is_output = node.id >= first_output_node_;
    return {"batch", text(is_output ? "the output" : node.op_type, " '", label, "' cannot take another batch: ", why)};
  }

  // The gate and the analysis have had their say by the time that the next node comes.
  void check_last_node() {
    const Node* node = std::exchange(last_, nullptr);
    if (!node) return;
    if (last_must_go_ && node->graph) {
      const char* why = session_.not_lowered.at(*node);
      throw blame(*node, why ? why : "its new form would fail");
    }
    if (session_.analysis.dims().current(rows()) != rows())
      throw blame(*node, "it runs only with one size of the batch");
    if (!last_must_go_ && session_.analysis.obstacle(*node).is_failure())
      throw blame(*node, session_.analysis.obstacle(*node).why);
  }

  const Value* join_branches(Rewriter& rewriter, const Node& node) {
    check_last_node();
    for (const Value* output : node.outputs) {
      if (!is_read(output)) continue;
      const auto place_in = [&](std::string_view branch) {
        return places_.at(*node.subgraph(branch)->outputs.at(output->place)->value);
      };
      const auto one = place_in("then_branch"), other = place_in("else_branch");
      const auto contents = [](const Place& place) {
        return std::tie(place.axis, place.outer, place.inner, place.was_scalar);
      };
      if (!one && !other) continue;
      if (!one || !other || contents(*one) != contents(*other) || !rewriter.shape(output))
        throw blame(node, "its branches give their rows in different shapes");
      places_[*output] = one;
    }
    return nullptr;
  }

  Session& session_;
  const Graph& graph_;
  BatchChange& change_;
  Places places_;
  SideTable<Node, std::string> labels_;  // of the nodes whose result gave its name to an output
  const Value* batched_input_ = nullptr;
  size_t first_output_node_ = 0, first_new_node_ = 0;
  const Node* last_ = nullptr;
  bool last_must_go_ = false;
};

}  // namespace

bool prepares_for_another_batch(const RewriteRule& rule) {
  if (rule.pass == Pass::kLower) return !rule.has(kLowersRank | kRespells);
  if (rule.pass != Pass::kSimplify) return rule.is_exact();
  return lists(
      "remove_no_op gather_in_place gather_nd_in_place scatter_over_everything split_for_sequence_at "
      "concat_for_sequence "
      "fill_with_the_result leave_to_broadcasting drop_zero_inputs remove_idle_loop move_out_of_loop",
      rule.name);
}

void change_batch(Session& session, BatchChange& change) {
  if (session.model.has_training_info) throw Error("batch", "a model with training information keeps its batch");
  session.was_lowered = true;
  try {
    BatchWalk(session, change).run();
  } catch (Error& error) {
    if (change.was_dynamic) error.message += ". The batch is declared dynamic already, and a plain fold keeps it so";
    throw;
  }
}

}  // namespace ofn
