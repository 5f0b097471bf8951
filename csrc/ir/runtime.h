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
using Kernel = void (*)(const void* source, const void* indices, void* target, const int64_t* parameters, int64_t begin,
                        int64_t end);

struct Runtime {
  int threads = 1;
  int64_t kernel_threshold = INT64_MAX;  // bytes touched
  int64_t value_bytes_limit = 0;
  int64_t work_left = 0;  // about one unit for each byte touched or each multiply-add
  bool work_ran_out = false;

  // Either may be empty.
  std::function<Kernel(const std::string& form)> find_kernel;  // called on the job's own thread only
  std::function<void()> stop_if_asked;                         // throws; called on any thread

  std::vector<std::string> kernel_nodes;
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
