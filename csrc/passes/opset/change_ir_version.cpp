#include "passes/opset/change_ir_version.h"

#include "target/ir_versions.h"

namespace ofn {

void lower_ir_version(Session& session) {
  const Model& model = session.model;
  const std::optional<int64_t> wanted = session.profile.ir_version;
  if (wanted == model.ir_version) return;
  if (model.has_training_info && wanted && *wanted < 7)
    throw Error("opset", "a model with training information needs IR version 7");
  int64_t needed = wanted ? *wanted : std::min(model.ir_version, ir_version_for_opset(*session.profile.opset));
  const Value* newest = nullptr;
  for_each_graph(model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      const int64_t own = ir_version_for(value.initializer ? Type::tensor(value.initializer->type())
                                                           : session.analysis.facts(value).type);
      if (own > needed) std::tie(needed, newest) = std::pair(own, &value);
    });
  });
  if (wanted && newest) {
    const Node* node = newest->producer ? newest->producer : newest->first_use ? newest->first_use->node : nullptr;
    throw Error("opset",
                text(node ? text(node->op_type, " '", node->label()) : text("'", newest->name),
                     "' has a type that IR version ", *wanted, " lacks; the lowest that would do is ", needed));
  }
  session.editor.set_ir_version(needed);
}

}  // namespace ofn
