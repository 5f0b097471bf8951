#include "ops/reduction.h"

#include <cmath>

namespace ofn {
namespace {

constexpr int64_t kTileColumns = 2048, kItemElements = 1 << 16, kLeastRows = 256, kTaskElements = 1 << 18;
constexpr int64_t kLanes = 64;

struct Items {
  Around around;
  int64_t tile, rows, tiles, blocks;

  explicit Items(Around whole)
      : around(whole),
        tile(std::min(whole.inner, kTileColumns)),
        rows(std::min(whole.length, std::max(kLeastRows, kItemElements / tile))),
        tiles(ceil_divide(whole.inner, tile)),
        blocks(ceil_divide(whole.length, rows)) {}

  int64_t columns(int64_t group) const { return std::min(tile, around.inner - group % tiles * tile); }
  int64_t first_output(int64_t group) const { return group / tiles * around.inner + group % tiles * tile; }
};

template <class T>
void prepare(Accumulate how, T* values, int64_t count) {
  for (int64_t i = 0; how == Accumulate::kAbsSum && i < count; ++i) {
    if constexpr (std::is_same_v<T, double>) values[i] = std::fabs(values[i]);
    if constexpr (std::is_same_v<T, int64_t>) values[i] = values[i] < 0 ? T(0 - uint64_t(values[i])) : values[i];
  }
  for (int64_t i = 0; how == Accumulate::kSquareSum && i < count; ++i)
    values[i] = T(Wrapping<T>(values[i]) * Wrapping<T>(values[i]));
}

// Adds `rows` rows of `values` to the totals, one after another.
template <class T>
void combine(Accumulate how, T* totals, const T* values, int64_t columns, int64_t rows = 1) {
  const auto each = [&](auto step) {
    for (const T* row = values; row != values + rows * columns; row += columns) {
      for (int64_t i = 0; i < columns; ++i) totals[i] = T(step(totals[i], row[i]));
    }
  };
  switch (how) {
    case Accumulate::kProduct: return each([](T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); });
    case Accumulate::kMax: return each([](T a, T b) { return a < b || b != b ? b : a; });
    case Accumulate::kMin: return each([](T a, T b) { return b < a || b != b ? b : a; });
    default: return each([](T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); });
  }
}

// The plain loop for one item. It keeps to the order in reduction.h, as the kernels do.
template <class T>
void reduce_item(const Items& items, Accumulate how, ElemType type, const std::byte* source, int64_t item, T* totals) {
  const int64_t group = item / items.blocks, first_row = item % items.blocks * items.rows;
  const int64_t rows = std::min(items.rows, items.around.length - first_row), inner = items.around.inner;
  const int64_t start =
      (group / items.tiles * items.around.length + first_row) * inner + group % items.tiles * items.tile;
  T block[kTileColumns];
  const auto read = [&](int64_t offset, int64_t count) {
    widen(type, source + (start + offset) * width(type), count, block);
    prepare(how, block, count);
  };
  const auto add_rows = [&](T* sums, int64_t count, int64_t columns, int64_t stride) {
    const int64_t together = columns == stride ? kTileColumns / columns : 1;
    for (int64_t row = 0; row < count; row += together) {
      const int64_t held = std::min(together, count - row), skipped = row == 0;
      read(row * stride, held * columns);
      if (row == 0) std::copy_n(block, columns, sums);
      combine(how, sums, block + skipped * columns, columns, held - skipped);
    }
  };
  if (inner > 1 || rows < kLanes) return add_rows(totals, rows, items.columns(group), inner);
  T lanes[kLanes];
  add_rows(lanes, rows / kLanes, kLanes, kLanes);
  read(rows - rows % kLanes, rows % kLanes);
  combine(how, lanes, block, rows % kLanes);
  for (int64_t half = kLanes / 2; half > 0; half /= 2) combine(how, lanes, lanes + half, half);
  *totals = lanes[0];
}

template <class T>
void apply_finish(Finish finish, T* totals, int64_t count, int64_t length) {
  for (int64_t i = 0; finish != Finish::kAsIs && i < count; ++i) {
    totals[i] = finish == Finish::kMean ? totals[i] / T(length)
                                        : T(finish == Finish::kSqrt ? std::sqrt(totals[i]) : std::log(totals[i]));
  }
}

template <class T>
void reduce(const Runtime& runtime, const Items& items, Accumulate how, Finish finish, ElemType type, ElemType result,
            const Fill& fill) {
  const int64_t groups = items.around.outer * items.tiles, count = groups * items.blocks;
  const int64_t per_task = std::max<int64_t>(1, kTaskElements / (items.rows * items.tile));
  const int64_t parameters[] = {items.around.length, items.around.inner, items.rows, items.tile, kLanes};
  const auto write = [&](T* totals, int64_t first, int64_t outputs) {
    apply_finish(finish, totals, outputs, items.around.length);
    unify_nans(totals, outputs);
    narrow(result, totals, outputs, fill.out + first * width(result));
  };
  // With one block to a group, a task's partial results are final and need not be kept.
  const bool at_once = items.blocks == 1;
  std::vector<T> partials((at_once ? std::min(per_task, count) * fill.threads : count) * items.tile);
  parallel_for(runtime, fill.threads, ceil_divide(count, per_task), [&](int64_t task, int worker) {
    const int64_t begin = task * per_task, end = std::min(begin + per_task, count);
    T* totals = partials.data() + (at_once ? worker * per_task : begin) * items.tile;
    T lanes[kLanes] = {};
    if (fill.kernel) fill.kernel(fill.inputs[0], lanes, totals, parameters, begin, end);
    for (int64_t item = begin; !fill.kernel && item < end; ++item) {
      reduce_item(items, how, type, fill.inputs[0], item, totals + (item - begin) * items.tile);
    }
    if (at_once && items.tiles == 1) return write(totals, begin * items.tile, (end - begin) * items.tile);
    for (int64_t item = begin; at_once && item < end; ++item) {
      write(totals + (item - begin) * items.tile, items.first_output(item), items.columns(item));
    }
  });
  for (int64_t group = 0; !at_once && group < groups; ++group) {
    T* totals = partials.data() + group * items.blocks * items.tile;
    for (int64_t block = 1; block < items.blocks; ++block)
      combine(how, totals, totals + block * items.tile, items.columns(group));
    write(totals, items.first_output(group), items.columns(group));
  }
}

}  // namespace

TensorPtr reduced(const Op& op, const TensorPtr& source, Around around, Accumulate how, Finish finish, ElemType result,
                  Ints shape) {
  constexpr std::string_view kNames[] = {"sum", "abs_sum", "square_sum", "product", "max", "min"};
  const ElemType type = source->type();
  Recipe recipe{{source},
                [=, &runtime = op.runtime](const Fill& fill) {
                  with_wide_type(
                      type, [&]<class T>(T) { reduce<T>(runtime, Items(around), how, finish, type, result, fill); });
                },
                Recipe::kWhole,
                source->bytes()};
  op.offer_to_kernel(recipe, text("reduce/", kNames[int(how)], "/", info(type).name), source->bytes());
  return op.lazily(result, std::move(shape), std::move(recipe));
}

}  // namespace ofn
