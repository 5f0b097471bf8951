// The machinery under the table of elementwise operators.
//
// Blocks of the inputs are broadcast and widened, a short loop runs on them, and the result is narrowed. So each
// operator is compiled for three types at most. For + - * / and sqrt, rounding a double to a shorter float gives
// exactly the shorter type's own answer.
#pragma once

#include <array>

#include "ops/op.h"

namespace ofn {

// The values of an operator's numeric attributes.
using Settings = std::array<double, 2>;

// a[i] = f(a[i], b[i])
template <class T>
using Loop = void (*)(T* a, const T* b, int64_t count, const Settings& settings);

// Integers use `wrapping` unless there is a loop for signed ones.
struct Loops {
  Loop<double> floats = nullptr;
  Loop<uint64_t> wrapping = nullptr;
  Loop<int64_t> signed_integers = nullptr;
  int64_t work_per_element = 0;
};

template <class T, class Function>
void loop_of(T* a, const T* b, int64_t count, const Settings& settings) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      a[i] = T(Function{}(a[i]));
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      a[i] = T(Function{}(a[i], b[i]));
    } else {
      a[i] = T(Function{}(a[i], b[i], settings));
    }
  }
}

// clang-format off
template <class F> Loops on_floats(F) { return {loop_of<double, F>, nullptr, nullptr, 8}; }
template <class F> Loops on_bits(F) { return {nullptr, loop_of<uint64_t, F>}; }
template <class F> Loops on_wrapping(F) { return {loop_of<double, F>, loop_of<uint64_t, F>}; }
template <class F> Loops on_ordered(F) { return {loop_of<double, F>, loop_of<uint64_t, F>, loop_of<int64_t, F>}; }
// clang-format on

// Folds the loop over `inputs` from the left, or applies it once to a single input. Their types are `domain`'s kind.
TensorPtr mapped(const Op& op, std::vector<TensorPtr> inputs, ElemType domain, ElemType result, const Loops& loops,
                 Settings settings = {});

// Sets the first output to the shape that all inputs broadcast to.
void infer_broadcast(Op& op, ElemType result);

// Sets the first output's elements from those of the inputs, position by position.
void map_elements(Op& op, const std::function<Dim(std::span<const Dim>)>& function);

}  // namespace ofn
