// A libFuzzer target over reading, folding and writing. It needs no Python; docs/testing.md has its command.
#include "io/schema.h"
#include "io/wire.h"
#include "job/job.h"

namespace {

std::shared_ptr<ofn::Blob> fold(std::string_view model, const ofn::Options& options) {
  return ofn::Job({ofn::Blob::borrow(model), nullptr, options, {}, {}}).serialize();
}

// The seeds call their first input x0.
ofn::InterfaceOptions some_interface(size_t choice) {
  ofn::InterfaceOptions interface;
  interface.dynamic_batch = choice < 3;
  if (choice == 3) interface.input_shapes["x0"] = {3, -1};
  if (choice == 4) interface.input_shapes["x0"] = {-1, -1, 5};
  if (choice == 5) interface.input_shapes["x0"] = {-1, -1, 1, 8};
  if (choice == 6) interface.input_types["x0"] = "int32";
  if (choice == 6) interface.rename["x0"] = "v1";
  return interface;
}

// A model's own functions also serve as a definition and as a rule.
ofn::UsersFunctions functions_in(std::string_view model) try {
  std::vector<std::string> functions;
  for (const ofn::Field& item : ofn::Fields(model)) {
    if (item.number == ofn::schema::model::kFunction) functions.emplace_back(item.bytes());
  }
  if (functions.empty()) return {};
  return {{functions.back()}, {{functions.front(), functions.back()}}};
} catch (const ofn::Malformed&) {
  return {};
}

// It objects to a form of each operator that has a respelling.
std::shared_ptr<const ofn::Converter> choosy_converter() {
  static const auto kConverter = std::make_shared<const ofn::Converter>(ofn::read_profile("choosy", R"(profile 1
opsets 11 to 19
refuses BatchNormalization Gemm HardSigmoid Mean ReduceSum Sum
refuses DequantizeLinear LayerNormalization QuantizeLinear if input2 is absent
refuses Slice if input4 is absent
refuses Slice if input4.value is not 1
refuses Split if input1 is absent
refuses Split Softmax if input0.source is Add Gemm MatMul
refuses Conv ConvTranspose InstanceNormalization Resize if input0.rank is 3
refuses AveragePool MaxPool if ceil_mode is 1
refuses Pad if mode is not constant
refuses Pad Reshape if input1.value under 0
refuses Resize if coordinate_transformation_mode is half_pixel
refuses Cast if output0.type is bool int64 and input0.source is not Floor
refuses MatMul Max Pow if input.rank is 1
avoids * if rank over 4
avoids Add Concat Div Gather Mul Range Slice if type is int64
needs pads strides on Conv MaxPool
omits activations on GRU LSTM)",
                                                                                          {}));
  return kConverter;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view model(reinterpret_cast<const char*>(data), size);
  ofn::Options options;
  options.interface = some_interface(size % 17);
  if (size % 19 < 4) options.functions = functions_in(model);
  options.passes = size % 4 == 0 ? ofn::Passes(size / 4) : ofn::Passes().set();
  constexpr int64_t kOpsets[] = {11, 13, 21, 24};
  ofn::Profile& profile = options.profile;
  if (size % 7 < 4) profile.opset = kOpsets[size % 7];
  if (size % 11 < 2) profile.max_rank = 3 + size % 11;
  constexpr ofn::ElemType kPrecisions[] = {ofn::ElemType::kFloat16, ofn::ElemType::kBfloat16, ofn::ElemType::kFloat};
  if (size % 13 < 3) profile.precision = {kPrecisions[size % 13], {}, size % 13 == 2 && size % 2 == 0};
  if (size % 5 == 0) profile.converter = choosy_converter();
  if (size % 3 == 0) {
    profile.forbidden_ops = {
        "Celu", "ConcatFromSequence",        "Einsum",          "Gather", "GroupNormalization", "LayerNormalization",
        "Loop", "MeanVarianceNormalization", "ReduceLogSumExp", "Scan",   "ScatterND",          "Softplus"};
    if (size % 9 == 0) {
      profile.forbidden_ops = {"Attention", "CumSum", "Expand", "GatherElements", "GatherND", "GridSample",
                               "Mod",       "OneHot", "Tile",   "Trilu",          "Where",    "com.microsoft.*"};
    }
    profile.forbids_calls = size % 2 == 0;
  }
  std::shared_ptr<ofn::Blob> result;
  try {
    result = fold(model, options);
  } catch (const ofn::Error&) {
    return 0;
  }
  // Whatever we write, we can read: an error here ends the run.
  options = {};
  options.passes = {};
  fold(result->view(), options);
  return 0;
}
