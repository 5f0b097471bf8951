#include "io/head_start.h"

#include "platform/threads.h"

namespace ofn {

std::unique_ptr<HeadStart> HeadStart::on(const fs::path& target, const NewAccess& access, int64_t likely_size) try {
  const int64_t size = likely_size - likely_size % Pages::kHugePage;
  if (size == 0 || !Pages::suit_files_in(folder_of(target))) return nullptr;
  // The result may be far smaller, and the room that this takes must not be missed by another file.
  constexpr uintmax_t kSpareRoom = 16;
  if (fs::space(folder_of(target)).available / kSpareRoom < uintmax_t(size)) return nullptr;
  auto start = std::make_unique<HeadStart>();
  start->file_ = PendingFile::nameless(target, access);
  if (!start->file_) return nullptr;
  start->helper_ = thread_on_another_core([&own = *start, size] { own.clear_pages(size); });
  return start;
} catch (const Error&) {
  return nullptr;
} catch (const std::system_error&) {
  return nullptr;
}

void HeadStart::clear_pages(int64_t size) try {
  const auto pages = file_->reserve(size) ? Pages::of(*file_, size) : nullptr;
  for (int64_t offset = 0; pages && offset < size && !must_stop_; offset += Pages::kHugePage) {
    *static_cast<volatile std::byte*>(pages->data() + offset) = std::byte{0};
    pages->release(offset, Pages::kHugePage);
  }
} catch (...) {
  // The result may be smaller than the source, and still fit on the disk.
}

void HeadStart::stop() {
  must_stop_ = true;
  if (helper_.joinable()) helper_.join();
}

std::unique_ptr<PendingFile> HeadStart::take_file() {
  stop();
  return std::move(file_);
}

}  // namespace ofn
