#include "passes/rules.h"

namespace ofn {

std::span<const RewriteRule> rewrite_rules() {
  static constexpr RewriteRule kRules[] = {
#define RULE(function, pass, op_types, traits) {#function, Pass::pass, op_types, function, traits},
#include "passes/rules.inc"
#undef RULE
  };
  return kRules;
}

}  // namespace ofn
