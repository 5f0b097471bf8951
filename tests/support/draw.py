"""Seeded choices, for tests that try many forms of something."""

import numpy as np


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def one_of(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def bytes(self, *shape):
        return self.random.integers(0, 256, shape).astype(np.uint8)

    def some(self, **attributes):
        return {name: value for name, value in attributes.items() if self.int(0, 1)}

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        items = list(items)
        return [items[index] for index in self.random.permutation(len(items))]

    def axes(self, rank, least=1):
        """Different axes in any order, some counted from the end."""
        return [axis - rank * self.int(0, 1) for axis in self.shuffled(range(rank))[: self.int(min(least, rank), rank)]]

    def whole_numbers(self, dtype, *shape):
        """Small and of both signs, so that sums and products are exact."""
        low = 0 if np.dtype(dtype).kind in "ub" else -4
        return np.asarray(self.random.integers(low, 2 if np.dtype(dtype).kind == "b" else 5, shape)).astype(dtype)
