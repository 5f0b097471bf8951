#include "ir/blob.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

namespace ofn {
namespace {

// From here on, huge pages save more in faults than a mapping of its own costs.
constexpr int64_t kOwnPagesFrom = 4 << 20;
constexpr int64_t kWorthReleasing = 256 << 10;

}  // namespace

std::shared_ptr<Blob> Blob::allocate(int64_t size) {
  auto blob = std::make_shared<Blob>();
  blob->size_ = size;
  if (size < kOwnPagesFrom) {
    blob->data_ = new std::byte[size];
    blob->kind_ = Kind::kHeap;
    return blob;
  }
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(pages, size, MADV_HUGEPAGE);
#endif
  blob->data_ = static_cast<std::byte*>(pages);
  blob->kind_ = Kind::kPages;
  return blob;
}

std::shared_ptr<Blob> Blob::borrow(std::string_view bytes) {
  auto blob = std::make_shared<Blob>();
  blob->data_ = reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data()));
  blob->size_ = int64_t(bytes.size());
  return blob;
}

std::shared_ptr<Blob> Blob::map(int descriptor, int64_t size) {
  auto blob = std::make_shared<Blob>();
  void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) return nullptr;
  blob->data_ = static_cast<std::byte*>(pages);
  blob->size_ = size;
  blob->kind_ = Kind::kFile;

  return blob;
}

Blob::~Blob() {
  if (kind_ == Kind::kHeap) delete[] data_;
  if (kind_ == Kind::kPages || kind_ == Kind::kFile) munmap(data_, size_);
}

void Blob::release(const std::byte* begin, int64_t size) const {
  if (kind_ != Kind::kFile || size < kWorthReleasing) return;
  const int64_t offset = begin - data_, first = offset - offset % sysconf(_SC_PAGESIZE);
  madvise(data_ + first, std::min(offset + size, size_) - first, MADV_DONTNEED);
}

}  // namespace ofn
