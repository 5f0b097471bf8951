// One block of memory: allocated, mapped from a file, or borrowed from the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace ofn {

class InputFile;
class Pages;

class Blob {
 public:
  // Below this, reading beats mapping, above all with several threads, since each unmapping stops them all.
  static constexpr int64_t kMapFrom = 256 << 10;

  static std::shared_ptr<Blob> allocate(int64_t size);  // not zeroed
  static std::shared_ptr<Blob> borrow(std::string_view bytes);
  static std::shared_ptr<Blob> of(const InputFile& file);  // mapped, or read if that is cheaper or the only way

  Blob(std::byte* data, int64_t size);
  ~Blob();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_t(size_)}; }

  // Whether a part of a mapped file was gone when it was read, and gave zeros.
  bool is_damaged() const;
  // Lets go of a mapped file's pages in that range. They come back if they are read again.
  void release(const std::byte* begin, int64_t size) const;
  // Nothing may be read afterwards.
  void unmap() const;

 private:
  static std::shared_ptr<Blob> of(std::unique_ptr<Pages> pages, int64_t size);

  std::byte* data_;
  int64_t size_;
  std::unique_ptr<std::byte[]> heap_;
  std::unique_ptr<Pages> pages_;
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
