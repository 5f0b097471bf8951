#include "ops/window.h"

namespace ofn {

Window::Window(const Node& node, size_t axes)
    : strides(node.ints_or("strides", Ints(axes, 1))),
      dilations(node.ints_or("dilations", Ints(axes, 1))),
      pads(node.ints_or("pads", Ints(2 * axes, 0))),
      padding(node.string_or("auto_pad", "NOTSET")) {
  decline_unless(strides.size() == axes && dilations.size() == axes && pads.size() == 2 * axes,
                 "an attribute has the wrong length");
  decline_unless(is_same() || padding == "VALID" || padding == "NOTSET", "its padding mode is unknown");
  decline_unless(padding == "NOTSET" || pads == Ints(2 * axes, 0), "it has both pads and auto_pad");
}

Dim Window::positions(size_t axis, Dim size, Dim kernel, bool ceil_mode, bool is_pool) const {
  // Runtimes differ on dilated or rounded-up pools with automatic padding, and on a window that never fits.
  if (padding != "NOTSET" && (ceil_mode || (is_pool && dilations[axis] != 1))) return {};
  if (is_same()) return ceil_div(size, strides[axis]);
  const Dim free = room(axis, size, kernel);
  require(!prove_at_most(free, Dim(strides[axis]) * -2) || strides[axis] < 1,
          "its window is far larger than its input");
  if (bounds(free).high < 0) return {};
  // They also differ on a last window that starts in the padding.
  if (ceil_mode) return prove_less(last_start(axis, free), size) ? ceil_div(free, strides[axis]) + 1 : Dim();
  // Runtimes let a pool's window overhang a small input, because their division truncates.
  const bool may_overhang = is_pool && !prove_at_most(reach(axis, kernel), padding_of(axis) + 1);
  if (may_overhang && strides[axis] > 1)
    return floor_div(max(free, 0), strides[axis]) - floor_div(max(free * -1, 0), strides[axis]) + 1;
  return floor_div(free, strides[axis]) + 1;
}

}  // namespace ofn
