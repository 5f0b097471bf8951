#include "ir/blob.h"

#include "platform/checked.h"
#include "platform/memory.h"

namespace ofn {
namespace {

// From here on, huge pages save more in faults than a mapping of its own costs.
constexpr int64_t kOwnPagesFrom = 1 << 20;

}  // namespace

Blob::Blob(std::byte* data, int64_t size) : data_(data), size_(size) {}
Blob::~Blob() = default;

std::shared_ptr<Blob> Blob::allocate(int64_t size) {
  if (size >= kOwnPagesFrom)
    return of(std::make_unique<Pages>(ceil_divide(size, Pages::kHugePage) * Pages::kHugePage), size);
  auto blob = std::make_shared<Blob>(nullptr, size);
  blob->heap_.reset(new std::byte[size]);
  blob->data_ = blob->heap_.get();
  return blob;
}

std::shared_ptr<Blob> Blob::borrow(std::string_view bytes) {
  return std::make_shared<Blob>(reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data())), std::ssize(bytes));
}

std::shared_ptr<Blob> Blob::of(const InputFile& file) {
  const int64_t size = file.info().size;
  if (auto pages = size >= kMapFrom ? Pages::of(file) : nullptr) return of(std::move(pages), size);
  auto blob = allocate(size);
  file.read_all(blob->data());
  return blob;
}

std::shared_ptr<Blob> Blob::of(std::unique_ptr<Pages> pages, int64_t size) {
  auto blob = std::make_shared<Blob>(pages->data(), size);
  blob->pages_ = std::move(pages);
  return blob;
}

bool Blob::is_damaged() const { return pages_ && pages_->is_damaged(); }

void Blob::unmap() const {
  if (pages_) pages_->unmap();
}

void Blob::release(const std::byte* begin, int64_t size) const {
  if (pages_ && size >= kMapFrom) pages_->release(begin - data_, size);
}

}  // namespace ofn
