// Every stated limit. docs/guarantees.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ofn::limits {

// A file past one of these is refused.
constexpr int kGraphNesting = 64;
constexpr int kTypeNesting = 32;
constexpr int kCallNesting = 64;
constexpr size_t kRank = 64;
constexpr size_t kAttributes = 1024;
constexpr int64_t kProtobufBytes = (int64_t{1} << 31) - 1;

// The fuzzer reaches the same code with less, and so tries many more inputs.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr int64_t kScale = 1;
#else
constexpr int64_t kScale = 256;
#endif

// A fold past one of these is left. Each grows with the model, so that a small file cannot ask for much.
constexpr int64_t value_bytes(int64_t model_bytes) { return (kScale << 20) + 4 * model_bytes; }
constexpr int64_t work(int64_t model_bytes) { return (2 * kScale << 20) + 64 * model_bytes; }
constexpr int64_t body_visits(int64_t nodes) { return 1'600 * kScale + 64 * nodes; }
constexpr int64_t kLoopIterations = 10'000;
constexpr int64_t kLoweredNodes = 2'000 * kScale;
constexpr int64_t kReferenceElements = 1 << 16;
constexpr int64_t kReferenceWork = 1 << 20;

// Past these, less is known.
constexpr int64_t kSymbolicElements = 64;
constexpr size_t kSequenceItems = 1024;
constexpr int64_t kLargestDim = (int64_t{1} << 31) - 1;

}  // namespace ofn::limits
