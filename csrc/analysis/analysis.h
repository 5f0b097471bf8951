// Works out the facts of values, one node at a time. It never edits a graph.
//
// A walk goes through the nodes in order, so the facts of a value hold once the walk has passed its producer. Before
// that they are left over from an earlier walk, a call or a turn of a loop, and mean nothing.
#pragma once

#include "ir/side_table.h"
#include "ops/registry.h"

namespace ofn {

// Why the analysis could not see a node through.
struct Obstacle {
  enum class Kind {
    kNone,
    kNotProved,
    kPastLimit,
    kBadValues,  // it fails, as only running it shows
    kMustFail,   // it fails, and a loader that sees its shapes refuses the model
    kIllegal,    // a loader refuses it too, but a runtime might run it
    kMisread,    // it runs, but a loader may infer another shape for it, or refuse it
  };
  Kind kind = Kind::kNone;
  const char* why = "";

  explicit operator bool() const { return kind != Kind::kNone; }
  bool forbids_edits() const { return kind >= Kind::kBadValues; }
  bool is_failure() const { return kind >= Kind::kBadValues && kind <= Kind::kIllegal; }
  bool troubles_loaders() const { return kind >= Kind::kMustFail; }
};

class Analysis;
class ControlFlow;

struct AnalysisHooks {
  // If every input is constant, gives the outputs their values where it can, and answers true.
  std::function<bool(Op&)> evaluate;
  // Has the last word on each node's doubts and obstacle.
  void (*inspect)(const Analysis&, Op&, Obstacle&);
};

class Analysis {
 public:
  Analysis(const Model& model, Runtime& runtime, AnalysisHooks hooks);

  // What the last walk found.
  const Facts& facts(const Value& value) const { return facts_.at(value).facts; }
  const Facts& result(const Graph& body, size_t index) const { return facts(*body.outputs[index]->value); }
  // The same in the light of what the nodes so far demand. The answer may change when the walk goes on.
  const Facts& current(const Value& value) const {
    const Known& known = facts_.at(value);
    if (known.version != dim_pools_.back().version()) bring_up_to_date(value);
    return known.is_outdated ? *known.refreshed : known.facts;
  }
  const Obstacle& obstacle(const Node& node) const { return notes_.at(node).obstacle; }
  bool was_walked(const Graph& graph) const { return graph_notes_.at(graph).was_walked; }
  // Whether it has a node that must fail, as far as its latest visit saw.
  bool must_fail(const Graph& graph) const { return graph_notes_.at(graph).must_fail; }
  bool ran_out_of_visits() const { return body_visits_left_ <= 0; }

  // A whole walk, for a caller that edits nothing.
  void walk_model();

  // The steps of a walk. It calls `walk` on the main graph and then on each function, knowing nothing of its callers.
  void for_each_root(const std::function<void(const Graph&)>& walk);
  void begin_graph(const Graph& graph, bool counts_as_walked = true);
  void analyse(const Node& node);
  // For a node that may never be in the graph, so its demands prove nothing.
  void analyse_draft(const Node& node);

  // The analysis of one node, for a caller that walks the node's bodies itself.
  class Step {
   public:
    Step(Analysis& analysis, const Node& node);
    ~Step();
    // Those that the analysis knows how the node runs.
    void for_each_body(const std::function<void(const Graph&)>& walk);
    // The others, of whose inputs nothing is known.
    void for_each_unknown_body(const std::function<void(const Graph&)>& walk);
    void finish();

   private:
    template <class Action>
    void attempt(Action action);
    void learn_demands();

    Analysis& analysis_;
    std::unique_ptr<Node> resolved_;  // the node with its references to a function's attributes filled in
    Op op_;
    std::vector<Facts> own_inputs_;  // copies, where a body is analysed in between
    Obstacle obstacle_;
    std::unique_ptr<ControlFlow> flow_;
  };

  // Completes `facts` with fresh symbols and with what may be believed of the declaration, and gives them to `value`.
  void assign(const Value& value, Facts facts, std::string_view origin);
  void assign_as_is(const Value& value, Facts facts) {
    Known& known = facts_[value];
    known.facts = std::move(facts);
    known.version = 0;
    known.is_outdated = false;
  }

  // Where the walk is.
  const Opsets& opsets() const { return context_.function ? context_.function->opsets : model.opsets; }
  int64_t opset() const { return context_.opset; }
  const Function* function() const { return context_.function; }
  bool is_in_function() const { return context_.function; }
  bool always_runs() const { return context_.always_runs; }
  bool is_general() const { return context_.visit == Visit::kGeneral; }
  bool is_trial() const { return context_.visit == Visit::kTrial; }
  Op op(const Node& node) const;
  DimPool& dims() { return dim_pools_.back(); }

  // Analyses a body whose inputs have a guess at a loop's types, or the values of one turn. The caller keeps a
  // scope, since the body may not run.
  void try_body(const Graph& body);

  // A costly evaluation failed, and would again.
  bool gave_up_on(const Node& node) const { return notes_.at(node).gave_up; }
  void give_up_on(const Node& node) { notes_[node].gave_up |= is_general(); }
  void forget_nodes() { notes_ = {}; }

  // Which axes of the inputs have one size because they have one name. Of those, only a cache may be empty.
  enum class Trust { kNoName, kBatch, kAllNames };
  static constexpr std::string_view kBatchName = "batch";

  const Model& model;
  Runtime& runtime;
  Trust trust = Trust::kNoName;

 private:
  enum class Visit {
    kGeneral,  // with facts that hold for every run
    kCall,     // with the facts of one call of a function
    kTrial,
  };
  struct Context {
    Visit visit = Visit::kGeneral;
    const Function* function = nullptr;
    const Node* call = nullptr;  // with its own references already resolved
    int64_t opset = 0;
    bool always_runs = true;
    bool never_runs = false;
  };

  struct Notes {
    Obstacle obstacle;
    bool gave_up = false;
  };
  struct GraphNotes {
    bool was_walked = false, must_fail = false;
  };
  struct Known {
    Facts facts;
    uint64_t version = 0;  // of the dimensions, when the next two were worked out
    bool is_outdated = false;
    std::unique_ptr<Facts> refreshed;
  };

  void assign_graph_inputs();
  void refresh(Facts& facts) const;
  void bring_up_to_date(const Value& value) const;
  void complete_elements(Facts& facts, std::string_view origin);
  std::unique_ptr<Node> with_references_resolved(const Node& node) const;
  void derive(Op& op);
  Obstacle analyse_call(Op& op);
  void analyse_graph(const Graph& graph);

  AnalysisHooks hooks_;
  Context context_;
  mutable SideTable<Value, Known> facts_;
  SideTable<Node, Notes> notes_;
  SideTable<Graph, GraphNotes> graph_notes_;
  std::deque<DimPool> dim_pools_;  // one for each walk, so that no walk knows more than a new run would
  int64_t body_visits_left_;       // for calls, for the types of loops, and for constant loops
  bool is_drafting_ = false;
  Obstacle trouble_in_call_;
};

// The facts of a body's result as its surroundings may know them: without pointers to the body's values.
Facts exported(const Op& op, Facts facts);

// Gives a small integer or boolean output its elements as expressions.
void evaluate_symbolically(const OpRule& rule, Op& op);

// The tensor that the file holds for this value, as an initializer or in a Constant node. Otherwise null.
TensorPtr stored_constant(const Analysis& analysis, const Value& value);

}  // namespace ofn
