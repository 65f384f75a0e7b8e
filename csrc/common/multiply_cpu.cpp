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
constexpr int most_rows = 12, most_vectors = 8;

constexpr int rows_for(Index vectors) {
  if (vectors > 4) return 1;
  if (has_32_registers) return vectors > 2 ? 6 : vectors > 1 ? 8 : 12;
  return vectors > 2 ? 2 : vectors > 1 ? 6 : 8;
}

constexpr int vectors_for(Index rows) {
  return rows == 1 ? 8 : has_32_registers || rows == 2 ? 4 : 2;
}

template <class T>
PYQA_INLINE Floats multiply_add(Floats left, Floats right, Floats sum) {
  if constexpr (std::is_same_v<T, Int8>)
    return (Floats)dot_bytes((Ints)left, (Ints)right, (Ints)sum);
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

template <class T>
struct TileProduct {
  Left left;
  Rows<float> strips;
  ProductSize size;
  Rows<float> initial;
  Rows<float> in_vectors;  // the result goes here, or if this is empty,
  Rows<T> exactly;         // here
};

template <class T, int rows, int vectors>
void multiply_tile(const TileProduct<T>& product, Index first_row, Index first_vector) {
  const Index row_stride = product.left.row_stride, unit_stride = product.left.unit_stride;
  const Index strip_stride = product.strips.stride;
  const float* left = product.left.units + first_row * row_stride;
  const float* right = product.strips[first_vector];

  constexpr bool is_int8 = std::is_same_v<T, Int8>;
  Floats sums[rows][vectors] = {};
  const auto each_sum = [&](const auto& visit) PYQA_INLINE_LAMBDA {
    PYQA_UNROLL
    for (int row = 0; row < rows; ++row) {
      PYQA_UNROLL
      for (int at = 0; at < vectors; ++at) visit(sums[row][at], row, at);
    }
  };
  const auto with_initial = [&]() PYQA_INLINE_LAMBDA {
    if (!product.initial.data) return;
    const Rows<float> initial = product.initial.from(first_row, first_vector * lanes);
    each_sum([&](Floats& sum, int row, int at) PYQA_INLINE_LAMBDA {
      sum = is_int8 ? sum + load(initial[row] + at * lanes) : load(initial[row] + at * lanes);
    });
  };
  if constexpr (!is_int8) with_initial();
  for (Index remaining = units_in<T>(product.size.depth); remaining > 0; --remaining) {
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
  if constexpr (is_int8) {
    each_sum([&](Floats& sum, int row, int at) PYQA_INLINE_LAMBDA {
      const float *of_row = left + row * row_stride, *of_column = right + at * strip_stride;
      sum = __builtin_convertvector((Ints)sum, Floats) * of_row[0];
      sum = (sum + load(of_column + lanes) * of_row[1]) * load(of_column);
    });
    with_initial();
  }
  const auto write = [&](auto whole, Index in_last_vector) PYQA_INLINE_LAMBDA {
    const auto result = whole.from(first_row, first_vector * lanes);
    each_sum([&](Floats sum, int row, int at) PYQA_INLINE_LAMBDA {
      store(result[row] + at * lanes, sum, at + 1 < vectors ? lanes : in_last_vector);
    });
  };
  if (product.in_vectors.data) return write(product.in_vectors, lanes);
  if constexpr (!is_int8) {
    write(product.exactly,
          std::min(lanes, product.size.columns - (first_vector + vectors - 1) * lanes));
  }
}

template <class T>
using TileFunction = void (*)(const TileProduct<T>&, Index, Index);

template <class T, int rows, int vectors>
constexpr TileFunction<T> tile_function() {
  if constexpr (rows <= rows_for(vectors)) return multiply_tile<T, rows, vectors>;
  return nullptr;
}

template <class T, int... shape>
constexpr std::array<TileFunction<T>, sizeof...(shape)> tile_functions(
    std::integer_sequence<int, shape...>) {
  return {tile_function<T, shape % most_rows + 1, shape / most_rows + 1>()...};
}

template <class T>
void multiply_tiles(const TileProduct<T>& product, Lookahead* lookahead) {
  static constexpr auto tiles =
      tile_functions<T>(std::make_integer_sequence<int, most_rows * most_vectors>());
  const Index all_rows = product.size.rows, all_vectors = divide_up(product.size.columns, lanes);
  const Index tile_vectors = std::min<Index>(all_vectors, vectors_for(all_rows));
  if (all_rows == 0 || all_vectors == 0) return;
  const Index fetches = !lookahead
                            ? 0
                            : divide_up(lookahead->size() * tile_vectors * rows_for(tile_vectors),
                                        all_rows * all_vectors);
  // Columns are outermost, so that a few strips stay in the nearest cache for all the rows.
  for_blocks(all_vectors, tile_vectors, [&](Index first_vector, Index vectors) {
    for_blocks(all_rows, rows_for(vectors), [&](Index first_row, Index rows) {
      if (fetches) lookahead->fetch(fetches);
      tiles[(vectors - 1) * most_rows + rows - 1](product, first_row, first_vector);
    });
  });
}

}  // namespace

template <class T>
void multiply(Left left, const Right<T>& right, ProductSize size, Rows<float> result,
              Rows<float> initial, Lookahead* lookahead) {
  multiply_tiles<T>({left, right.strips(), size, initial, result, {}}, lookahead);
}

template <class T>
void multiply_into(Left left, const Right<T>& right, ProductSize size, Rows<T> result,
                   Rows<float> initial) {
  multiply_tiles<T>({left, right.strips(), size, initial, {}, result}, nullptr);
}

void multiply_int8(Left left, Rows<float> strips, ProductSize size, Rows<float> result,
                   Rows<float> initial, Lookahead* lookahead) {
  size.depth = round_up(size.depth, int8_group);
  multiply_tiles<Int8>({left, strips, size, initial, result, {}}, lookahead);
}

#define PYQA_INSTANTIATE(T)                                                            \
  template void multiply(Left, const Right<T>&, ProductSize, Rows<float>, Rows<float>, \
                         Lookahead*);                                                  \
  template void multiply_into(Left, const Right<T>&, ProductSize, Rows<T>, Rows<float>);

PYQA_INSTANTIATE(float)
#ifdef __AVX512BF16__
PYQA_INSTANTIATE(BFloat16)
#endif

}  // namespace pyqa::PYQA_ISA
