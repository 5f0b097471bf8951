// Types of under 8 bits are a stream of bits in a file, lowest first, and one element to a byte in memory.
#pragma once

#include "ir/tensor.h"

namespace ofn {

// Unit i of the result is bits [i to, (i + 1) to) of a stream that `source` holds `from` bits to a byte.
inline Recipe regroup_bits(TensorPtr source, int from, int to) {
  const int64_t units = source->count();
  return {{std::move(source)}, [=](const Fill& fill) {
            for (int64_t i = fill.begin; i < fill.end; ++i) {
              const int64_t first = i * to / from;
              uint32_t bits = 0;
              for (int64_t unit = first; unit < units && unit * from < (i + 1) * to; ++unit) {
                bits |= (load<uint8_t>(fill.inputs[0], unit) & ((1u << from) - 1)) << (unit - first) * from;
              }
              store(fill.out, i - fill.begin, uint8_t(bits >> (i * to % from) & ((1u << to) - 1)));
            }
          }};
}

inline Tensor unpack(TensorPtr bytes, ElemType type, Ints shape, Runtime& runtime) {
  Recipe recipe = regroup_bits(bytes, 8, info(type).bits);
  recipe.packed = std::move(bytes);
  return {type, std::move(shape), std::move(recipe), runtime};
}

inline TensorPtr pack(const TensorPtr& tensor, Runtime& runtime) {
  if (tensor->is_whole() && tensor->recipe() && tensor->recipe()->packed) return tensor->recipe()->packed;
  return std::make_shared<Tensor>(ElemType::kUint8, Ints{raw_size(tensor->type(), tensor->count())},
                                  regroup_bits(tensor, info(tensor->type()).bits, 8), runtime);
}

}  // namespace ofn
