#include "passes/batch/batch_ports.h"

namespace ofn {

const Value& declare_batch_of_inputs(Session& session, const BatchChange& change, Places& places) {
  const Value* batched = nullptr;
  for (const Declaration* input : session.model.graph->inputs) {
    const auto axis = change.inputs.find(std::string(input->value->name));
    if (axis == change.inputs.end()) continue;
    DeclaredType type = input->type;
    DeclaredDim& dim = (*type.shape)[axis->second];
    dim = {change.new_size, change.new_size ? "" : Analysis::kBatchName, dim.denotation};
    session.editor.retype(*input, std::move(type));
    places[*input->value] = Place{axis->second};
    batched = input->value;
  }
  session.analysis.trust = change.new_size ? Analysis::Trust::kNoName : Analysis::Trust::kBatch;
  return *batched;
}

void put_identities_before_outputs(Session& session) {
  const size_t first_new_node = session.model.all_nodes().size();
  for (const Declaration* output : session.model.graph->outputs) {
    const Value& value = *output->value;
    const bool is_marked = value.producer && value.producer->id >= first_new_node;
    if (is_marked || value.is_input || session.analysis.facts(value).type.kind != TypeKind::kTensor) continue;
    session.editor.pass_output_through(value, {"Identity", {&value}, {}});
  }
}

void declare_batch_of_outputs(Session& session, BatchChange& change, const Places& places) {
  for (const Declaration* output : session.model.graph->outputs) {
    const auto& place = places.at(*output->value);
    const auto& shape = session.analysis.facts(*output->value).type.shape;
    if (!place) continue;
    change.outputs[std::string(output->value->name)] = place->axis;
    DeclaredType type = output->type;
    if (!type.shape || !shape || type.shape->size() != shape->size())
      type.shape.emplace(shape ? shape->size() : place->axis + 1);
    DeclaredDim& dim = (*type.shape)[place->axis];
    dim = {std::nullopt, {}, dim.denotation};
    if (!change.new_size && place->inner.is_constant())
      dim.name = place->inner.is(1) ? Analysis::kBatchName
                                    : session.editor.keep(text(place->inner.value(), "*", Analysis::kBatchName));
    session.editor.retype(*output, std::move(type));
  }
}

}  // namespace ofn
