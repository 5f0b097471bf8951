// What one job computes with: threads, a meter for work, and the services of the program around the core.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/errors.h"

namespace ofn {

// A compiled loop over the work items [begin, end). onnxfold_native/kernels describes each form's parameters.
class Kernel {
 public:
  // numba's functions start with a place for their result and one for an exception, which a kernel never raises.
  using Code = int (*)(void**, void**, const void*, const void*, void*, const int64_t*, int64_t, int64_t);

  Kernel(Code code = nullptr) : code_(code) {}
  explicit operator bool() const { return code_; }
  void operator()(const void* source, const void* extra, void* target, const int64_t* parameters, int64_t begin,
                  int64_t end) const {
    void *result = nullptr, *exception = nullptr;
    code_(&result, &exception, source, extra, target, parameters, begin, end);
  }

 private:
  Code code_;
};

struct Runtime {
  int threads = 1;
  int64_t kernel_threshold = INT64_MAX;  // bytes touched
  int64_t value_bytes_limit = 0;
  int64_t work_left = 0;  // about one unit for each byte touched or each multiply-add
  bool work_ran_out = false;

  // Either may be empty.
  // The first is called on the job's own thread only. Without a kernel, it says why.
  std::function<Kernel(const std::string& form, std::string& why_not)> find_kernel;
  std::function<void()> stop_if_asked;  // throws; called on any thread

  std::vector<std::string> kernel_nodes;
  std::string why_no_kernel;
  std::deque<std::string> strings;  // the characters of computed string tensors

  void poll() const {
    if (stop_if_asked) stop_if_asked();
  }

  bool has_work_for(int64_t work) const { return work <= work_left; }
  void charge(int64_t work) {
    work_ran_out |= !has_work_for(work);
    if (!has_work_for(work)) throw Declined{"it needs more work than the limit allows", true};
    work_left -= work;
  }
};

// Runs task(index, worker) for each index below `count`, with worker below `threads`, and rethrows the first error.
// Threads live for one call, so there is no pool to share between jobs or to lose in a fork.
void parallel_for(const Runtime& runtime, int threads, int64_t count, const std::function<void(int64_t, int)>& task);

}  // namespace ofn
