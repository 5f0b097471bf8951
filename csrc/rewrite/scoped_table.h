// A hash table that forgets what was added in a subgraph when the walk leaves it.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ir/hash.h"

namespace ofn {

template <class T>
class ScopedTable {
 public:
  size_t mark() const { return entries_.size(); }

  void forget_since(size_t mark) {
    for (; entries_.size() > mark; entries_.pop_back()) head(entries_.back().key) = entries_.back().next;
  }

  void add(uint64_t key, T item) {
    entries_.push_back({key, item, kNone});
    size_t unlinked = entries_.size() - 1;
    if (entries_.size() > heads_.size()) {
      heads_.assign(4 * heads_.size(), kNone);
      unlinked = 0;
    }
    for (; unlinked < entries_.size(); ++unlinked)
      entries_[unlinked].next = std::exchange(head(entries_[unlinked].key), unlinked);
  }

  // The newest item under `key` that `matches`. Only a few are tried, so that a weak key costs no quadratic time.
  template <class Matches>
  std::optional<T> find(uint64_t key, Matches matches) const {
    for (size_t at = heads_[bucket(key)], tried = 0; at != kNone && tried < kMostTried; at = entries_[at].next) {
      if (entries_[at].key != key) continue;
      if (matches(entries_[at].item)) return entries_[at].item;
      ++tried;
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX, kMostTried = 16;
  struct Entry {
    uint64_t key;
    T item;
    size_t next;
  };

  size_t bucket(uint64_t key) const { return mix(0, key) & (heads_.size() - 1); }
  size_t& head(uint64_t key) { return heads_[bucket(key)]; }

  std::vector<Entry> entries_;
  std::vector<size_t> heads_ = std::vector<size_t>(64, kNone);
};

}  // namespace ofn
