#include "ops/nibbles.h"

namespace ofn {
namespace {

constexpr int64_t kNibblesInWord = 16;
constexpr int64_t kTilesAtOnce = 8;  // side by side, they read a cache line of each row

struct NibbleMatrix {
  int64_t rows, row_bytes, columns;
  uint8_t flip;  // taking 8 from a number of four bits flips its highest one

  uint8_t at(const std::byte* bytes, int64_t index) const {
    const int64_t column = index / rows, row = index % rows;
    return ((load<uint8_t>(bytes, row * row_bytes + column / 2) >> column % 2 * 4) & 15) ^ flip;
  }
};

// Swaps the quarters beside the diagonal, in squares of that side.
template <int kSide>
void swap_quarters(uint64_t (&tiles)[kNibblesInWord][kTilesAtOnce], uint64_t low_halves) {
  constexpr int kHalf = kSide / 2, kShift = 4 * kHalf;
  for (int row = 0; row < kNibblesInWord; ++row) {
    if (row & kHalf) continue;
    for (int tile = 0; tile < kTilesAtOnce; ++tile) {
      const uint64_t differences = ((tiles[row][tile] >> kShift) ^ tiles[row + kHalf][tile]) & low_halves;
      tiles[row][tile] ^= differences << kShift;
      tiles[row + kHalf][tile] ^= differences;
    }
  }
}

// The result's rows from `first` on, as many as the tiles have.
void transpose_band(const NibbleMatrix& matrix, const std::byte* bytes, int64_t first, std::byte* out) {
  const uint64_t flips = matrix.flip * uint64_t{0x1111111111111111};
  for (int64_t next = 0; next < matrix.rows; next += kNibblesInWord) {
    const int64_t top = std::min(next, matrix.rows - kNibblesInWord);  // the last tiles overlap those before
    uint64_t tiles[kNibblesInWord][kTilesAtOnce];
    for (int row = 0; row < kNibblesInWord; ++row)
      std::memcpy(tiles[row], bytes + (top + row) * matrix.row_bytes + first / 2, sizeof(tiles[row]));
    swap_quarters<16>(tiles, 0x00000000ffffffff);
    swap_quarters<8>(tiles, 0x0000ffff0000ffff);
    swap_quarters<4>(tiles, 0x00ff00ff00ff00ff);
    swap_quarters<2>(tiles, 0x0f0f0f0f0f0f0f0f);
    for (int tile = 0; tile < kTilesAtOnce; ++tile) {
      for (int row = 0; row < kNibblesInWord; ++row)
        store(out + ((tile * kNibblesInWord + row) * matrix.rows + top) / 2, 0, tiles[row][tile] ^ flips);
    }
  }
}

Recipe packed_transpose(const TensorPtr& bytes, const NibbleMatrix& matrix) {
  constexpr int64_t kBandRows = kNibblesInWord * kTilesAtOnce;
  const int64_t band = kBandRows * matrix.rows / 2, count = matrix.rows * matrix.columns;
  const bool has_bands = matrix.rows % 2 == 0 && matrix.rows >= kNibblesInWord && matrix.columns >= kBandRows;
  const auto fill = [=](const Fill& request) {
    const std::byte* source = request.inputs[0];
    for (int64_t at = request.begin; at < request.end;) {
      std::byte* out = request.out + (at - request.begin);
      if (has_bands && at % band == 0 && at + band <= request.end) {
        transpose_band(matrix, source, at / band * kBandRows, out);
        at += band;
      } else {
        const int high = 2 * at + 1 < count ? matrix.at(source, 2 * at + 1) : 0;
        store(out, 0, uint8_t(matrix.at(source, 2 * at) | high << 4));
        ++at;
      }
    }
  };
  return {{bytes}, fill, has_bands ? band : 1};
}

}  // namespace

TensorPtr transposed_nibbles(const Op& op, const TensorPtr& bytes, int64_t columns, ElemType type) {
  const NibbleMatrix matrix{bytes->shape()[0], bytes->shape()[1], columns, uint8_t(type == ElemType::kInt4 ? 8 : 0)};
  Recipe recipe{{bytes}, [=](const Fill& request) {
                  for (int64_t at = request.begin; at < request.end; ++at)
                    store(request.out, at - request.begin, matrix.at(request.inputs[0], at));
                }};
  recipe.packed = op.lazily(ElemType::kUint8, {raw_size(type, matrix.rows * columns)}, packed_transpose(bytes, matrix));
  return op.lazily(type, {columns, matrix.rows}, std::move(recipe));
}

}  // namespace ofn
