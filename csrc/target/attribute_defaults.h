// What an attribute means when a node leaves it out.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// Nothing if it has no default, or if that depends on a rank that is unknown. The node has been analysed.
std::optional<Attribute> default_attribute(const Analysis& analysis, const Node& node, std::string_view name);
bool has_default_value(const Analysis& analysis, const Node& node, const Attribute& attribute);

}  // namespace ofn
