#include "platform/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/vfs.h>
#endif

#include <atomic>
#include <new>

namespace ofn {

// The range of one mapped file. A signal handler reads the list of these, so they are reused and never freed.
struct Pages::Watch {
  std::atomic<bool> in_use = true, damaged = false;
  std::atomic<int> protection = PROT_READ;
  std::atomic<uintptr_t> version = 0;  // odd while the range is being changed
  std::atomic<uintptr_t> begin = 0, end = 0;
  Watch* next = nullptr;

  void cover(const void* data, int64_t size) {
    ++version;
    begin = reinterpret_cast<uintptr_t>(data);
    end = begin + size;
    ++version;
  }

  bool covers(uintptr_t address) const {
    const uintptr_t before = version;
    return before % 2 == 0 && begin <= address && address < end && version == before;
  }
};

namespace {

const int64_t kPageSize = sysconf(_SC_PAGESIZE);

std::atomic<Pages::Watch*> watches = nullptr;
std::atomic<bool> installing = false, passed_on = false;
struct sigaction earlier_handler;

bool fill_with_zeros(uintptr_t address) {
  for (Pages::Watch* watch = watches; watch; watch = watch->next) {
    if (!watch->covers(address)) continue;
    watch->damaged = true;
    const uintptr_t page = address - address % kPageSize;
    return mmap(reinterpret_cast<void*>(page), watch->end - page, watch->protection,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int number, siginfo_t* cause, void*) {
  const bool is_fault = cause->si_code > 0;
  if (is_fault && fill_with_zeros(reinterpret_cast<uintptr_t>(cause->si_addr))) return;
  // It is someone else's. Their handler may hand it back, so it gets one chance.
  if (passed_on.exchange(true)) {
    signal(number, SIG_DFL);
  } else {
    sigaction(number, &earlier_handler, nullptr);
  }
  if (!is_fault) raise(number);  // a fault repeats by itself
}

// For each mapping, since others, such as Python's faulthandler, may have put theirs in its place.
void install_handler() {
  struct sigaction handler;
  sigaction(SIGBUS, nullptr, &handler);
  if (handler.sa_sigaction == on_bus_error || installing.exchange(true)) return;
  handler = {};
  handler.sa_sigaction = on_bus_error;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  struct sigaction replaced;
  sigaction(SIGBUS, &handler, &replaced);
  if (replaced.sa_sigaction != on_bus_error) earlier_handler = replaced;
  installing = false;
}

Pages::Watch* unused_watch() {
  for (Pages::Watch* watch = watches; watch; watch = watch->next) {
    if (!watch->in_use && !watch->in_use.exchange(true)) return watch;
  }
  auto* watch = new Pages::Watch;
  watch->next = watches;
  while (!watches.compare_exchange_weak(watch->next, watch)) continue;
  return watch;
}

}  // namespace

Pages::Pages(int64_t size) : size_(size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(pages, size, MADV_HUGEPAGE);
#endif
  data_ = static_cast<std::byte*>(pages);
}

std::unique_ptr<Pages> Pages::watched(const Handle& file, int64_t size, bool for_writing) {
  install_handler();
  const int protection = for_writing ? PROT_READ | PROT_WRITE : PROT_READ;
  void* mapping = mmap(nullptr, size, protection, for_writing ? MAP_SHARED : MAP_PRIVATE, int(file.number()), 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::unique_ptr<Pages> pages(new Pages(mapping, size));
  pages->watch_ = unused_watch();
  pages->watch_->damaged = false;
  pages->watch_->protection = protection;
  pages->watch_->cover(mapping, size);
  return pages;
}

std::unique_ptr<Pages> Pages::of(const InputFile& file) { return watched(file.handle(), file.info().size, false); }

#ifdef __linux__
// These two write into the room that was reserved. Others may find the disk full long after the call.
bool Pages::suit_files_in(const fs::path& folder) {
  constexpr int64_t kExt4 = 0xef53, kXfs = 0x58465342;
  struct statfs system;
  return statfs(folder.c_str(), &system) == 0 && (system.f_type == kExt4 || system.f_type == kXfs);
}

std::unique_ptr<Pages> Pages::of(const PendingFile& file, int64_t size) {
  auto pages = suit_files_in(folder_of(file.target())) ? watched(file.handle(), size, true) : nullptr;
  if (!pages) return nullptr;
  // Linux gives up on huge pages after it had to make 100 for one open file, so each part has the file opened anew.
  constexpr int64_t kPart = 64 * kHugePage;
  for (int64_t offset = kPart; offset < size; offset += kPart) {
    const Handle again(open(text("/proc/self/fd/", file.handle().number()).c_str(), O_RDWR | O_CLOEXEC));
    if (!again.is_open() || mmap(pages->data_ + offset, std::min(kPart, size - offset), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_FIXED, int(again.number()), offset) == MAP_FAILED)
      return nullptr;
  }
  // Reading ahead, two threads would get in each other's way, and the loser gets small pages.
  const bool is_advised =
      madvise(pages->data_, size, MADV_HUGEPAGE) == 0 && madvise(pages->data_, size, MADV_RANDOM) == 0;
  return is_advised ? std::move(pages) : nullptr;
}

int64_t faults_of_this_thread() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}
#else
bool Pages::suit_files_in(const fs::path&) { return false; }
std::unique_ptr<Pages> Pages::of(const PendingFile&, int64_t) { return nullptr; }
int64_t faults_of_this_thread() { return 0; }
#endif

void Pages::unmap() {
  if (Watch* watch = std::exchange(watch_, nullptr)) {
    watch->cover(nullptr, 0);
    watch->in_use = false;
  }
  if (data_) munmap(std::exchange(data_, nullptr), size_);
}

bool Pages::is_damaged() const { return watch_ && watch_->damaged; }

void Pages::release(int64_t offset, int64_t size) const {
  if (!is_file_ || !data_) return;
  const int64_t first = offset - offset % kPageSize;
  madvise(data_ + first, std::min(offset + size, size_) - first, MADV_DONTNEED);
}

}  // namespace ofn
