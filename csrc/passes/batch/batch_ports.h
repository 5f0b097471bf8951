// The inputs and outputs of a model whose batch changes.
#pragma once

#include "passes/batch/change_batch.h"
#include "passes/batch/rows.h"

namespace ofn {

// Answers with one of the inputs that have rows.
const Value& declare_batch_of_inputs(Session& session, const BatchChange& change, Places& places);

// So that the walk has a node at which to put the rows of each output in order. The fold removes them again.
void put_identities_before_outputs(Session& session);

void declare_batch_of_outputs(Session& session, BatchChange& change, const Places& places);

}  // namespace ofn
