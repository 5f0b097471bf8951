// A libFuzzer target over reading, folding and writing. It needs no Python; docs/guarantees.md has its command.
#include "job.h"

namespace {

std::shared_ptr<ofn::Blob> fold(std::string_view model, ofn::Passes passes, ofn::Lowering lowering = {},
                                std::optional<int64_t> opset = {}) {
  ofn::Options options;
  options.passes = passes;
  options.opset = opset;
  options.lowering = std::move(lowering);
  return ofn::Job({ofn::Blob::borrow(model), nullptr, options, {}, {}}).serialize();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const ofn::Passes passes = size % 4 == 0 ? ofn::Passes(size / 4) : ofn::Passes().set();
  constexpr int64_t kOpsets[] = {13, 21, 24};
  const auto opset = size % 7 < 3 ? std::optional(kOpsets[size % 7]) : std::nullopt;
  ofn::Lowering lowering;
  if (size % 3 == 0)
    lowering = {{"ConcatFromSequence", "Einsum", "Gather", "Loop", "Scan", "ScatterND"}, size % 2 == 0};
  std::shared_ptr<ofn::Blob> result;
  try {
    result = fold({reinterpret_cast<const char*>(data), size}, passes, lowering, opset);
  } catch (const ofn::Error&) {
    return 0;
  }
  // Whatever we write, we can read: an error here ends the run.
  fold(result->view(), {});
  return 0;
}
