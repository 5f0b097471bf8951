// The field numbers of onnx.proto that we read or write. All others are copied.
#pragma once

#include <cstdint>
#include <string_view>

// clang-format off
namespace ofn::schema {

namespace model { enum : uint32_t { kIrVersion = 1, kGraph = 7, kOpsetImport = 8, kTrainingInfo = 20, kFunction = 25 }; }
namespace training { enum : uint32_t { kInitialization = 1, kAlgorithm = 2 }; }
namespace opset { enum : uint32_t { kDomain = 1, kVersion = 2 }; }
namespace entry { enum : uint32_t { kKey = 1, kValue = 2 }; }
namespace graph {
enum : uint32_t {
  kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13, kQuantization = 14, kSparseInitializer = 15
};
}
namespace quantization { enum : uint32_t { kTensorName = 1, kParameter = 2 }; }
namespace function {
enum : uint32_t {
  kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10, kDefault = 11, kValueInfo = 12,
  kOverload = 13
};
}
namespace node {
enum : uint32_t {
  kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7, kOverload = 8, kDeviceConfiguration = 10
};
}
namespace attribute {
enum : uint32_t {
  kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8, kStrings = 9,
  kTensors = 10, kGraphs = 11, kTypeProto = 14, kTypeProtos = 15, kKind = 20, kReference = 21, kSparseTensor = 22,
  kSparseTensors = 23
};
}
namespace value_info { enum : uint32_t { kName = 1, kType = 2 }; }
namespace type {
enum : uint32_t { kTensor = 1, kSequence = 4, kMap = 5, kDenotation = 6, kOpaque = 7, kSparseTensor = 8, kOptional = 9 };
enum : uint32_t { kElement = 1, kShape = 2, kDim = 1 };
}
namespace dim { enum : uint32_t { kValue = 1, kName = 2, kDenotation = 3 }; }
namespace tensor {
enum : uint32_t {
  kDims = 1, kType = 2, kSegment = 3, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7, kName = 8, kRaw = 9,
  kDoubles = 10, kUint64s = 11, kExternal = 13, kLocation = 14
};
}
namespace sparse { enum : uint32_t { kValues = 1, kIndices = 2, kDims = 3 }; }

inline std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace ofn::schema
// clang-format on
