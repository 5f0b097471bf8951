// What a pass remembers about each node, value or graph, kept with the pass and not in the model.
#pragma once

#include <array>
#include <memory>
#include <vector>

namespace ofn {

// Entries start as T{}, and never move.
template <class Key, class T>
class SideTable {
 public:
  T& operator[](const Key& key) {
    if (key.id / kPage >= pages_.size()) pages_.resize(key.id / kPage + 1);
    auto& page = pages_[key.id / kPage];
    if (!page) page = std::make_unique<Page>();
    return (*page)[key.id % kPage];
  }

  const T& at(const Key& key) const {
    static const T untouched{};
    const bool exists = key.id / kPage < pages_.size() && pages_[key.id / kPage];
    return exists ? (*pages_[key.id / kPage])[key.id % kPage] : untouched;
  }

 private:
  static constexpr size_t kPage = 128;
  using Page = std::array<T, kPage>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace ofn
