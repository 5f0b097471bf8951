// Keeping a model loadable when it has a hazard: a node that would fail, or whose shape a loader gets wrong.
//
// The original loads because the loader cannot work out the shapes around that node, so the result must hide them as
// well. When a walk finds a hazard, the job starts again with all that leads to it hidden. So is what follows from it
// in its graph, or for a disputed shape, anywhere. A hidden node takes only edits that tell a loader nothing new, and
// gets no annotation. Nodes whose shapes a loader knows exactly have nothing to hide, and stay free.
#pragma once

#include <unordered_set>

#include "analysis/analysis.h"

namespace ofn {

using Nodes = std::unordered_set<const Node*>;

// Adds to `found` the nodes of `graph` that follow from those in it, and answers whether it has any of the graph's.
bool add_descendants(const Graph& graph, Nodes& found);

struct Hazard {
  size_t origin;
  Obstacle::Kind kind;
};

// Those of the hazards that a second fold would hide too. An edit may remove the node whose demand proved a failure.
// One that is listed twice came back when it was let go, and stays.
std::vector<Hazard> still_shown(const Analysis& analysis, const std::vector<Hazard>& hazards);

class Protection {
 public:
  Protection() = default;
  // The analysis has walked the model as it is now.
  Protection(const Analysis& analysis, const std::vector<Hazard>& hazards);

  // A node that was made since is hidden if one of its origin is.
  bool hides(const Node& node) const {
    return node.id < nodes_.size() ? nodes_[node.id] : node.origin < origins_.size() && origins_[node.origin];
  }
  bool hides(const Value& value) const { return value.producer ? hides(*value.producer) : values_.at(value); }

  // Those that the last walk found, and that are not hidden yet.
  std::vector<Hazard> new_hazards(const Analysis& analysis) const;

 private:
  void hide_with_sources(const Analysis& analysis, std::vector<const Node*> nodes);

  std::vector<bool> nodes_, origins_;
  SideTable<Value, bool> values_;
};

}  // namespace ofn
