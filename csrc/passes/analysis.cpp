#include "passes/analysis.h"

#include "passes/constant_fold.h"
#include "passes/control_flow.h"
#include "passes/fold_shapes.h"

namespace ofn {
namespace {

// Unknown elements of tensors up to this size get symbols, so that two reads of one are known to be equal.
constexpr int64_t kNamedElements = 8;

bool has_references(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) { return !attribute.reference.empty(); });
}

// What a very large node costs to analyse, beyond the one visit that any node does.
int64_t extra_visits(const Node& node) {
  auto size = int64_t(32 * (node.inputs.size() + node.outputs.size()));
  for (const Attribute& attribute : node.attributes) size += 64 + attribute.list_size() + std::ssize(attribute.string);
  return size / 512;
}

void check_sizes(const Op& op) {
  for (const Facts& output : op.outputs) {
    if (!output.type.shape) continue;
    for (const Dim dim : *output.type.shape)
      require(!dim.is_constant() || dim.value() >= 0, "its result has a negative size");
  }
}

// PyTorch guards a Squeeze with an If, and a loader checks that branch too.
void check_guarded_squeeze(const Op& op) {
  require(!op.node.is("Squeeze") || !op.in(0).loader_knows_more || static_count(op.in(0).type),
          "a loader may know that it cannot run", WouldFail::Cause::kUnseen);
}

// Where a rule has all that it could need and still leaves a size open, a loader takes a side.
void note_undecided_sizes(Op& op) {
  const auto is_enough = [](const Facts* input) {
    return !input || input->constant || (is_float(input->type.elem) && static_count(input->type));
  };
  Facts& first = op.outputs[0];
  if (first.type.kind != TypeKind::kTensor || static_count(first.type) || op.node.rule->has(kSizedByValues)) return;
  if (!std::ranges::all_of(op.inputs, is_enough)) return;
  for (Facts& output : op.outputs) output.loader_knows_more = true;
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

Analysis::Analysis(Session& shared, std::function<void(Graph&)> walk_body)
    : session(shared), dims(shared.dim_pools.emplace_back()), walk_body_(std::move(walk_body)) {}

void Analysis::begin(const Function* function) {
  context_ = {.function = function, .always_runs = !function};
  context_.opset = default_opset(opsets());
  for (const Declaration* input : (function ? function->body : session.model.graph)->inputs) {
    function ? assign(*input->value, {}, function->name) : assign_graph_input(*input);
  }
}

void Analysis::assign_graph_input(const Declaration& input) {
  Facts facts = Facts::of(believe(input.type, true));
  for (size_t axis = 0; facts.type.shape && axis < facts.type.shape->size(); ++axis) {
    const DeclaredDim& declared = (*input.type.shape)[axis];
    if (declared.is_fixed()) continue;
    (*facts.type.shape)[axis] = declared.has_real_name()
                                    ? dims.named(declared.name)
                                    : dims.symbol({SymbolSource::Kind::kInputDim, input.value->name});
  }
  assign(*input.value, std::move(facts), input.value->name);
}

void Analysis::assign_initializers(const Graph& graph) {
  for (Value* value : graph.initializers) {
    // From IR 4 on, an initializer that is also an input is only a default.
    const bool overridable = value->is_input && (session.model.ir_version >= 4 || graph.role != Graph::Role::kMain);
    if (!overridable) value->facts = Facts::of(value->initializer);
  }
}

void Analysis::assign(Value& value, Facts facts, std::string_view origin) {
  // A function's annotations describe one of its calls, not all.
  if (value.declaration && !context_.function) {
    const DeclaredType& declared = value.declaration->type;
    if (facts.type.kind == TypeKind::kUnknown) facts.type = believe(declared, false);
    if (facts.type.kind == TypeKind::kTensor && !is_known(facts.type.elem)) facts.type.elem = declared.elem;
  }
  if (facts.type.shape && !facts.constant) {
    for (Dim& dim : *facts.type.shape) {
      if (dim.is_unknown()) dim = dims.symbol({SymbolSource::Kind::kDerivedDim, origin});
      if (context_.always_runs) learn_is_size(dim);
    }
  }
  if (!facts.constant) complete_elements(facts, origin);
  value.facts = std::move(facts);
}

void Analysis::complete_elements(Facts& facts, std::string_view origin) {
  const ElemType elem = facts.type.elem;
  const bool may_be_sizes = elem == ElemType::kInt64 || elem == ElemType::kInt32;
  if ((!facts.elements && !may_be_sizes) || !can_be_symbolic(facts.type)) return facts.elements.reset();
  const int64_t count = *static_count(facts.type);
  if (!facts.elements && (count > kNamedElements || count == 0)) return;
  if (!facts.elements) facts.elements.emplace(count);

  const Bounds range{lowest(elem), highest(elem)};
  for (Dim& element : *facts.elements) {
    if (!prove_fits(element, range))
      element = count <= kNamedElements ? dims.symbol({SymbolSource::Kind::kElement, origin}, range) : Dim();
  }
  if (const auto values = static_shape(*facts.elements)) {
    facts.constant = Tensor::of(elem, *static_shape(*facts.type.shape), *values);
    facts.elements.reset();
  }
}

void Analysis::bind_rule(Node& node) const {
  if (!std::exchange(node.rule_is_bound, true)) node.rule = find_rule(node, opsets());
}

Node Analysis::with_references_resolved(const Node& node) const {
  Node bound = node;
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
  return bound;
}

void Analysis::analyse(Node& written) {
  std::optional<Node> resolved;
  if (context_.call && has_references(written)) resolved = with_references_resolved(written);
  Node& node = resolved ? *resolved : written;
  if (!is_general()) session.body_visits_left -= extra_visits(written) + (resolved ? extra_visits(node) : 0);
  Op op = this->op(node);
  op.outputs.resize(node.outputs.size());

  Leftover leftover;
  try {
    derive(node, op);
  } catch (const WouldFail& failure) {
    leftover = {Leftover::Cause::kWouldFail, failure.why, failure.cause};
    load_failures += failure.cause != WouldFail::Cause::kValues;
    if (context_.visit == Visit::kCall && failure.cause != WouldFail::Cause::kValues) failure_in_call_ = failure;
    for (Facts& output : op.outputs) {
      if (failure.cause != WouldFail::Cause::kShapes) continue;
      // A loader that does not see the fault goes on with some shape.
      output = Facts::of(without_shapes(output.type));
      output.loader_knows_more = true;
    }
  } catch (const Declined& declined) {
    leftover = {declined.past_limit ? Leftover::Cause::kPastLimit : Leftover::Cause::kDeclined, declined.why};
  }

  Facts inputs;
  for (const Facts* input : op.inputs) {
    if (!input) continue;
    inputs.from_shapes |= input->from_shapes;
    inputs.inherit_doubts(*input);
  }
  // ONNX Runtime infers through its own operators.
  const bool is_runtime_op = node.domain == "com.microsoft" || node.domain == "ai.onnx.ml";
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    Facts& facts = op.outputs[index];
    facts.from_shapes |= inputs.from_shapes && (facts.constant || facts.items);
    facts.inherit_doubts(inputs);
    facts.past_unknown_op |= facts.type.kind == TypeKind::kUnknown;
    facts.loader_knows_more |= is_runtime_op && !facts.type.shape;
    if (node.outputs[index]) assign(*node.outputs[index], std::move(facts), node.op_type);
  }
  if (!is_general()) return;
  node.leftover = leftover;
  node.foldable = is_foldable(node, session);
}

void Analysis::derive(Node& node, Op& op) {
  if (node.callee) return analyse_call(node, op);
  if (!node.rule) return;
  if (node.rule->has(kControlFlow)) return analyse_control_flow(*this, node, op);
  node.rule->infer(op);
  check_sizes(op);
  if (!context_.always_runs) check_guarded_squeeze(op);
  note_undecided_sizes(op);
  if (!evaluate_constants(*this, node, op)) evaluate_symbolically(*node.rule, op);
}

void Analysis::analyse_call(const Node& call, Op& op) {
  Graph& body = *call.callee->body;
  if (!may_visit_more()) throw Declined{"it calls more nodes than the limit allows", true};
  const Context outer = context_;
  const auto outer_failure = std::exchange(failure_in_call_, std::nullopt);
  context_ = {outer.visit == Visit::kTrial ? Visit::kTrial : Visit::kCall, call.callee, &call,
              default_opset(call.callee->opsets), false};
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    body.inputs[index]->value->facts = op.has(index) ? op.in(index) : Facts{};
  }
  analyse_nodes(body);
  context_ = outer;
  const auto failure = std::exchange(failure_in_call_, outer_failure);
  for (size_t index = 0; index < std::min(body.outputs.size(), op.outputs.size()); ++index) {
    op.outputs[index] = exported(op, body.result(index));
  }
  if (failure) throw failure->cause == WouldFail::Cause::kDivisor ? WouldFail{failure->why} : *failure;
}

void Analysis::enter(Graph& body, bool trial) {
  const Context outer = context_;
  context_.always_runs = false;
  if (trial) context_.visit = Visit::kTrial;
  is_general() ? walk_body_(body) : analyse_nodes(body);
  context_ = outer;
}

void Analysis::analyse_nodes(Graph& body) {
  session.runtime.poll();
  session.body_visits_left -=
      int64_t(1 + body.nodes.size() + body.inputs.size() + body.outputs.size() / 8 + body.initializers.size());
  assign_initializers(body);
  for (Node* node : body.nodes) {
    for (Value*& input : node->inputs) input = resolve(input);
    bind_rule(*node);
    analyse(*node);
  }
}

}  // namespace ofn
