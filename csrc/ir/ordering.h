// The order of nodes, and of functions. Cycles among either are refused.
#pragma once

#include "ir/graph.h"

namespace ofn {

// (reader, producer), grouped by reader in the graph's order. What a subgraph reads counts for the node that holds it.
using Dependencies = std::vector<std::pair<const Node*, const Node*>>;

// The graph's nodes were made one after another. A sorted graph keeps its order.
void sort_nodes(Graph& graph, const Dependencies& dependencies);

// Sets each call's `callee`, and the model's `callers_first`.
void link_functions(Model& model);

// The same for the user's definitions.
void link_definitions(Model& model);

}  // namespace ofn
