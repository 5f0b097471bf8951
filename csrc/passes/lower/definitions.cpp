// An operator becomes the function by which ONNX defines it, unless a rule has a steadier formula.
#include "passes/rules.h"

namespace ofn {

const Value* expand_definition(Rewriter& rewriter, const Node& node) {
  const auto spells_it_out = [&](const RewriteRule& rule) {
    return rule.has(kLowers) && !rule.has(kLowersRank | kRespells) && lists(rule.op_types, node.op_type);
  };
  if (node.callee || !node.domain.empty() || std::ranges::any_of(rewrite_rules(), spells_it_out)) return nullptr;
  // Asking for a definition is slow, and a view has too many axes only until its readers are lowered.
  if (rewriter.objection()->clause == Objection::Clause::kRank) return nullptr;
  return rewriter.replace_outputs(rewriter.emit_definition());
}

}  // namespace ofn
