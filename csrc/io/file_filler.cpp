#include "io/file_filler.h"

namespace ofn {
namespace {

constexpr int64_t kPage = Pages::kHugePage;
constexpr int64_t kLargestInPlace = 6 << 20;  // of a tensor computed in the mapping, all of which is then in memory

// Calls visit(page, offset, size) on the parts of the range that lie in the first `pages`, and answers with their size.
template <class Visit>
int64_t for_parts_in_pages(int64_t offset, int64_t size, int64_t pages, Visit visit) {
  int64_t done = 0;
  for (int64_t page = offset / kPage; page < pages && done < size; ++page) {
    const int64_t part = std::min(size - done, (page + 1) * kPage - offset - done);
    visit(page, offset + done, part);
    done += part;
  }
  return done;
}

// Into small pages, a copy loses about twice what it gains in a huge one. Reading a mapped source faults too, but for
// 16 small pages at a time.
int64_t copy_and_rate(std::string_view bytes, std::byte* target) {
  constexpr int64_t kWorthRating = 128 << 10, kBytesForEachFault = 8 << 10;
  const int64_t size = std::ssize(bytes), faults_before = size >= kWorthRating ? faults_of_this_thread() : 0;
  std::memcpy(target, bytes.data(), size);
  if (size < kWorthRating) return 0;
  return faults_of_this_thread() - faults_before < size / kBytesForEachFault ? size : -2 * size;
}

}  // namespace

FileFiller::FileFiller(const PendingFile& file, const Layout& contents, int threads) : file_(file) {
  const int64_t pages = contents.size / kPage;
  // Writing to a huge page would copy the cloned blocks in it.
  if (file.reserve(contents.size) && threads > 1 && pages > 0 && !contents.has_clones)
    pages_ = Pages::of(file, pages * kPage);
  if (!pages_) return;
  bytes_to_come_ = std::vector<std::atomic<int64_t>>(pages);
  for (const auto& [offset, payload] : contents.pieces) {
    for_parts_in_pages(offset, payload.size(), pages,
                       [&](int64_t page, int64_t, int64_t size) { bytes_to_come_[page] += size; });
  }
}

void FileFiller::write(int64_t offset, std::string_view bytes) {
  const auto fill_page = [&](int64_t page, int64_t at, int64_t size) {
    const std::string_view part = bytes.substr(at - offset, size);
    if (gain_ < 0) {
      file_.write(at, part);
    } else {
      gain_ += copy_and_rate(part, pages_->data() + at);
    }
    note_filled(page, size);
  };
  const int64_t done = for_parts_in_pages(offset, std::ssize(bytes), std::ssize(bytes_to_come_), fill_page);
  file_.write(offset + done, bytes.substr(done));
}

void FileFiller::write(int64_t offset, const Tensor& tensor, int threads) {
  const int64_t pages = std::ssize(bytes_to_come_), size = tensor.bytes();
  if (gain_ <= 0 || size > kLargestInPlace || offset + size > pages * kPage)
    return tensor.stream(threads, [&](int64_t within, std::string_view bytes) { write(offset + within, bytes); });
  tensor.compute_into(pages_->data() + offset, threads);
  for_parts_in_pages(offset, size, pages, [&](int64_t page, int64_t, int64_t part) { note_filled(page, part); });
}

void FileFiller::note_filled(int64_t page, int64_t size) {
  if ((bytes_to_come_[page] -= size) == 0) pages_->release(page * kPage, kPage);
}

void FileFiller::check() const {
  if (pages_ && pages_->is_damaged())
    throw Error("io", text("cannot write ", name_of(file_.target()), ": the file system reports an error"));
}

}  // namespace ofn
