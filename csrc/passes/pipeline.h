// The order of the passes.
#pragma once

#include "passes/freeze.h"
#include "passes/interface.h"

namespace ofn {

void change_interface(Session& session, const InterfaceOptions& options);

// Folds until nothing changes. Stops early, with the model of no further use, if it finds nodes to freeze.
std::vector<LoadRisk> run_passes(Session& session, bool interface_changed);

}  // namespace ofn
