// Where a new thread runs.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#endif

namespace ofn {

// Linux often queues a new thread behind its maker, where it waits for milliseconds while another core idles. This one
// is moved once, and is free to move again.
template <class Work>
std::thread thread_on_another_core(Work work) {
  const auto moving = std::make_shared<std::mutex>();
  const std::lock_guard lock(*moving);
  std::thread thread([=] {
    work();
    const std::lock_guard until_moved(*moving);  // a thread that has ended cannot be moved
  });
#ifdef __linux__
  cpu_set_t allowed, others;
  const int own = sched_getcpu();
  if (own < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return thread;
  others = allowed;
  CPU_CLR(own, &others);
  if (pthread_setaffinity_np(thread.native_handle(), sizeof others, &others) == 0)
    pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
#endif
  return thread;
}

}  // namespace ofn
