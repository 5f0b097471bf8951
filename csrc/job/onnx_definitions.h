// ONNX's own functions for its operators, which the onnx package has and the core reads.
#pragma once

#include <tuple>

#include "rewrite/definitions.h"

namespace ofn {

// Whether it is a sequence, its element type, and its shape with -1 for a dynamic size.
using InputType = std::tuple<bool, int, std::optional<Ints>>;

struct AskForDefinitions {
  std::function<bool(std::string_view op_type, int64_t opset)> has;
  // Takes a model of one node, and a flag for each output that the node has. Answers with a model that has one
  // function, or with no bytes.
  std::function<std::string(std::string_view call, const std::vector<InputType>&, const std::vector<bool>& outputs)> of;
};

class OnnxDefinitions : public Definitions {
 public:
  OnnxDefinitions(const AskForDefinitions& ask, Runtime& runtime) : ask_(ask), runtime_(runtime) {}

  bool has(std::string_view op_type, int64_t opset) override;
  const Function* of(const Op& op) override;

 private:
  const AskForDefinitions& ask_;
  Runtime& runtime_;
  std::map<std::pair<std::string_view, int64_t>, bool> defined_;
  std::map<std::string, std::unique_ptr<Model>> models_;  // by their bytes
};

}  // namespace ofn
