"""The choices that make one form of an operator."""

import numpy as np

from support.draw import Draw

NUMBERS = [
    np.float32,
    np.float64,
    np.float16,
    np.int64,
    np.int32,
    np.int16,
    np.int8,
    np.uint8,
    np.uint16,
    np.uint32,
    np.uint64,
]


class Form(Draw):
    def __init__(self, seed, opset=None, dtype=None):
        super().__init__(seed)
        self.opset = opset or self.one_of(7, 9, 10, 11, 12, 13, 14, 17, 18, 19, 21, 23, 23, 24, 26, 28)
        self.dtype = dtype or self.one_of(np.float32, np.float32, np.int64, np.bool_, *NUMBERS)

    def shape(self, least_rank=0, least_size=0):
        return [max(least_size, self.one_of(0, 1, 1, 2, 2, 3, 3, 4, 5)) for _ in range(self.int(least_rank, 4))]

    def data(self, *shape):
        if np.dtype(self.dtype).kind == "f":
            return np.asarray(2 * self.random.standard_normal(shape)).astype(self.dtype)
        return self.whole_numbers(self.dtype, *shape)

    def broadcastable(self, shape):
        return [size if self.chance(0.7) else 1 for size in shape[self.int(0, len(shape)) :]]

    def axis(self, rank):
        return self.int(-rank if self.opset >= 11 else 0, rank - 1)

    def indices(self, size, *shape):
        return np.asarray(self.random.integers(-size, size, shape), self.one_of(np.int64, np.int32))

    def argument(self, name, since, values):
        """As (inputs, attributes)."""
        return ([np.array(values, np.int64)], {}) if self.opset >= since else ([], {name: values} if values else {})
