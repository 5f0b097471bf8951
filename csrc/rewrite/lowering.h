// What the user's target lacks. Only the rules that remove it may add nodes.
#pragma once

#include "ir/limits.h"
#include "ops/registry.h"

namespace ofn {

// The functions by which ONNX defines some of its operators.
class Definitions {
 public:
  virtual ~Definitions() = default;
  virtual bool has(std::string_view op_type, int64_t opset) = 0;
  // For the node's attributes and input types, or null. It lives as long as the model.
  virtual const Function* of(const Op& op) = 0;
};

inline bool is_named(const Node& node, std::string_view op_type) {
  return node.op_type == op_type || (!node.domain.empty() && text(node.domain, ".", node.op_type) == op_type);
}

struct Lowering {
  std::vector<std::string> forbidden_ops;
  bool inlines_functions = false;

  bool forbids(const Node& node) const {
    return node.domain.empty() && std::ranges::count(forbidden_ops, node.op_type) > 0;
  }
  // An operator of another domain is named with it or without. Nothing lowers it, but it must not remain.
  bool names(const Node& node) const {
    return std::ranges::any_of(forbidden_ops, [&](const std::string& op_type) { return is_named(node, op_type); });
  }
  bool forbids_any(std::string_view op_types) const {
    return std::ranges::any_of(forbidden_ops, [&](const std::string& op_type) { return lists(op_types, op_type); });
  }
};

}  // namespace ofn
