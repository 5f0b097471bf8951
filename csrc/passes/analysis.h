// Works out the facts of values, one node at a time. It never edits a graph.
#pragma once

#include "ops/registry.h"
#include "passes/session.h"

namespace ofn {

class Analysis {
 public:
  // Why a body is entered.
  enum class Visit {
    kGeneral,  // with facts that hold for every run, so the driver may edit it
    kCall,     // with the facts of one call of a function
    kTrial,    // with a guess at a loop's types, or with the values of one iteration
  };

  // `walk_body` is how the driver walks a subgraph in a general visit.
  Analysis(Session& session, std::function<void(Graph&)> walk_body);

  // Starts on the main graph or, with no knowledge of its callers, on a function.
  void begin(const Function* function);
  void bind_rule(Node& node) const;
  void analyse(Node& node);

  // Completes `facts` with fresh symbols and with what may be believed of the declaration, and gives them to `value`.
  void assign(Value& value, Facts facts, std::string_view origin);
  void assign_initializers(const Graph& graph);

  // Analyses a subgraph whose inputs have their facts.
  void enter(Graph& body, bool trial = false);
  bool is_general() const { return context_.visit == Visit::kGeneral; }
  bool is_trial() const { return context_.visit == Visit::kTrial; }
  bool may_visit_more() const { return session.body_visits_left > 0; }

  int64_t opset() const { return context_.opset; }
  Op op(const Node& node) const { return op_of(node, opset(), session.runtime); }

  Session& session;
  DimPool& dims;
  int64_t load_failures = 0;  // nodes met so far, in any visit, that a loader would refuse

 private:
  struct Context {
    Visit visit = Visit::kGeneral;
    const Function* function = nullptr;
    const Node* call = nullptr;  // with its own references already resolved
    int64_t opset = 0;
    bool always_runs = true;
  };

  void assign_graph_input(const Declaration& input);
  void complete_elements(Facts& facts, std::string_view origin);
  Node with_references_resolved(const Node& node) const;
  void derive(Node& node, Op& op);
  void analyse_call(const Node& call, Op& op);
  void analyse_nodes(Graph& body);
  const Opsets& opsets() const { return context_.function ? context_.function->opsets : session.model.opsets; }

  std::function<void(Graph&)> walk_body_;
  Context context_;
  std::optional<WouldFail> failure_in_call_;
};

// The facts of a body's result as its surroundings may know them: without pointers to the body's values.
Facts exported(const Op& op, Facts facts);

}  // namespace ofn
