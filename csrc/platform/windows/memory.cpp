#include "platform/memory.h"

#include <new>

#include "platform/windows/system.h"

namespace ofn {

Pages::Pages(int64_t size)
    : data_(static_cast<std::byte*>(VirtualAlloc(nullptr, size_t(size), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE))),
      size_(size) {
  if (!data_) throw std::bad_alloc();
}

std::unique_ptr<Pages> Pages::of(const InputFile& file) {
  const HANDLE section = CreateFileMappingW(native(file.handle()), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (!section) return nullptr;
  void* mapping = MapViewOfFile(section, FILE_MAP_READ, 0, 0, size_t(file.info().size));
  CloseHandle(section);
  return std::unique_ptr<Pages>(mapping ? new Pages(mapping, file.info().size) : nullptr);
}

bool Pages::suit_files_in(const fs::path&) { return false; }
std::unique_ptr<Pages> Pages::of(const PendingFile&, int64_t) { return nullptr; }
int64_t faults_of_this_thread() { return 0; }

void Pages::unmap() {
  if (data_ && is_file_) UnmapViewOfFile(data_);
  if (data_ && !is_file_) VirtualFree(data_, 0, MEM_RELEASE);
  data_ = nullptr;
}

// Windows lets nobody shorten a mapped file.
bool Pages::is_damaged() const { return false; }

// Unlocking pages that are not locked takes them out of the working set.
void Pages::release(int64_t offset, int64_t size) const {
  if (is_file_ && data_) VirtualUnlock(data_ + offset, size_t(size));
}

}  // namespace ofn
