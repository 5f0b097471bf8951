#include "analysis/analysis.h"

#include "analysis/control_flow.h"
#include "ir/limits.h"
#include "ir/name_map.h"

namespace ofn {
namespace {

// Unknown elements of tensors up to this size get symbols, so that two reads of one are known to be equal.
constexpr int64_t kNamedElements = 8;

bool has_references(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) { return !attribute.reference.empty(); });
}

// Whose body gives the facts of its results.
const Function* function_of(const Node& node) { return node.callee || node.rule ? node.callee : node.definition; }

// What a very large node costs to analyse, beyond the one visit that any node does.
int64_t extra_visits(const Node& node) {
  auto size = int64_t(32 * (node.inputs.size() + node.outputs.size()));
  for (const Attribute& attribute : node.attributes) size += 64 + attribute.list_size() + std::ssize(attribute.string);
  return size / 512;
}

// Of an operator that no runtime ships, the rank that a branch or a body declares for its result is its only
// definition.
bool is_result_of_custom_operator(const Value& value) {
  const Node* node = value.producer;
  if (!node || node->callee || !value.is_output || value.graph->role != Graph::Role::kSubgraph) return false;
  return !node->domain.empty() && !node->domain.starts_with("ai.onnx") && !node->domain.starts_with("com.m");
}

void check_sizes(const Op& op) {
  for (const Facts& output : op.outputs) {
    if (!output.type.shape) continue;
    for (const Dim dim : *output.type.shape)
      require(!dim.is_constant() || dim.value() >= 0, "its result has a negative size");
  }
}

Obstacle obstacle_of(const WouldFail& failure, const Op& op) {
  using enum Obstacle::Kind;
  if (failure.cause == WouldFail::Cause::kValues) return {kBadValues, failure.why};
  // Runtimes let much pass on an empty tensor, and Concat checks none.
  const auto is_empty = [](const Facts* input) { return input && is_surely_empty(input->type); };
  const bool may_run = failure.cause == WouldFail::Cause::kForm || std::ranges::any_of(op.inputs, is_empty) ||
                       lists("CenterCropPad Concat", op.node.op_type);
  return {may_run ? kIllegal : kMustFail, failure.why};
}

}  // namespace

Facts exported(const Op& op, Facts facts) {
  facts.held_by = nullptr;
  if (facts.items) {
    charge_for_items(op.runtime, *facts.items);
    facts.items = std::make_shared<std::vector<Facts>>(*facts.items);
    for (Facts& item : *facts.items) item = exported(op, std::move(item));
  }
  return facts;
}

TensorPtr stored_constant(const Analysis& analysis, const Value& value) {
  const Node* node = value.producer;
  if (node && node->is_new && node->op_type == "Constant") {
    return node->attributes[0].name == "value" ? node->attributes[0].tensors[0] : nullptr;
  }
  const TensorPtr& tensor = analysis.facts(value).constant;
  if (!tensor || (node && !node->is("Constant")) || tensor->is_sparse()) return nullptr;
  return tensor;
}

Analysis::Analysis(const Model& walked, Runtime& services, AnalysisHooks hooks)
    : model(walked),
      runtime(services),
      hooks_(std::move(hooks)),
      body_visits_left_(limits::body_visits(int64_t(walked.all_nodes().size()))) {}

Op Analysis::op(const Node& node) const {
  Op op(node, node.former_opset ? node.former_opset : opset(), runtime);
  op.inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) op.inputs.push_back(input ? &current(*input) : nullptr);
  return op;
}

void Analysis::walk_model() {
  for_each_root([&](const Graph& root) { analyse_graph(root); });
}

void Analysis::for_each_root(const std::function<void(const Graph&)>& walk) {
  dim_pools_.emplace_back();
  context_ = {.opset = default_opset(model.opsets)};
  assign_graph_inputs();
  walk(*model.graph);
  // Analysing a call overwrites the facts in the function's body, so each body comes after its callers.
  for (const Function* function : model.callers_first) {
    context_ = {.function = function, .opset = default_opset(function->opsets), .always_runs = false};
    const DimPool::Scope scope(dims());
    for (const Declaration* input : function->body->inputs) assign(*input->value, {}, function->name);
    walk(*function->body);
  }
  context_ = {.opset = default_opset(model.opsets)};
}

// Each axis is its own symbol. Exporters give one name to sizes that differ, and runtimes run such models.
void Analysis::assign_graph_inputs() {
  NameMap<int64_t> bearers;
  for (const Declaration* input : model.graph->inputs)
    with_dims(input->type, [&](DeclaredDim& dim) { ++bearers[dim.name]; });
  NameMap<Dim> trusted;
  const auto symbol_for = [&](std::string_view name) {
    const bool is_batch = trust == Trust::kBatch && name == kBatchName;
    if (!is_batch && trust != Trust::kAllNames)
      return dims().symbol({SymbolSource::Kind::kNamedDim, name, bearers[name] == 1});
    Dim& symbol = trusted[name];
    const bool may_be_empty = name.find("past") != name.npos || name.find("cache") != name.npos;
    if (symbol.is_unknown())
      symbol = dims().symbol({SymbolSource::Kind::kNamedDim, name, true}, {may_be_empty ? 0 : 1, limits::kLargestDim});
    return symbol;
  };
  for (const Declaration* input : model.graph->inputs) {
    Facts facts = Facts::of(believe(input->type, true));
    for (size_t axis = 0; facts.type.shape && axis < facts.type.shape->size(); ++axis) {
      const DeclaredDim& dim = (*input->type.shape)[axis];
      if (dim.is_fixed()) continue;
      (*facts.type.shape)[axis] = dim.has_real_name()
                                      ? symbol_for(dim.name)
                                      : dims().symbol({SymbolSource::Kind::kInputDim, input->value->name});
    }
    assign(*input->value, std::move(facts), input->value->name);
  }
}

void Analysis::refresh(Facts& facts) const {
  for (auto* dims : {&facts.type.shape, &facts.elements}) {
    for (size_t index = 0; *dims && index < (*dims)->size(); ++index) {
      Dim& dim = (**dims)[index];
      if (dim.expr()) dim = dim.expr()->pool->current(dim);
    }
  }
}

void Analysis::bring_up_to_date(const Value& value) const {
  const auto is_current = [](const std::optional<Shape>& dims) {
    return !dims ||
           std::ranges::all_of(*dims, [](Dim dim) { return !dim.expr() || dim.expr()->pool->current(dim) == dim; });
  };
  Known& known = facts_[value];
  known.version = dim_pools_.back().version();
  known.is_outdated = known.version != 0 && !(is_current(known.facts.type.shape) && is_current(known.facts.elements));
  if (!known.is_outdated) return;
  if (!known.refreshed) known.refreshed = std::make_unique<Facts>();
  refresh(*known.refreshed = known.facts);
}

void Analysis::begin_graph(const Graph& graph, bool counts_as_walked) {
  graph_notes_[graph].was_walked |= counts_as_walked && is_general();
  graph_notes_[graph].must_fail = false;
  for (const Value* value : graph.initializers) {
    // From IR 4 on, an initializer that is also an input is only a default.
    const bool overridable = value->is_input && (model.ir_version >= 4 || graph.role != Graph::Role::kMain);
    if (!overridable) assign_as_is(*value, Facts::of(value->initializer));
  }
}

void Analysis::assign(const Value& value, Facts facts, std::string_view origin) {
  // A function's annotations describe one of its calls, not all. An annotated rank may be stale, and runtimes do not
  // check it.
  if (value.declaration && !context_.function) {
    const DeclaredType& declared = value.declaration->type;
    if (facts.type.kind == TypeKind::kUnknown) {
      facts.type = believe(declared, false);
      if (!is_result_of_custom_operator(value)) facts.type = without_shapes(facts.type);
    }
    if (facts.type.kind == TypeKind::kTensor && !is_known(facts.type.elem)) facts.type.elem = declared.elem;
  }
  if (facts.type.shape && !facts.constant) {
    for (Dim& dim : *facts.type.shape) {
      if (dim.is_unknown()) dim = dims().symbol({SymbolSource::Kind::kDerivedDim, origin});
      if (!is_drafting_) dims().learn_is_size(dim);
    }
  }
  if (!facts.constant) complete_elements(facts, origin);
  assign_as_is(value, std::move(facts));
}

void Analysis::complete_elements(Facts& facts, std::string_view origin) {
  const ElemType elem = facts.type.elem;
  const bool may_be_sizes = elem == ElemType::kInt64 || elem == ElemType::kInt32;
  if ((!facts.elements && !may_be_sizes) || !can_be_symbolic(facts.type)) {
    facts.elements.reset();
    return;
  }
  const int64_t count = *static_count(facts.type);
  if (!facts.elements && (count > kNamedElements || count == 0)) return;
  if (!facts.elements) facts.elements.emplace(count);

  const Bounds range{lowest(elem), highest(elem)};
  for (Dim& element : *facts.elements) {
    if (!prove_fits(element, range))
      element = count <= kNamedElements ? dims().symbol({SymbolSource::Kind::kElement, origin}, range) : Dim();
  }
  if (const auto values = static_shape(*facts.elements)) {
    facts.constant = Tensor::of(elem, *static_shape(*facts.type.shape), *values);
    facts.elements.reset();
  }
}

std::unique_ptr<Node> Analysis::with_references_resolved(const Node& node) const {
  if (!context_.call || !has_references(node)) return nullptr;
  auto resolved = std::make_unique<Node>(node);
  Node& bound = *resolved;
  bound.attributes.clear();
  for (const Attribute& attribute : node.attributes) {
    const Attribute* given = attribute.reference.empty() ? &attribute : context_.call->find(attribute.reference);
    for (const Attribute& fallback : context_.function->defaults) {
      if (!given && fallback.name == attribute.reference) given = &fallback;
    }
    if (!given) continue;
    // A graph that is passed in reads the caller's values, so such a reference stays and the node has no rule.
    bound.attributes.push_back(given->kind == Attribute::Kind::kGraph ? attribute : *given);
    bound.attributes.back().name = attribute.name;
  }
  bound.rule = find_rule(bound, opsets());
  return resolved;
}

template <class Action>
void Analysis::Step::attempt(Action action) {
  try {
    action();
  } catch (const WouldFail& failure) {
    obstacle_ = obstacle_of(failure, op_);
  } catch (const Declined& declined) {
    obstacle_ = {declined.past_limit ? Obstacle::Kind::kPastLimit : Obstacle::Kind::kNotProved, declined.why};
  }
}

Analysis::Step::Step(Analysis& analysis, const Node& written)
    : analysis_(analysis),
      resolved_(analysis.with_references_resolved(written)),
      op_(analysis.op(resolved_ ? *resolved_ : written)) {
  const Node& node = op_.node;
  if (!analysis.is_general())
    analysis.body_visits_left_ -= extra_visits(written) + (resolved_ ? extra_visits(node) : 0);
  op_.outputs.resize(node.outputs.size());
  if (node.has_subgraphs || function_of(node)) {
    own_inputs_.reserve(op_.inputs.size());
    for (const Facts*& input : op_.inputs) {
      if (input) input = &own_inputs_.emplace_back(*input);
    }
  }
  attempt([&] {
    if (function_of(node)) {
      obstacle_ = analysis.analyse_call(op_);
    } else if (node.rule && node.rule->has(kControlFlow)) {
      flow_ = std::make_unique<ControlFlow>(analysis, op_);
    } else if (node.rule) {
      analysis.derive(op_);
    }
  });
}

Analysis::Step::~Step() = default;

void Analysis::Step::for_each_body(const std::function<void(const Graph&)>& walk) {
  if (!flow_) return;
  Context& context = analysis_.context_;
  const Context outer = context;
  context.always_runs = false;
  for (const Graph* body : flow_->bodies) {
    const DimPool::Scope scope(analysis_.dims());
    context.never_runs = outer.never_runs || flow_->is_dead(*body);
    flow_->assign_inputs();
    walk(*body);
  }
  context = outer;
}

void Analysis::Step::for_each_unknown_body(const std::function<void(const Graph&)>& walk) {
  if (flow_) return;
  const bool outer_runs = std::exchange(analysis_.context_.always_runs, false);
  op_.node.for_each_subgraph([&](const Graph& body) {
    const DimPool::Scope scope(analysis_.dims());
    for (const Declaration* input : body.inputs) analysis_.assign(*input->value, {}, op_.node.op_type);
    walk(body);
  });
  analysis_.context_.always_runs = outer_runs;
}

void Analysis::Step::learn_demands() {
  DimPool& dims = analysis_.dims();
  for (const Demand& demand : op_.demands) dims.learn(demand);
  if (dims.version() == 0) return;
  for (Facts& output : op_.outputs) analysis_.refresh(output);
}

void Analysis::Step::finish() {
  if (flow_) attempt([&] { flow_->conclude(); });
  const auto forget_shapes_of_failure = [&] {
    for (Facts& output : op_.outputs) {
      const Doubts doubts = output.doubts;
      output = Facts::of(without_shapes(output.type));
      output.doubts = doubts;
    }
  };
  analysis_.hooks_.inspect(analysis_, op_, obstacle_);
  if (obstacle_.troubles_loaders() && obstacle_.is_failure()) forget_shapes_of_failure();
  if (obstacle_.troubles_loaders() && !analysis_.is_drafting_) {
    // What never runs may as well be taken to fail.
    if (obstacle_.kind == Obstacle::Kind::kMustFail || analysis_.context_.never_runs)
      analysis_.graph_notes_[*op_.node.graph].must_fail = true;
    if (analysis_.context_.visit == Visit::kCall) analysis_.trouble_in_call_ = obstacle_;
  }

  bool from_shapes = false;
  Doubts doubts = 0;
  for (const Facts* input : op_.inputs) {
    from_shapes |= input && input->from_shapes;
    doubts |= input ? input->doubts : 0;
  }
  if (!obstacle_.forbids_edits() && !analysis_.is_drafting_) learn_demands();
  const Node& node = op_.node;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    Facts& facts = op_.outputs[index];
    facts.from_shapes |= from_shapes && (facts.constant || facts.items);
    facts.doubts |= doubts | (facts.type.kind == TypeKind::kUnknown ? kPastUnknownOperator : 0);
    if (node.outputs[index]) analysis_.assign(*node.outputs[index], std::move(facts), node.op_type);
  }
  if (analysis_.is_general()) analysis_.notes_[node].obstacle = obstacle_;
}

void Analysis::analyse(const Node& node) {
  Step step(*this, node);
  if (node.has_subgraphs) step.for_each_body([&](const Graph& body) { analyse_graph(body); });
  step.finish();
}

void Analysis::analyse_draft(const Node& node) {
  const bool was_drafting = std::exchange(is_drafting_, true);
  analyse(node);
  is_drafting_ = was_drafting;
}

void Analysis::derive(Op& op) {
  op.node.rule->infer(op);
  check_sizes(op);
  if (!hooks_.evaluate(op)) evaluate_symbolically(*op.node.rule, op);
}

Obstacle Analysis::analyse_call(Op& op) {
  const Function& callee = *function_of(op.node);
  const Graph& body = *callee.body;
  if (ran_out_of_visits()) throw Declined{"it calls more nodes than the limit allows", true};
  const Context outer = context_;
  const Obstacle outer_trouble = std::exchange(trouble_in_call_, {});
  context_ = {is_trial() ? Visit::kTrial : Visit::kCall, &callee, &op.node, default_opset(callee.opsets), false};
  for (size_t index = 0; index < body.inputs.size(); ++index)
    assign_as_is(*body.inputs[index]->value, op.has(index) ? op.in(index) : Facts{});
  analyse_graph(body);
  context_ = outer;
  const Obstacle trouble = std::exchange(trouble_in_call_, outer_trouble);
  for (size_t index = 0; index < std::min(body.outputs.size(), op.outputs.size()); ++index)
    op.outputs[index] = exported(op, result(body, index));
  return trouble ? Obstacle{must_fail(body) ? Obstacle::Kind::kMustFail : Obstacle::Kind::kMisread, trouble.why}
                 : trouble;
}

void Analysis::try_body(const Graph& body) {
  const Context outer = context_;
  context_.always_runs = false;
  context_.visit = Visit::kTrial;
  analyse_graph(body);
  context_ = outer;
}

void Analysis::analyse_graph(const Graph& graph) {
  runtime.poll();
  if (!is_general()) {
    body_visits_left_ -=
        int64_t(1 + graph.nodes.size() + graph.inputs.size() + graph.outputs.size() / 8 + graph.initializers.size());
  }
  begin_graph(graph);
  for (const Node* node : graph.nodes) analyse(*node);
}

}  // namespace ofn
