// A hash table by name. It is one flat array, since a large model looks up millions of names.
#pragma once

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>
#include <vector>

namespace ofn {

template <class T>
class NameMap {
 public:
  void reserve(size_t count) {
    if (2 * count <= slots_.size()) return;
    for (Slot& old : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * count)))) {
      if (old.hash != kFree) slots_[place(old.name, old.hash)] = std::move(old);
    }
  }

  // The reference holds until the next name is added.
  T& operator[](std::string_view name) {
    reserve(size_ + 1);
    const size_t hash = hash_of(name);
    Slot& slot = slots_[place(name, hash)];
    if (slot.hash == kFree) {
      slot = {hash, name, T{}};
      ++size_;
    }
    return slot.item;
  }

  const T* find(std::string_view name) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[place(name, hash_of(name))];
    return slot.hash == kFree ? nullptr : &slot.item;
  }

  size_t size() const { return size_; }

 private:
  static constexpr size_t kFree = 0;
  struct Slot {
    size_t hash = kFree;
    std::string_view name;
    T item{};
  };

  static size_t hash_of(std::string_view name) { return std::max<size_t>(std::hash<std::string_view>{}(name), 1); }

  size_t place(std::string_view name, size_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at].hash != kFree && (slots_[at].hash != hash || slots_[at].name != name)) at = (at + 1) & mask;
    return at;
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace ofn
