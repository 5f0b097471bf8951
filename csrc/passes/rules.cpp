#include "passes/rules.h"

namespace ofn {

#define RULE(function, pass, op_types, traits) const Value* function(Rewriter&, const Node&);
#include "passes/rules.inc"
#undef RULE

std::span<const RewriteRule> rewrite_rules() {
  static constexpr RewriteRule kRules[] = {
#define RULE(function, pass, op_types, traits) {#function, Pass::pass, op_types, function, traits},
#include "passes/rules.inc"
#undef RULE
  };
  return kRules;
}

}  // namespace ofn
