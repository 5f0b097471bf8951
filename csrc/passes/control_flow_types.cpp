// The types of If, Loop, Scan and SequenceMap. A symbol made inside a body never describes a value outside it.
#include "passes/control_flow.h"

namespace ofn {
namespace {

constexpr int kMostGuesses = 8;

Facts facts_of(Type type, const Facts& a, const Facts& b) {
  Facts facts = Facts::of(std::move(type));
  facts.inherit_doubts(a);
  facts.inherit_doubts(b);
  return facts;
}

void analyse_if(Analysis& analysis, Op& op) {
  Graph* live = live_branch(op);
  if (live && analysis.is_trial()) {
    analysis.enter(*live);
    for (size_t index = 0; index < op.outputs.size(); ++index) op.outputs[index] = exported(op, live->result(index));
    return;
  }
  // An If that stays has both branches checked by whoever loads it, so both are walked.
  Graph *first = op.node.subgraph("then_branch"), *second = op.node.subgraph("else_branch");
  const size_t mark = analysis.dims.mark();
  for (Graph* branch : {first, second}) {
    decline_unless(branch->inputs.empty() && branch->outputs.size() == op.outputs.size(),
                   "a branch does not fit the node");
  }
  for (Graph* branch : {first, second}) analysis.enter(*branch);
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Facts &a = (live ? live : first)->result(index), &b = (live ? live : second)->result(index);
    op.outputs[index] =
        live && !analysis.is_general() ? exported(op, a) : facts_of(forget_since(join(a.type, b.type), mark), a, b);
    const auto &one = first->result(index).type.shape, &other = second->result(index).type.shape;
    // At those opsets a loader takes a size that one branch fixes for the size of both.
    const auto may_be_equal = [](Dim x, Dim y) { return x == y || (!x.is_constant() && !y.is_constant()); };
    require(op.opset >= 11 || !one || !other || std::ranges::equal(*one, *other, may_be_equal),
            "its branches may differ in shape, which opsets before 11 forbid");
  }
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

// Gives the body its inputs, and answers with the number of iterations if the scanned inputs tell it.
Dim assign_body_inputs(Analysis& analysis, const Op& op, const LoopParts& parts, const std::vector<Facts>& carried) {
  if (!parts.is_scan) {
    assign_counter(analysis, *parts.body.inputs[0], ElemType::kInt64);
    assign_counter(analysis, *parts.body.inputs[1], ElemType::kBool);
  }
  for (size_t index = 0; index < parts.carried; ++index)
    analysis.assign(parts.body_input(parts.first_input + index), carried[index], op.node.op_type);
  Dim length;
  for (size_t index = 0; index < parts.scanned; ++index) {
    const Facts& whole = op.in(parts.carried + index);
    std::optional<Shape> shape = whole.type.shape;
    if (shape) {
      const size_t axis = checked_axis(parts.setting("scan_input_axes", index), shape->size());
      length = agree(length, (*shape)[axis]);
      shape->erase(shape->begin() + axis);
    }
    analysis.assign(parts.body_input(parts.carried + index),
                    facts_of(Type::tensor(whole.type.elem, shape), whole, whole), "Scan");
  }
  return length;
}

// What holds of each carried value before and after any number of iterations, none included.
std::vector<Facts> carried_types(Analysis& analysis, const Op& op, const LoopParts& parts) {
  std::vector<Facts> carried;
  for (size_t index = 0; index < parts.carried; ++index) {
    const Facts& first = op.in(parts.first_input + index);
    carried.push_back(facts_of(first.type, first, first));
    // Any shape is true of the items of an empty sequence, so the first guess takes the one that the body gives them.
    if (first.type.kind == TypeKind::kSequence && first.items && first.items->empty())
      carried.back().items = first.items;
  }
  for (int guess = 0; !carried.empty() && guess < kMostGuesses && analysis.may_visit_more(); ++guess) {
    const size_t mark = analysis.dims.mark();
    assign_body_inputs(analysis, op, parts, carried);
    analysis.enter(parts.body, true);
    bool settled = true;
    for (size_t index = 0; index < parts.carried; ++index) {
      const Facts& result = parts.body.result(parts.first_result + index);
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
Dim iterations(const Op& op, const LoopParts& parts) {
  if (!op.has(0) || (op.has(1) && op.integer(1) != 1)) return {};
  const Value* condition = resolve(parts.body.outputs[0]->value);
  while (condition->graph == &parts.body && condition->producer && condition->producer->is("Identity") &&
         condition->producer->input(0))
    condition = resolve(condition->producer->input(0));
  const TensorPtr& constant = condition->facts.constant;
  const bool always = constant && constant->type() == ElemType::kBool &&
                      constant->all_of<int64_t>(op.runtime, [](int64_t go) { return go; });
  return always || condition == &parts.body_input(1) ? max(op.element(0), 0) : Dim();
}

void analyse_loop(Analysis& analysis, Node& node, Op& op) {
  const LoopParts parts(op);
  std::optional<std::vector<Facts>> values;
  std::optional<Declined> past_limit;
  try {
    if (node.gave_up) throw Declined{"it runs for longer than the limit allows", true};
    values = evaluate_loop(analysis, op, parts);
  } catch (const Declined& declined) {
    past_limit = declined;
    node.gave_up |= declined.past_limit && analysis.is_general();
  }
  if (values && !analysis.is_general()) return void(op.outputs = std::move(*values));

  const int64_t earlier_failures = analysis.load_failures;
  const std::vector<Facts> carried = carried_types(analysis, op, parts);
  const bool a_guess_failed = analysis.load_failures > earlier_failures;
  const size_t mark = analysis.dims.mark();
  Dim length = assign_body_inputs(analysis, op, parts, carried);
  analysis.enter(parts.body);
  if (values) return void(op.outputs = std::move(*values));

  if (!parts.is_scan) length = iterations(op, parts);
  std::ranges::copy(carried, op.outputs.begin());
  for (size_t index = 0; index < parts.collected; ++index) {
    const Facts& result = parts.body.result(parts.first_result + parts.carried + index);
    std::optional<Shape> shape = forget_since(result.type, mark).shape;
    if (shape)
      shape->insert(shape->begin() + checked_axis(parts.setting("scan_output_axes", index), shape->size() + 1), length);
    op.set(parts.carried + index, result.type.elem, std::move(shape));
    op.outputs[parts.carried + index].inherit_doubts(result);
  }
  // A loader checks the body of a Scan with the first shapes of its state, not with what holds for all.
  require(!parts.is_scan || !a_guess_failed, "its body does not fit the shapes of its inputs");
  if (past_limit) throw *past_limit;
}

void analyse_sequence_map(Analysis& analysis, Op& op) {
  Graph& body = *op.node.subgraph("body");
  decline_unless(body.inputs.size() == op.inputs.size() && body.outputs.size() == op.outputs.size(),
                 "its body does not fit the node");
  const size_t mark = analysis.dims.mark();
  for (size_t index = 0; index < op.inputs.size(); ++index) {
    const Facts& whole = op.in(index);
    analysis.assign(*body.inputs[index]->value,
                    facts_of(whole.type.element ? *whole.type.element : whole.type, whole, whole), "SequenceMap");
  }
  analysis.enter(body);
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Facts& result = body.result(index);
    if (!result.type.element)
      op.outputs[index] =
          facts_of(Type::container(TypeKind::kSequence, forget_since(result.type, mark)), result, result);
  }
}

}  // namespace

LoopParts::LoopParts(const Op& op)
    : body(*op.node.subgraph("body")),
      is_scan(op.node.op_type == "Scan"),
      first_input(is_scan ? 0 : 2),
      first_result(is_scan ? 0 : 1),
      node_(op.node) {
  if (is_scan) scanned = size_t(op.node.int_or("num_scan_inputs", 0));
  const size_t inputs = std::max(op.inputs.size(), first_input);
  carried = inputs - first_input - scanned;
  collected = op.outputs.size() - carried;
  decline_unless(scanned <= inputs && is_scan == (scanned > 0) && carried <= op.outputs.size() &&
                     body.inputs.size() == inputs && body.outputs.size() == first_result + op.outputs.size(),
                 "its body does not fit the node");
}

int64_t LoopParts::setting(std::string_view attribute, size_t index) const {
  const Attribute* list = node_.find(attribute, Attribute::Kind::kInts);
  decline_unless(!list || index < list->ints.size(), "an attribute has the wrong length");
  return list ? list->ints[index] : 0;
}

void analyse_control_flow(Analysis& analysis, Node& node, Op& op) {
  if (node.op_type == "If") return analyse_if(analysis, op);
  if (node.op_type == "SequenceMap") return analyse_sequence_map(analysis, op);
  analyse_loop(analysis, node, op);
}

}  // namespace ofn
