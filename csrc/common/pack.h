// Operands of a matrix product, laid out for its inner loop.
//
// The inner loop works on 32-bit units along the summed axis, the depth: one float, or two
// neighbouring bfloat16 values. Units are held in floats, whatever they contain.
#pragma once

#include <utility>

#include "common/rows.h"

namespace pyqa::PYQA_ISA {

template <class T>
constexpr Index per_unit = sizeof(float) / sizeof(T);

template <class T>
constexpr Index units_in(Index depth) {
  return divide_up(depth, per_unit<T>);
}

template <int half, int... lane>
PYQA_INLINE Floats zip(Floats a, Floats b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (half * lanes / 2 + lane / 2 + lane % 2 * lanes)...);
#else
  return __builtin_shuffle(a, b, Ints{(half * lanes / 2 + lane / 2 + lane % 2 * lanes)...});
#endif
}

// Zipping the two halves of a square log2(lanes) times transposes it.
PYQA_INLINE void transpose(Floats (&square)[lanes]) {
  constexpr std::make_integer_sequence<int, lanes> each_lane;
  PYQA_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    Floats zipped[lanes];
    PYQA_UNROLL
    for (int row = 0; row < lanes / 2; ++row) {
      zipped[2 * row] = zip<0>(square[row], square[row + lanes / 2], each_lane);
      zipped[2 * row + 1] = zip<1>(square[row], square[row + lanes / 2], each_lane);
    }
    PYQA_UNROLL
    for (int row = 0; row < lanes; ++row) square[row] = zipped[row];
  }
}

// Lane i of the result combines all the lanes of vectors[i], which are overwritten.
template <class Combine>
PYQA_INLINE Floats reduce_each(Floats (&vectors)[lanes], const Combine& combine) {
  constexpr std::make_integer_sequence<int, lanes> each_lane;
  PYQA_UNROLL
  for (int half = lanes / 2; half > 0; half /= 2) {
    PYQA_UNROLL
    for (int at = 0; at < half; ++at) {
      const Floats a = vectors[at], b = vectors[at + half];
      vectors[at] = combine(zip<0>(a, b, each_lane), zip<1>(a, b, each_lane));
    }
  }
  return vectors[0];
}

// One vector of units from `count` neighbouring elements of a row.
template <class T, class Source>
PYQA_INLINE Floats units_along_row(const Source* source, Index count) {
#ifdef __AVX512BF16__
  if constexpr (std::is_same_v<Source, BFloat16>) {
    return (Floats)_mm512_maskz_loadu_epi16((Index{1} << count) - 1, source);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const Floats upper = count > lanes ? load(source + lanes, count - lanes) : Floats{};
    return (Floats)_mm512_cvtne2ps_pbh(upper, load(source, std::min(count, lanes)));
  }
#endif
  return load(source, count);
}

// Writes the units of `source` [depth, columns], whose depth runs down the rows. Unit u of
// vector v goes to target + u * unit_stride + v * vector_stride.
template <class T, class Source>
PYQA_OUTLINE void pack_down_columns(float* target, Index unit_stride, Index vector_stride,
                                    Rows<Source> source, Index depth, Index columns) {
  for (Index row = 0; row < depth; row += per_unit<T>, target += unit_stride) {
    float* vector = target;
    for_vectors(columns, [&](Index at, Index count) {
      Floats units = load(source[row] + at, count);
#ifdef __AVX512BF16__
      if constexpr (std::is_same_v<T, BFloat16>) {
        units = pair_up(units, row + 1 < depth ? load(source[row + 1] + at, count) : Floats{});
      }
#endif
      store(vector, units);
      vector += vector_stride;
    });
  }
}

// A left operand [rows, depth]: unit u of row r is units[r * row_stride + u * unit_stride].
struct Left {
  const float* units;
  Index row_stride, unit_stride;

  Left(const float* units, Index row_stride, Index unit_stride)
      : units(units), row_stride(row_stride), unit_stride(unit_stride) {}

  // With bfloat16, the stride must be even, and an odd depth must be followed by a zero.
  template <class T>
  Left(Rows<T> rows)
      : Left(reinterpret_cast<const float*>(rows.data), rows.stride / per_unit<T>, 1) {}
};

// Makes left operands from the caller's rows, copying them only if their units are not whole.
template <class T>
class Stager {
 public:
  Stager(Index most_rows, Index depth)
      : depth_(depth), copy_(depth % per_unit<T> ? most_rows : 0, depth) {}

  Rows<T> operator()(Rows<T> source, Index rows) const {
    if (depth_ % per_unit<T> == 0) return source;
    stage_rows(copy_, source, rows, depth_);
    return copy_;
  }

 private:
  Index depth_;
  Tile<T> copy_;
};

// Makes left operands from the transposes of [depth, rows] matrices.
template <class T>
class Transposer {
 public:
  Transposer(Index most_depth, Index most_rows)
      : units_(per_unit<T> > 1 ? units_in<T>(most_depth) : 0, most_rows) {}

  Left operator()(Rows<T> source, Index depth, Index rows) const {
    if constexpr (per_unit<T> == 1) {
      return {source.data, 1, source.stride};
    } else {
      pack_down_columns<T>(units_.data, units_.stride, lanes, source, depth, rows);
      return {units_.data, 1, units_.stride};
    }
  }

 private:
  Tile<float> units_;
};

// A right operand [depth, columns], stored as one contiguous strip per vector of columns.
// It can be packed in parts that start at whole vectors; the gaps between them hold zeros.
template <class T>
class Right {
 public:
  Right(Index most_depth, Index most_columns)
      : strips_(divide_up(most_columns, lanes), units_in<T>(padded(most_depth)) * lanes) {}

  Rows<float> strips() const { return strips_; }

  // From `source` [depth, columns].
  template <class Source>
  void pack(Rows<Source> source, Index depth, Index columns, Index first_column = 0) {
    pack_down_columns<T>(strips_[first_column / lanes], lanes, strips_.stride, source, depth,
                         columns);
  }

  // From `source` [depth, columns], as the part that starts at `first_depth`.
  template <class Source>
  void pack_below(Rows<Source> source, Index depth, Index columns, Index first_depth) {
    const Rows<float> part = strips_.from(0, units_in<T>(first_depth) * lanes);
    pack_down_columns<T>(part.data, lanes, part.stride, source, depth, columns);
    const Index used = units_in<T>(depth) * lanes, whole = units_in<T>(padded(depth)) * lanes;
    for (Index strip = 0; strip * lanes < columns; ++strip) zero(part[strip] + used, whole - used);
  }

  // From `source` [columns, depth].
  template <class Source>
  PYQA_OUTLINE void pack_transposed(Rows<Source> source, Index columns, Index depth,
                                    Index first_column = 0) {
    constexpr Index step = lanes * per_unit<T>;
    for (Index column = 0; column < columns; column += lanes) {
      const auto pack_square = [&](Index at, Index rows, Index count) PYQA_INLINE_LAMBDA {
        Floats square[lanes];
        PYQA_UNROLL
        for (int row = 0; row < lanes; ++row) {
          square[row] =
              row < rows ? units_along_row<T>(source[column + row] + at, count) : Floats{};
        }
        transpose(square);
        float* target = strips_[(first_column + column) / lanes] + at / per_unit<T> * lanes;
        PYQA_UNROLL
        for (int unit = 0; unit < lanes; ++unit) {
          if (unit < units_in<T>(count)) store(target + unit * lanes, square[unit]);
        }
      };
      Index at = 0;
      if (column + lanes <= columns) {
        for (; at + step <= depth; at += step) pack_square(at, lanes, step);
      }
      for (; at < depth; at += step) pack_square(at, columns - column, std::min(step, depth - at));
    }
  }

 private:
  Tile<float> strips_;
};

}  // namespace pyqa::PYQA_ISA
