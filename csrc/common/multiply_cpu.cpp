#include "common/multiply.h"

#include <array>

namespace pyqa::PYQA_ISA {
namespace {

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr bool has_32_registers = true;
#else
constexpr bool has_32_registers = false;
#endif

// A register tile is some rows by some vectors. Its sums must fit in the registers, and be enough
// to cover the latency of a multiply-add.
constexpr int most_rows = 8, most_vectors = 8;

constexpr int rows_for(Index vectors) {
  if (vectors > 4) return 1;
  if (has_32_registers) return vectors > 2 ? 6 : 8;
  return vectors > 2 ? 2 : vectors > 1 ? 6 : 8;
}

constexpr int vectors_for(Index rows) {
  return rows == 1 ? 8 : has_32_registers || rows == 2 ? 4 : 2;
}

template <class T>
PYQA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) {
#ifdef __AVX512BF16__
  if constexpr (std::is_same_v<T, BFloat16>) {
    return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
  }
#endif
  return left * right + sum;
}

// Copies bits, where arithmetic could alter a unit that holds two bfloat16 values.
PYQA_INLINE Floats repeat_unit(const float* unit) {
  std::int32_t bits;
  std::memcpy(&bits, unit, sizeof bits);
  return (Floats)(bits + Ints{});
}

struct TileProduct {
  Left left;
  Rows<float> strips;
  Index units;
  Rows<float> result, initial;
};

template <class T, int rows, int vectors>
void multiply_tile(const TileProduct& product, Index first_row, Index first_vector) {
  const Index row_stride = product.left.row_stride, unit_stride = product.left.unit_stride;
  const Index strip_stride = product.strips.stride;
  const float* left = product.left.units + first_row * row_stride;
  const float* right = product.strips[first_vector];

  Floats sums[rows][vectors] = {};
  if (product.initial.data) {
    const Rows<float> initial = product.initial.from(first_row, first_vector * lanes);
    PYQA_UNROLL
    for (int row = 0; row < rows; ++row) {
      PYQA_UNROLL
      for (int at = 0; at < vectors; ++at) sums[row][at] = load(initial[row] + at * lanes);
    }
  }
  for (Index remaining = product.units; remaining > 0; --remaining) {
    Floats columns[vectors];
    PYQA_UNROLL
    for (int at = 0; at < vectors; ++at) columns[at] = load(right + at * strip_stride);
    PYQA_UNROLL
    for (int row = 0; row < rows; ++row) {
      const Floats unit = repeat_unit(left + row * row_stride);
      PYQA_UNROLL
      for (int at = 0; at < vectors; ++at) {
        sums[row][at] = multiply_add<T>(unit, columns[at], sums[row][at]);
      }
    }
    left += unit_stride;
    right += lanes;
  }
  const Rows<float> result = product.result.from(first_row, first_vector * lanes);
  PYQA_UNROLL
  for (int row = 0; row < rows; ++row) {
    PYQA_UNROLL
    for (int at = 0; at < vectors; ++at) store(result[row] + at * lanes, sums[row][at]);
  }
}

using TileFunction = void (*)(const TileProduct&, Index, Index);

template <class T, int rows, int vectors>
constexpr TileFunction tile_function() {
  if constexpr (rows <= rows_for(vectors)) return multiply_tile<T, rows, vectors>;
  return nullptr;
}

template <class T, int... shape>
constexpr std::array<TileFunction, sizeof...(shape)> tile_functions(
    std::integer_sequence<int, shape...>) {
  return {tile_function<T, shape % most_rows + 1, shape / most_rows + 1>()...};
}

}  // namespace

template <class T>
void multiply(Left left, const Right<T>& right, ProductSize size, Rows<float> result,
              Rows<float> initial, Lookahead* lookahead) {
  static constexpr auto tiles =
      tile_functions<T>(std::make_integer_sequence<int, most_rows * most_vectors>());
  const TileProduct product{left, right.strips(), units_in<T>(size.depth), result, initial};
  const Index all_vectors = divide_up(size.columns, lanes), tile_vectors = vectors_for(size.rows);
  const Index least_tiles = divide_up(all_vectors, tile_vectors) *
                            divide_up(size.rows, rows_for(std::min(all_vectors, tile_vectors)));
  const Index fetches =
      lookahead ? divide_up(lookahead->size(), std::max<Index>(least_tiles, 1)) : 0;
  // Columns are outermost, so that a few strips stay in the nearest cache for all the rows.
  for_blocks(all_vectors, tile_vectors, [&](Index at, Index vectors) {
    for_blocks(size.rows, rows_for(vectors), [&](Index first_row, Index rows) {
      if (fetches) lookahead->fetch(fetches);
      tiles[(vectors - 1) * most_rows + rows - 1](product, first_row, at);
    });
  });
}

template void multiply(Left, const Right<float>&, ProductSize, Rows<float>, Rows<float>,
                       Lookahead*);
#ifdef __AVX512BF16__
template void multiply(Left, const Right<BFloat16>&, ProductSize, Rows<float>, Rows<float>,
                       Lookahead*);
#endif

}  // namespace pyqa::PYQA_ISA
