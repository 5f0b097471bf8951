// It is a minimum cut. Each wire is a pipe that holds one unit of flow, or any amount if it cannot be cast. Flow comes
// from the ends that keep their type and goes to those that must change. What it still reaches once no more can pass
// keeps its type.
#include "passes/precision/fewest_casts.h"

namespace ofn {
namespace {

class Network {
 public:
  static constexpr int kUnlimited = 1 << 30;

  explicit Network(size_t vertices)
      : first_(vertices, -1), is_sink_(vertices), is_cut_off_(vertices), came_by_(vertices, kUnseen) {}

  void connect(int from, int to, int capacity) {
    for (const auto& [tail, head, room] : {std::tuple(from, to, capacity), std::tuple(to, from, 0)})
      edges_.push_back({head, std::exchange(first_[tail], int(edges_.size())), room});
  }
  void make_sink(int vertex) { is_sink_[vertex] = true; }
  bool is_cut_off(int vertex) const { return is_cut_off_[vertex]; }

  // What a search has reached in vain can never reach a sink again, so no later one goes there. Thus each search stays
  // near its source.
  void drain(int source) {
    while (!is_cut_off_[source]) {
      std::vector<int> reached{source};
      came_by_[source] = -1;
      const int sink = search(reached);
      for (int vertex = sink; vertex >= 0 && came_by_[vertex] >= 0; vertex = edges_[came_by_[vertex] ^ 1].head) {
        --edges_[came_by_[vertex]].room;
        ++edges_[came_by_[vertex] ^ 1].room;
      }
      for (const int vertex : reached) {
        came_by_[vertex] = kUnseen;
        is_cut_off_[vertex] = sink < 0;
      }
    }
  }

 private:
  static constexpr int kUnseen = -2;
  struct Edge {
    int head, next, room;
  };

  int search(std::vector<int>& reached) {
    for (size_t done = 0; done < reached.size(); ++done) {
      for (int edge = first_[reached[done]]; edge >= 0; edge = edges_[edge].next) {
        const int head = edges_[edge].head;
        if (edges_[edge].room == 0 || is_cut_off_[head] || came_by_[head] != kUnseen) continue;
        came_by_[head] = edge;
        reached.push_back(head);
        if (is_sink_[head]) return head;
      }
    }
    return -1;
  }

  std::vector<Edge> edges_;  // each beside its reverse
  std::vector<int> first_;
  std::vector<bool> is_sink_, is_cut_off_;
  std::vector<int> came_by_;
};

}  // namespace

void keep_what_saves_casts(Wiring& wiring, const std::vector<bool>& must_change) {
  const int units = int(wiring.units.size());
  Network network(units + 2 * wiring.wires.size());
  std::vector<int> sources;
  std::vector<bool> is_bound(units);  // to a wire that cannot be cast, so it may have to keep its type
  for (const Wire& wire : wiring.wires) {
    if (wire.can_be_cast) continue;
    if (wire.giver >= 0) is_bound[wire.giver] = true;
    for (const Wire::Reader& reader : wire.readers) {
      if (reader.unit >= 0) is_bound[reader.unit] = true;
    }
  }
  for (int index = 0; index < std::ssize(wiring.wires); ++index) {
    const Wire& wire = wiring.wires[index];
    if (wire.weight) continue;
    const int inlet = units + 2 * index, outlet = inlet + 1;
    network.connect(inlet, outlet, wire.can_be_cast ? 1 : Network::kUnlimited);
    const auto add_end = [&](int unit) {
      if (unit == Wire::kAnyType) return;
      if (unit == Wire::kFixed || wiring.units[unit].why_kept) return sources.push_back(inlet);
      if (must_change[unit] && !is_bound[unit]) return network.make_sink(outlet);
      network.connect(unit, inlet, Network::kUnlimited);
      network.connect(outlet, unit, Network::kUnlimited);
    };
    add_end(wire.giver);
    for (const Wire::Reader& reader : wire.readers) add_end(reader.unit);
  }
  for (const int source : sources) network.drain(source);
  for (int unit = 0; unit < units; ++unit) {
    if (network.is_cut_off(unit))
      wiring.units[unit].keep(is_bound[unit] ? "it shares a sequence with what is kept" : "it saves a Cast");
  }
}

}  // namespace ofn
