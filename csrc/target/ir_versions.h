// The IR version with which each part of a model came.
#pragma once

#include "ir/graph.h"

namespace ofn {

constexpr int64_t kOldestTargetOpset = 11;
constexpr int64_t kOldestTargetIr = 6, kNewestIr = 14;

// Of the first release of ONNX that had the opset.
int64_t ir_version_for_opset(int64_t opset);
int64_t ir_version_for(const Type& type);
int64_t ir_version_for(const Function& function);

}  // namespace ofn
