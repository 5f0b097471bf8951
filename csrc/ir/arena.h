// A list whose items never move and lie side by side, so that going through a large graph reads memory in order.
#pragma once

#include <memory>
#include <vector>

namespace ofn {

template <class T>
class Arena {
 public:
  T& add() {
    if (size_ % kPage == 0) pages_.emplace_back().reserve(kPage);
    ++size_;
    return pages_.back().emplace_back();
  }

  size_t size() const { return size_; }
  T& operator[](size_t index) { return pages_[index / kPage][index % kPage]; }
  const T& operator[](size_t index) const { return pages_[index / kPage][index % kPage]; }

 private:
  static constexpr size_t kPage = 256;

  std::vector<std::vector<T>> pages_;
  size_t size_ = 0;
};

}  // namespace ofn
