#include "ir/runtime.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>

#include "platform/threads.h"

namespace ofn {

void parallel_for(const Runtime& runtime, int threads, int64_t count, const std::function<void(int64_t, int)>& task) {
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_error;
  const auto work = [&](int worker) {
    try {
      for (int64_t index = next++; index < count && !failed; index = next++) {
        if (index > 0) runtime.poll();
        task(index, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) first_error = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(std::clamp<int64_t>(count, 0, threads));
  try {
    for (int worker = 1; worker < threads && worker < count; ++worker)
      helpers.push_back(thread_on_another_core([&, worker] { work(worker); }));
  } catch (const std::exception&) {
    // The threads that did start share all the work.
  }
  work(0);
  for (std::thread& helper : helpers) helper.join();
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace ofn
