// The core's tables, for the options, the docs and the tests.
#include "passes/rules.h"
#include "python/bindings.h"
#include "target/ir_versions.h"
#include "target/kernels.h"

namespace ofn {
namespace {

py::list rewrites() {
  py::list rows;
  for (const RewriteRule& rule : rewrite_rules()) {
    rows.append(py::make_tuple(rule.name, rule.has(kOfOnnxRuntime) ? kOnnxRuntimeDomain : "", rule.op_types));
  }
  return rows;
}

py::dict passes_of_rules() {
  py::dict passes;
  for (const RewriteRule& rule : rewrite_rules())
    passes[py::cast(rule.name)] = rule.has(kLowersRank)       ? "max_rank"
                                  : rule.has(kRespells)       ? "consumer"
                                  : rule.pass == Pass::kLower ? "forbid_ops"
                                  : rule.pass == Pass::kMend  ? "mend"
                                                              : kPassNames[size_t(rule.pass)];
  passes["follow_opset"] = "opset";
  passes["spell_attributes"] = "consumer";
  passes["change_precision"] = "precision";
  passes["change_batch"] = "dynamic_batch";
  passes["narrow_integers"] = "input_types";
  passes["inline_call"] = "inline_functions";
  passes["stopped_by_the_gate"] = "gate";
  passes["evaluate"] = kPassNames[size_t(Pass::kConstantFold)];
  return passes;
}

py::list operators() {
  py::list rows;
  for (const OpRule& rule : all_rules()) {
    const char* route = rule.has(kRandom)                            ? "random"
                        : rule.has(kQuantizes)                       ? "quantizes"
                        : rule.has(kControlFlow)                     ? "control_flow"
                        : rule.has(kReference)                       ? "reference"
                        : rule.evaluate || rule.has(kKnownFromFacts) ? "native"
                                                                     : "shape_only";
    const bool symbolic =
        rule.symbolic || rule.has(kMovesFirst | kMovesAll) || rule.name == "Shape" || rule.name == "Size";
    rows.append(py::make_tuple(rule.domain, rule.name, route, symbolic));
  }
  return rows;
}

}  // namespace

void bind_tables(py::module_& module) {
  module.attr("PASSES") = py::tuple(py::cast(std::vector(std::begin(kPassNames), std::end(kPassNames))));
  module.attr("OPSETS") = py::make_tuple(kOldestOpset, kNewestOpset);
  module.attr("IR_VERSIONS") = py::make_tuple(kOldestTargetIr, kNewestIr);
  module.def("operators", operators);
  module.def("rewrites", rewrites);
  module.def("passes_of_rules", passes_of_rules);
  module.def("has_common_kernel",
             [](std::string_view op_type, int type) { return has_common_kernel(op_type, ElemType(type)); });
}

}  // namespace ofn
