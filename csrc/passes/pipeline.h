// The order of the passes.
#pragma once

#include "passes/freeze.h"
#include "passes/interface.h"

namespace ofn {

void change_interface(Session& session, const InterfaceOptions& options);

// Folds until nothing changes. If it answers with more nodes to freeze, the model is of no further use.
std::vector<LoadRisk> run_passes(Session& session, bool interface_changed, const std::vector<LoadRisk>& frozen);

}  // namespace ofn
