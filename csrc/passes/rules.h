// The table of rules.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// In the order in which they are tried.
std::span<const RewriteRule> rewrite_rules();

}  // namespace ofn
