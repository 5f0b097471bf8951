// The types of If, Loop, Scan and SequenceMap. A symbol made inside a body never describes a value outside it.
#include "analysis/control_flow.h"

namespace ofn {
namespace {

constexpr int kMostGuesses = 8;

Facts facts_of(Type type, const Facts& a, const Facts& b) {
  Facts facts = Facts::of(std::move(type));
  facts.doubts = a.doubts | b.doubts;
  return facts;
}

// ONNX Runtime gives the counter and the condition the rank that the body declares for them.
void assign_counter(Analysis& analysis, const Declaration& input, ElemType elem) {
  const auto& declared = input.type.shape;
  analysis.assign(
      *input.value,
      Facts::of(Type::tensor(
          elem, declared && declared->size() <= 1 ? std::optional(Shape(declared->size(), 1)) : std::nullopt)),
      "Loop");
}

// The shape of one slice of a scanned input, and how many there are.
std::pair<std::optional<Shape>, Dim> scanned_slices(const Op& op, const LoopParts& parts, size_t index) {
  std::optional<Shape> shape = op.in(parts.carried + index).type.shape;
  if (!shape) return {};
  const size_t axis = checked_axis(parts.setting("scan_input_axes", index), shape->size());
  const Dim count = (*shape)[axis];
  shape->erase(shape->begin() + axis);
  return {std::move(shape), count};
}

void assign_body_inputs(Analysis& analysis, const Op& op, const LoopParts& parts, const std::vector<Facts>& carried) {
  if (!parts.is_scan) {
    assign_counter(analysis, *parts.body.inputs[0], ElemType::kInt64);
    assign_counter(analysis, *parts.body.inputs[1], ElemType::kBool);
  }
  for (size_t index = 0; index < parts.carried; ++index)
    analysis.assign(parts.body_input(parts.first_input + index), carried[index], op.node.op_type);
  for (size_t index = 0; index < parts.scanned; ++index) {
    const Facts& whole = op.in(parts.carried + index);
    const Type slice = Type::tensor(whole.type.elem, scanned_slices(op, parts, index).first);
    analysis.assign(parts.body_input(parts.carried + index), facts_of(slice, whole, whole), "Scan");
  }
}

// What holds of each carried value before and after any number of iterations, none included.
// `first_turn_fails` tells whether the body must fail on the values that it starts with.
std::vector<Facts> carried_types(Analysis& analysis, const Op& op, const LoopParts& parts, bool& first_turn_fails) {
  std::vector<Facts> carried;
  for (size_t index = 0; index < parts.carried; ++index) {
    const Facts& first = op.in(parts.first_input + index);
    carried.push_back(facts_of(first.type, first, first));
    // Any shape is true of the items of an empty sequence, so the first guess takes the one that the body gives them.
    if (first.type.kind == TypeKind::kSequence && first.items && first.items->empty())
      carried.back().items = first.items;
  }
  for (int guess = 0; !carried.empty() && guess < kMostGuesses && !analysis.ran_out_of_visits(); ++guess) {
    const size_t mark = analysis.dims().mark();
    const DimPool::Scope scope(analysis.dims());
    assign_body_inputs(analysis, op, parts, carried);
    analysis.try_body(parts.body);
    if (guess == 0) first_turn_fails = analysis.must_fail(parts.body);
    bool settled = true;
    for (size_t index = 0; index < parts.carried; ++index) {
      const Facts& result = analysis.result(parts.body, parts.first_result + index);
      const Type after = forget_since(result.type, mark);
      const bool was_empty = carried[index].items && after.kind == TypeKind::kSequence;
      Facts next = facts_of(was_empty ? after : join(carried[index].type, after), carried[index], result);
      settled &= !carried[index].items && says_the_same(next.type, carried[index].type);
      carried[index] = std::move(next);
    }
    if (settled) return carried;
  }
  for (Facts& facts : carried) facts = facts_of(without_shapes(facts.type), facts, facts);
  return carried;
}

// The trip count, where the condition cannot end the loop sooner.
Dim iterations(const Analysis& analysis, const Op& op, const LoopParts& parts) {
  if (!op.has(0) || (op.has(1) && op.integer(1) != 1)) return {};
  const Value* condition = parts.body.outputs[0]->value;
  while (condition->graph == &parts.body && condition->producer && condition->producer->is("Identity") &&
         condition->producer->input(0))
    condition = condition->producer->input(0);
  const TensorPtr& constant = analysis.facts(*condition).constant;
  const bool always = constant && constant->type() == ElemType::kBool &&
                      constant->all_of<int64_t>(op.runtime, [](int64_t go) { return go; });
  return always || condition == &parts.body_input(1) ? max(op.element(0), 0) : Dim();
}

// The shape of one step of a scan output, if there may be no step. ONNX Runtime then takes the fixed sizes that the
// body declares, and 0 for the others. We declare all that we know, except in a function.
std::optional<Shape> also_if_empty(const Analysis& analysis, std::optional<Shape> step, const Declaration& result) {
  if (analysis.is_in_function())
    return join(Type::tensor({}, step), Type::tensor({}, believe(result.type, true).shape)).shape;
  if (step) std::ranges::replace_if(*step, std::not_fn(&Dim::is_constant), Dim());
  return step;
}

}  // namespace

bool surely_starts(const Op& loop) {
  return (!loop.has(0) || prove_less(0, loop.element(0))) && (!loop.has(1) || loop.integer(1) == 1);
}

const Graph* live_branch(const Op& op) {
  const auto condition = op.elem() == ElemType::kBool ? op.integer(0) : std::nullopt;
  if (!condition) return nullptr;
  const Graph* branch = op.node.subgraph(*condition ? "then_branch" : "else_branch");
  return branch->inputs.empty() && branch->outputs.size() == op.node.outputs.size() ? branch : nullptr;
}

ControlFlow::ControlFlow(Analysis& analysis, Op& op) : analysis_(analysis), op_(op) {
  first_inner_symbol_ = analysis.dims().mark();
  if (op.node.is("If")) {
    prepare_if();
  } else if (op.node.is("SequenceMap")) {
    prepare_sequence_map();
  } else {
    prepare_loop();
  }
}

void ControlFlow::assign_inputs() {
  if (op_.node.is("If")) return;
  if (!op_.node.is("SequenceMap")) return assign_body_inputs(analysis_, op_, LoopParts(op_), carried_);
  for (size_t index = 0; index < op_.inputs.size(); ++index) {
    const Facts& whole = op_.in(index);
    analysis_.assign(*bodies[0]->inputs[index]->value,
                     facts_of(whole.type.element ? *whole.type.element : whole.type, whole, whole), "SequenceMap");
  }
}

void ControlFlow::conclude() {
  if (op_.node.is("If")) return conclude_if();
  if (op_.node.is("SequenceMap")) return conclude_sequence_map();
  conclude_loop();
}

void ControlFlow::prepare_if() {
  live_branch_ = live_branch(op_);
  if (live_branch_ && analysis_.is_trial()) {
    bodies = {live_branch_};
    return;
  }
  // An If that stays has both branches checked by whoever loads it, so both are walked.
  bodies = {op_.node.subgraph("then_branch"), op_.node.subgraph("else_branch")};
  for (const Graph* branch : bodies) {
    decline_unless(branch->inputs.empty() && branch->outputs.size() == op_.outputs.size(),
                   "a branch does not fit the node");
  }
}

void ControlFlow::conclude_if() {
  for (size_t index = 0; index < op_.outputs.size(); ++index) {
    const Facts& a = analysis_.result(live_branch_ ? *live_branch_ : *bodies[0], index);
    const Facts& b = live_branch_ ? a : analysis_.result(*bodies[1], index);
    const bool takes_values = live_branch_ && !analysis_.is_general();
    op_.outputs[index] =
        takes_values ? exported(op_, a) : facts_of(forget_since(join(a.type, b.type), first_inner_symbol_), a, b);
  }
  const auto fails = [&](const Graph* branch) { return analysis_.must_fail(*branch); };
  require(!std::ranges::all_of(bodies, fails), "each of its branches must fail");
}

void ControlFlow::prepare_loop() {
  const LoopParts parts(op_);
  try {
    if (analysis_.gave_up_on(op_.node)) throw Declined{"it runs for longer than the limit allows", true};
    loop_values_ = evaluate_loop(analysis_, op_, parts);
  } catch (const Declined& declined) {
    not_evaluated_ = declined;
    if (declined.past_limit) analysis_.give_up_on(op_.node);
  }
  if (loop_values_ && !analysis_.is_general()) return;

  carried_ = carried_types(analysis_, op_, parts, first_turn_fails_);
  first_inner_symbol_ = analysis_.dims().mark();
  for (size_t index = 0; index < parts.scanned; ++index)
    scanned_length_ = op_.demand_equal(scanned_length_, scanned_slices(op_, parts, index).second);
  bodies = {&parts.body};
}

void ControlFlow::conclude_loop() {
  if (loop_values_) {
    op_.outputs = std::move(*loop_values_);
    return;
  }
  const LoopParts parts(op_);
  const Dim length = parts.is_scan ? scanned_length_ : iterations(analysis_, op_, parts);
  const bool may_never_run = !parts.is_scan && !surely_starts(op_);
  std::ranges::copy(carried_, op_.outputs.begin());
  for (size_t index = 0; index < parts.collected; ++index) {
    const Facts& result = analysis_.result(parts.body, parts.first_result + parts.carried + index);
    std::optional<Shape> shape = forget_since(result.type, first_inner_symbol_).shape;
    if (may_never_run && is_read(op_.node.output(parts.carried + index)))
      shape = also_if_empty(analysis_, shape, *parts.body.outputs[parts.first_result + parts.carried + index]);
    if (shape)
      shape->insert(shape->begin() + checked_axis(parts.setting("scan_output_axes", index), shape->size() + 1), length);
    op_.set(parts.carried + index, result.type.elem, std::move(shape));
    op_.outputs[parts.carried + index].doubts |= result.doubts;
  }
  require(may_never_run || !(first_turn_fails_ || analysis_.must_fail(parts.body)), "its body must fail");
  if (not_evaluated_) throw *not_evaluated_;
}

void ControlFlow::prepare_sequence_map() {
  const Graph& body = *op_.node.subgraph("body");
  decline_unless(body.inputs.size() == op_.inputs.size() && body.outputs.size() == op_.outputs.size(),
                 "its body does not fit the node");
  for (size_t index = 0; index < op_.inputs.size(); ++index) decline_unless(op_.has(index), "an input is missing");
  bodies = {&body};
}

void ControlFlow::conclude_sequence_map() {
  for (size_t index = 0; index < op_.outputs.size(); ++index) {
    const Facts& result = analysis_.result(*bodies[0], index);
    if (result.type.element) continue;
    const Type item = forget_since(result.type, first_inner_symbol_);
    op_.outputs[index] = facts_of(Type::container(TypeKind::kSequence, item), result, result);
  }
}

LoopParts::LoopParts(const Op& op)
    : body(*op.node.subgraph("body")),
      is_scan(op.node.op_type == "Scan"),
      first_input(is_scan ? 0 : 2),
      first_result(is_scan ? 0 : 1),
      node_(op.node) {
  if (is_scan) scanned = size_t(op.node.int_or("num_scan_inputs", 0));
  const size_t inputs = std::max(op.inputs.size(), first_input);
  carried = inputs - first_input - scanned;
  collected = op.node.outputs.size() - carried;
  decline_unless(scanned <= inputs && is_scan == (scanned > 0) && carried <= op.node.outputs.size() &&
                     body.inputs.size() == inputs && body.outputs.size() == first_result + op.node.outputs.size(),
                 "its body does not fit the node");
}

int64_t LoopParts::setting(std::string_view attribute, size_t index) const {
  const Attribute* list = node_.find(attribute, Attribute::Kind::kInts);
  decline_unless(!list || index < list->ints.size(), "an attribute has the wrong length");
  return list ? list->ints[index] : 0;
}

}  // namespace ofn
