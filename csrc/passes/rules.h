// The table of rules.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

#define RULE(function, pass, op_types, traits) const Value* function(Rewriter&, const Node&);
#include "passes/rules.inc"
#undef RULE

// In the order in which they are tried.
std::span<const RewriteRule> rewrite_rules();

}  // namespace ofn
