// A libFuzzer target over reading, folding and writing. It needs no Python; docs/guarantees.md has its command.
#include "job.h"

namespace {

std::shared_ptr<ofn::Blob> fold(std::string_view model, unsigned passes) {
  ofn::Options options;
  options.passes = passes;
  ofn::Job job(ofn::Blob::borrow(model), {}, options, {}, {});
  job.fold({});
  return job.serialize();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const unsigned passes = size % 4 == 0 ? size / 4 % (ofn::kAllPasses + 1) : unsigned{ofn::kAllPasses};
  std::shared_ptr<ofn::Blob> result;
  try {
    result = fold({reinterpret_cast<const char*>(data), size}, passes);
  } catch (const ofn::Error&) {
    return 0;
  }
  // Whatever we write, we can read: an error here ends the run.
  fold(result->view(), 0);
  return 0;
}
