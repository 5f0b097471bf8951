// Names of dimensions that are sums and products of other names, such as "past + sequence" or "2*(height//8)".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace ofn {

using NamedSizes = std::map<std::string_view, int64_t>;

// Nothing unless the name is a formula over one or more of `sizes`, and its value is a size.
std::optional<int64_t> size_by_formula(std::string_view name, const NamedSizes& sizes);

}  // namespace ofn
