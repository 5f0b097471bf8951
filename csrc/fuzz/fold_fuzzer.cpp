// A libFuzzer target over reading, folding and writing. It needs no Python; docs/testing.md has its command.
#include "job/job.h"

namespace {

std::shared_ptr<ofn::Blob> fold(std::string_view model, ofn::Passes passes, ofn::Profile profile = {}) {
  ofn::Options options;
  options.passes = passes;
  options.profile = std::move(profile);
  return ofn::Job({ofn::Blob::borrow(model), nullptr, options, {}, {}}).serialize();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const ofn::Passes passes = size % 4 == 0 ? ofn::Passes(size / 4) : ofn::Passes().set();
  constexpr int64_t kOpsets[] = {13, 21, 24};
  ofn::Profile profile;
  if (size % 7 < 3) profile.opset = kOpsets[size % 7];
  if (size % 3 == 0) {
    profile.forbidden_ops = {
        "Celu", "ConcatFromSequence",        "Einsum",          "Gather", "GroupNormalization", "LayerNormalization",
        "Loop", "MeanVarianceNormalization", "ReduceLogSumExp", "Scan",   "ScatterND",          "Softplus"};
    profile.forbids_calls = size % 2 == 0;
  }
  std::shared_ptr<ofn::Blob> result;
  try {
    result = fold({reinterpret_cast<const char*>(data), size}, passes, profile);
  } catch (const ofn::Error&) {
    return 0;
  }
  // Whatever we write, we can read: an error here ends the run.
  fold(result->view(), {});
  return 0;
}
