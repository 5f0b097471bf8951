#include "target/ir_versions.h"

namespace ofn {

int64_t ir_version_for_opset(int64_t opset) {
  constexpr int64_t kLastOpsets[] = {8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27};  // of IR 3, 4, and so on
  return 3 + std::ranges::count_if(kLastOpsets, [&](int64_t last) { return last < opset; });
}

int64_t ir_version_for(const Type& type) {
  using enum ElemType;
  if (type.element) return std::max<int64_t>(type.kind == TypeKind::kOptional ? 8 : 3, ir_version_for(*type.element));
  constexpr ElemType kFirstTypes[] = {kFloat8E4M3FN, kUint4, kFloat4E2M1, kFloat8E8M0, kUint2, kFloat6E2M3};  // of 9 on
  if (!is_known(type.elem) || !is_narrow(type.elem)) return type.elem == kBfloat16 ? 4 : 3;
  return 8 + std::ranges::count_if(kFirstTypes, [&](ElemType first) { return first <= type.elem; });
}

int64_t ir_version_for(const Function& function) {
  return !function.overload.empty() ? 10 : !function.defaults.empty() ? 9 : 8;
}

}  // namespace ofn
