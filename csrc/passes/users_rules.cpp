// The function to find becomes a Pattern with a slot for each of its values. The matcher finds the structure, and the
// attributes and constants are compared once it has. The rules have walks of their own, so that ours neither hide
// their pattern nor undo their work.
#include "passes/users_rules.h"

#include <cmath>
#include <unordered_set>

#include "passes/opset/steps.h"
#include "passes/rules.h"
#include "rewrite/driver.h"
#include "rewrite/matcher.h"
#include "target/attribute_defaults.h"

namespace ofn {
namespace {

constexpr int kMostRewritesOfOneNode = 200, kMostWalksOfUsersRules = 32;
constexpr double kConstantTolerance = 1e-5;  // people write 1.41421 for the root of 2

bool are_nearly_equal(const TensorPtr& wanted, const TensorPtr& found) {
  if (!wanted || !found || wanted->type() != found->type()) return false;
  if (wanted->shape() != found->shape() && (wanted->count() != 1 || found->count() != 1)) return false;
  if (!is_float(wanted->type())) return identical(*wanted->view(found->shape()), *found);
  return std::ranges::equal(wanted->values<double>(), found->values<double>(), [](double a, double b) {
    return a == b || (std::isfinite(a) && std::fabs(a - b) <= kConstantTolerance * std::fabs(a));
  });
}

bool say_the_same(const Attribute& a, const Attribute& b) {
  const auto contents = [](const Attribute& one) {
    return std::tie(one.kind, one.integer, one.real, one.string, one.ints, one.floats, one.strings, one.types);
  };
  return contents(a) == contents(b) && a.reference == b.reference && a.graphs.empty() && b.graphs.empty() &&
         std::ranges::equal(a.tensors, b.tensors,
                            [](const auto& one, const auto& other) { return identical(*one, *other); });
}

bool is_constant_node(const Node& node) { return node.is("Constant") && node.attributes.size() == 1; }

// Whether its standard nodes have the same form and meaning where the walk is.
void check_fits_opset(Rewriter& rewriter, const Function& function) {
  const int64_t own = default_opset(function.opsets), here = rewriter.opset();
  for_each_node(*function.body, [&](const Node& node) {
    const auto changes_it = [&](const OpsetChange& change) {
      return change.up && is_on_the_way(change, node.op_type, std::min(own, here), std::max(own, here));
    };
    if (own != here && node.domain.empty() && std::ranges::any_of(opset_changes(), changes_it)) {
      throw Declined{rewriter.keep(text("the ", node.op_type, " in '", function.name, "' is of opset ", own,
                                        ", which differs from that of opset ", here))};
    }
  });
}

class UsersRule {
 public:
  UsersRule(const Function& find, const Function& put, SideTable<Node, int>& rewrites)
      : find_(find), put_(put), rewrites_(rewrites), root_(checked_root()), pattern_(pattern_of(*root_.output())) {
    for_each_value(*find.body, [&](const Value& value) {
      if (!slots_.contains(&value) && (value.is_input || value.is_output))
        throw mistake(text("its first result does not depend on '", value.name, "'"));
    });
  }

  const Value* operator()(Rewriter& rewriter, const Node& node) {
    if (node.op_type != root_.op_type || !node.output() || rewriter.obstacle(node).is_failure()) return nullptr;
    if (rewriter.constant(node.output())) return nullptr;
    Node call;
    const auto found = match(rewriter, node, pattern_, [&](const Match& candidate) {
      call.attributes.clear();
      return agrees(rewriter, candidate, call.attributes) && is_closed(candidate, node);
    });
    if (!found) return nullptr;
    matched.push_back(&node);
    if (++rewrites_[rewriter.model().all_nodes()[node.origin]] > kMostRewritesOfOneNode) throw loops();
    check_fits_opset(rewriter, find_);
    check_fits_opset(rewriter, put_);
    for (const Node* wanted : nodes_) {
      if (!is_constant_node(*wanted)) rewriter.take_over(*in_model(*found, *wanted->output())->producer);
    }
    call.origin = node.origin;
    for (const Declaration* input : find_.body->inputs) call.inputs.push_back(in_model(*found, *input->value));
    const std::vector<const Value*> results = rewriter.emit_function(put_, call);
    if (is_one_call(put_) && !results[0]->producer->definition) rewriter.define(*results[0]->producer, find_);
    for (size_t index = 0; index < results.size(); ++index) {
      const Value* old = in_model(*found, *find_.body->outputs[index]->value);
      if (is_read(old)) rewriter.replace(old, results[index]);
    }
    return rewriter.replace_outputs_as_given();
  }

  Error loops() const { return mistake("it loops, since what the rules put is found again without end"); }
  std::string_view name() const { return find_.name; }

  std::vector<const Node*> matched;

 private:
  Error mistake(std::string_view what) const { return {"option", text("the rule '", find_.name, "': ", what)}; }

  const Node& checked_root() const {
    const Graph &find = *find_.body, &put = *put_.body;
    if (find.inputs.size() != put.inputs.size() || find.outputs.size() != put.outputs.size())
      throw mistake(text("'", put_.name, "' must have as many inputs and results"));
    const Node* root = find.outputs.empty() ? nullptr : find.outputs[0]->value->producer;
    if (!root || is_constant_node(*root)) throw mistake("its first result must come from a node that is no Constant");
    for (const Node* node : find.nodes) {
      if (node->has_subgraphs || !node->output()) throw mistake(text("a ", node->op_type, " cannot be found"));
    }
    for (const Declaration* output : find.outputs) {
      if (!output->value->producer) throw mistake("one of its results is an input");
    }
    return *root;
  }

  // A node has the slot of its first output. Where a value stands again, its slot alone does.
  Pattern pattern_of(const Value& value) {
    if (value.place > 0) return pattern_of(*value.producer->output()).output(value.place);
    if (slots_.contains(&value)) return any(slots_[&value]);
    if (slot_count_ == Match::kSlots) throw mistake(text("it has over ", Match::kSlots, " inputs and nodes"));
    const int slot = slots_[&value] = slot_count_++;
    if (!value.producer) return any(slot);
    const Node& node = *nodes_.emplace_back(value.producer);
    for (const Value* output : node.outputs) slots_[output] = slot;
    if (is_constant_node(node)) return any_constant(slot);
    std::vector<Pattern> inputs;
    for (const Value* input : node.inputs) inputs.push_back(input ? pattern_of(*input) : any_or_none());
    return Pattern(node.op_type, std::move(inputs)).as(slot).shared();
  }

  const Value* in_model(const Match& found, const Value& value) const {
    const Value* first = found[slots_.at(&value)];
    return value.place > 0 ? first->producer->output(value.place) : first;
  }

  // Gathers in `given` the attributes that the rule takes as they come.
  bool agrees(Rewriter& rewriter, const Match& found, Attributes& given) const {
    return std::ranges::all_of(nodes_, [&](const Node* wanted) {
      const Value* value = in_model(found, *wanted->output());
      if (is_constant_node(*wanted))
        return are_nearly_equal(wanted->attributes[0].as_constant(), rewriter.constant(value));
      const Node& node = *value->producer;
      for (size_t index = 0; index < std::max(node.inputs.size(), wanted->inputs.size()); ++index) {
        if (!node.input(index) != !wanted->input(index)) return false;
      }
      // The number of a Split's outputs is part of what it does.
      if (node.domain != wanted->domain || (node.is("Split") && node.outputs.size() != wanted->outputs.size()))
        return false;
      const auto is_accounted_for = [&](const Attribute& own) {
        return wanted->find(own.name) || has_default_value(rewriter.analysis(), node, own);
      };
      return std::ranges::all_of(node.attributes, is_accounted_for) &&
             std::ranges::all_of(wanted->attributes,
                                 [&](const Attribute& one) { return has(rewriter, node, one, given); });
    });
  }

  static bool has(Rewriter& rewriter, const Node& node, const Attribute& wanted, Attributes& given) {
    const Attribute* written = node.find(wanted.name);
    auto own = written ? *written : default_attribute(rewriter.analysis(), node, wanted.name);
    if (wanted.reference.empty()) return own && say_the_same(wanted, *own);
    if (!own) return false;
    const auto earlier = std::ranges::find(given, wanted.reference, &Attribute::name);
    if (earlier != given.end()) return say_the_same(*earlier, *own);
    own->name = wanted.reference;
    given.push_back(std::move(*own));
    return true;
  }

  // Whether the nodes are in one graph, and nothing else reads what lies between them.
  bool is_closed(const Match& found, const Node& root) const {
    std::vector<const Node*> inside;
    std::vector<const Value*> results;
    for (const Node* wanted : nodes_) {
      if (!is_constant_node(*wanted)) inside.push_back(in_model(found, *wanted->output())->producer);
    }
    for (const Declaration* output : find_.body->outputs) results.push_back(in_model(found, *output->value));
    const auto is_inside = [&](const Use& use) { return std::ranges::count(inside, use.node) > 0; };
    return std::ranges::all_of(inside, [&](const Node* node) {
      return node->graph == root.graph && std::ranges::all_of(node->outputs, [&](const Value* output) {
               return !output || std::ranges::count(results, output) > 0 || output->all_uses(is_inside);
             });
    });
  }

  // Then what was found says what the new node computes, and shapes are known past it.
  bool is_one_call(const Function& put) const {
    if (put.body->nodes.size() != 1 || put.body->nodes[0]->rule) return false;
    const Node& node = *put.body->nodes[0];
    const auto is_passed_on = [&](const Attribute& attribute) {
      const Attribute* own = node.find(attribute.reference);
      return attribute.reference.empty() || (own && own->reference == own->name);
    };
    return std::ranges::equal(node.inputs, put.body->inputs, {}, {}, &Declaration::value) &&
           std::ranges::equal(node.outputs, put.body->outputs, {}, {}, &Declaration::value) &&
           std::ranges::all_of(nodes_,
                               [&](const Node* one) { return std::ranges::all_of(one->attributes, is_passed_on); });
  }

  const Function &find_, &put_;
  SideTable<Node, int>& rewrites_;  // by the node that was there when the walk began
  std::unordered_map<const Value*, int> slots_;
  int slot_count_ = 0;
  std::vector<const Node*> nodes_;  // of `find_`
  const Node& root_;
  Pattern pattern_;
};

}  // namespace

bool apply_users_rules(Session& session) {
  const auto& functions = session.model.rules;
  if (functions.empty() || session.model.has_training_info) return false;
  SideTable<Node, int> rewrites;
  std::deque<UsersRule> states;
  std::deque<RewriteRule::WithState> closures;
  std::vector<RewriteRule> rules;
  for (size_t index = 0; index < functions.size(); index += 2) {
    closures.emplace_back(std::ref(states.emplace_back(*functions[index], *functions[index + 1], rewrites)));
    rules.push_back({session.keep(text("rules[", index / 2, "]")), Pass::kLower, "", nullptr,
                     kOfUser | kOnEveryNode | kOnAnyNode, &closures.back()});
  }
  int walks = 0;
  for (; walk_with_only(session, rules) > 0; ++walks) {
    for (UsersRule& rule : states) {
      if (walks == kMostWalksOfUsersRules && !rule.matched.empty()) throw rule.loops();
      rule.matched.clear();
    }
  }
  session.skipped_rewrites.clear();
  for (const UsersRule& rule : states) {
    if (rule.matched.empty()) continue;
    const Node& node = *rule.matched[0];
    const char* why = session.not_lowered.at(node);
    session.skipped_rewrites.push_back(text("The rule '", rule.name(), "' was not applied at ", node.op_type, " '",
                                            node.label(), "': ", why ? why : "the new node would fail"));
  }
  return walks > 0;
}

// A converter's profile gives way to an operator that the user's own rule has put there.
const Value* spell_out_definition(Rewriter& rewriter, const Node& node) {
  if (!node.definition) return nullptr;
  const Objection objection = *rewriter.objection();
  if (objection.clause == Objection::Clause::kRank || (objection.of_converter && node.is_new && !node.rule))
    return nullptr;
  check_fits_opset(rewriter, *node.definition);
  return rewriter.replace_outputs(rewriter.emit_function(*node.definition, node));
}

}  // namespace ofn
