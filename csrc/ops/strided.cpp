#include "ops/strided.h"

#include "platform/shuffles.h"

namespace ofn {
namespace {

constexpr int64_t kTile = 16;       // of floats, a cache line each way
constexpr int64_t kTileRows = 128;  // a band this high reads several lines for each page that it visits

template <class T>
void copy_run(const std::byte* source, int64_t stride, int64_t count, std::byte* out) {
  if (stride == 1) {
    std::memcpy(out, source, count * sizeof(T));
  } else if (stride == 0) {
    const T value = load<T>(source);
    for (int64_t i = 0; i < count; ++i) store(out, i, value);
  } else {
    for (int64_t i = 0; i < count; ++i) store(out, i, load<T>(source, i * stride));
  }
}

// Through a local square, so that strides of a power of two do not evict lines that are half used.
template <class T>
void transpose_tile(const std::byte* source, int64_t source_stride, std::byte* out, int64_t out_stride) {
  constexpr int64_t kStep = sizeof(T) == 4 ? 4 : 1, kRow = kTile * sizeof(T);
  std::byte turned[kTile * kRow];
  for (int64_t j = 0; j < kTile; j += kStep) {
    for (int64_t i = 0; i < kTile; i += kStep) {
      if constexpr (kStep == 4) {
        transpose_quads(source + j * source_stride + i * 4, source_stride, turned + i * kRow + j * 4, kRow);
      } else {
        store(turned + i * kRow, j, load<T>(source + j * source_stride, i));
      }
    }
  }
  for (int64_t i = 0; i < kTile; ++i) std::memcpy(out + i * out_stride, turned + i * kRow, kRow);
}

// out[i][j] = source[i + j stride], for a number of rows that is a multiple of the tile.
template <class T>
void transpose_band(const std::byte* source, int64_t stride, int64_t rows, int64_t columns, std::byte* out) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t tiled = columns - columns % kTile;
  for (int64_t j = 0; j < tiled; j += kTile) {
    for (int64_t i = 0; i < rows; i += kTile) {
      // The processor does not guess so long a stride.
      for (int64_t ahead = j + kTile; ahead < std::min(j + 2 * kTile, tiled); ++ahead)
        prefetch(source + (i + kTile - 1 + ahead * stride) * kSize);
      transpose_tile<T>(source + (i + j * stride) * kSize, stride * kSize, out + (i * columns + j) * kSize,
                        columns * kSize);
    }
  }
  for (int64_t i = 0; i < rows && tiled < columns; ++i) {
    copy_run<T>(source + (i + tiled * stride) * kSize, stride, columns - tiled, out + (i * columns + tiled) * kSize);
  }
}

bool is_transposition(const Strided& form) {
  const size_t rank = form.shape.size();
  return rank >= 2 && form.strides[rank - 2] == 1 && form.strides[rank - 1] > 1;
}

template <class T>
void copy_range(const Strided& form, const std::byte* source, int64_t begin, int64_t end, std::byte* out) {
  constexpr int64_t kSize = sizeof(T);
  const size_t rank = form.shape.size();
  const int64_t columns = form.shape[rank - 1], stride = form.strides[rank - 1];
  const int64_t rows = rank > 1 ? form.shape[rank - 2] : 1, row_stride = rank > 1 ? form.strides[rank - 2] : 0;
  const bool tiled = is_transposition(form);
  while (begin < end) {
    // One matrix of the last two axes at a time, so that the divisions are rare.
    int64_t column = begin % columns, row = begin / columns % rows, start = form.position(begin - column);
    while (row < rows && begin < end) {
      const int64_t band = tiled && column == 0 ? std::min(rows - row, (end - begin) / columns) / kTile * kTile : 0;
      const int64_t count = band > 0 ? band * columns : std::min(columns - column, end - begin);
      if (band > 0) {
        transpose_band<T>(source + start * kSize, stride, band, columns, out);
      } else {
        copy_run<T>(source + (start + column * stride) * kSize, stride, count, out);
      }
      out += count * kSize;
      begin += count;
      row += std::max<int64_t>(band, 1);
      start += std::max<int64_t>(band, 1) * row_stride;
      column = 0;
    }
  }
}

}  // namespace

Strided Strided::dense(const Ints& shape) {
  Strided form{shape, Ints(shape.size(), 1)};
  for (size_t axis = shape.size(); axis-- > 1;) form.strides[axis - 1] = form.strides[axis] * shape[axis];
  return form;
}

Strided Strided::broadcast(const Ints& from, const Ints& to) {
  Strided form{to, Ints(to.size(), 0)};
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    if (size != 1) form.strides[to.size() - back] = stride;
    stride *= size;
  }
  return form;
}

Strided Strided::permuted(const Ints& order) const {
  Strided form{{}, {}, offset};
  for (const int64_t axis : order) {
    form.shape.push_back(shape[axis]);
    form.strides.push_back(strides[axis]);
  }
  return form;
}

Strided Strided::simplified() const {
  if (std::ranges::count(shape, 0) > 0) return {{0}, {1}};
  Strided form{{}, {}, offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!form.shape.empty() && form.strides.back() == strides[axis] * shape[axis]) {
      form.shape.back() *= shape[axis];
      form.strides.back() = strides[axis];
    } else {
      form.shape.push_back(shape[axis]);
      form.strides.push_back(strides[axis]);
    }
  }
  return form.shape.empty() ? Strided{{1}, {1}, offset} : form;
}

int64_t Strided::position(int64_t index) const {
  int64_t found = offset;
  for (size_t axis = shape.size(); axis-- > 0 && index > 0; index /= shape[axis])
    found += index % shape[axis] * strides[axis];
  return found;
}

void Strided::copy(const std::byte* source, int64_t width, int64_t begin, int64_t end, std::byte* out) const {
  with_width(width, [&]<class T>(T) { copy_range<T>(*this, source, begin, end, out); });
}

TensorPtr rearranged(const Op& op, const TensorPtr& source, const Strided& any_form, Ints shape, bool is_slice) {
  const Strided form = any_form.simplified();
  if (form.is_contiguous()) return source->view(std::move(shape), form.offset);

  Ints parameters{int64_t(form.shape.size()), form.offset};
  parameters.insert(parameters.end(), form.shape.begin(), form.shape.end());
  parameters.insert(parameters.end(), form.strides.begin(), form.strides.end());
  const int64_t size = width(source->type());
  Recipe recipe{{source}, [=](const Fill& fill) {
                  if (fill.kernel)
                    return fill.kernel(fill.inputs[0], nullptr, fill.out, parameters.data(), fill.begin, fill.end);
                  form.copy(fill.inputs[0], size, fill.begin, fill.end, fill.out);
                }};
  recipe.only_reorders = !is_slice && element_count(shape) == source->count();
  if (is_transposition(form)) recipe.grain = form.shape.back() * (form.shape.back() > (32 << 10) ? kTile : kTileRows);
  if (is_slice && size <= 8) op.offer_to_kernel(recipe, text("slice/", size), 2 * size * *element_count(shape));
  return op.lazily(source->type(), std::move(shape), std::move(recipe));
}

TensorPtr picked(const Op& op, TensorPtr source, Ints shape, std::function<int64_t(int64_t)> position,
                 TensorPtr filler) {
  constexpr int64_t kWorkPerElement = 8;
  const ElemType type = source->type();
  if (!filler) filler = type == ElemType::kString ? Tensor::of_strings({}, {""}) : Tensor::list({0, 0});
  Recipe recipe{{std::move(source), std::move(filler)}, [type, position = std::move(position)](const Fill& fill) {
                  with_width(width(type), [&]<class T>(T) {
                    for (int64_t i = fill.begin; i < fill.end; ++i) {
                      const int64_t from = position(i);
                      store(fill.out, i - fill.begin,
                            from < 0 ? load<T>(fill.inputs[1]) : load<T>(fill.inputs[0], from));
                    }
                  });
                }};
  recipe.extra_work = capped_multiply(*element_count(shape), kWorkPerElement);
  return op.lazily(type, std::move(shape), std::move(recipe));
}

}  // namespace ofn
