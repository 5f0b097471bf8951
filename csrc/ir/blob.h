// One block of memory: allocated, mapped from a file, or borrowed from the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace ofn {

class Blob {
 public:
  static std::shared_ptr<Blob> allocate(int64_t size);  // not zeroed
  static std::shared_ptr<Blob> borrow(std::string_view bytes);
  static std::shared_ptr<Blob> map(int descriptor, int64_t size);  // null if that fails

  Blob() = default;
  Blob(const Blob&) = delete;
  Blob& operator=(const Blob&) = delete;
  ~Blob();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_t(size_)}; }

  // Lets go of a mapped file's pages in that range. They come back if they are read again.
  void release(const std::byte* begin, int64_t size) const;

 private:
  enum class Kind { kBorrowed, kHeap, kPages, kFile };
  Kind kind_ = Kind::kBorrowed;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

// A range of a blob, which it keeps alive.
struct Span {
  std::shared_ptr<const Blob> blob;
  const std::byte* data = nullptr;
  int64_t size = 0;

  static Span of(std::shared_ptr<const Blob> blob) { return {blob, blob->data(), blob->size()}; }
  static Span within(std::shared_ptr<const Blob> blob, std::string_view part) {
    return {std::move(blob), reinterpret_cast<const std::byte*>(part.data()), int64_t(part.size())};
  }
  std::string_view view() const { return {reinterpret_cast<const char*>(data), size_t(size)}; }
};

// A span in use. Mapped pages are released afterwards, so that memory holds a few tensors and not the model.
struct Lease : Span {
  explicit Lease(Span span) : Span(std::move(span)) {}
  Lease(Lease&&) = default;
  ~Lease() {
    if (blob) blob->release(data, size);
  }
};

}  // namespace ofn
