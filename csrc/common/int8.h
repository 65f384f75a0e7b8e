// The int8 operands of a product. pyqa_kernels/int8/reference.py says how they are rounded.
//
// The depth is cut into groups of four vectors, and a unit holds the same lane of each, so that
// packing needs no shuffles. Two floats follow the units: a left row has its step and its lowest
// value, and a right column its step and its sum.
#pragma once

#include <tuple>

#include "common/pack.h"

namespace pyqa::PYQA_ISA {

struct Int8 {
  std::uint8_t bits;
};

constexpr Index int8_group = per_unit<Int8> * lanes;

constexpr Index int8_units(Index depth) { return divide_up(depth, int8_group) * lanes; }

// Adds to each sum the four products of unsigned `left` and signed `right` bytes.
PYQA_INLINE Ints dot_bytes(Ints left, Ints right, Ints sums) {
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)left, (__m512i)right);
#elif defined(__AVX512F__)  // Pairs are added in 16 bits, so `right` must fit in 7.
  const __m512i pairs = _mm512_maddubs_epi16((__m512i)left, (__m512i)right);
  return sums + (Ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#elif defined(__AVX2__)
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)left, (__m256i)right);
  return sums + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sums += (left >> shift & 255) * (((right >> shift & 255) ^ 128) - 128);
  }
  return sums;
#endif
}

template <class T>
PYQA_INLINE void quantise_row(float* target, const T* source, Index depth, float per_step,
                              float offset) {
  using Bits = std::uint32_t __attribute__((vector_size(4 * lanes)));
  constexpr float rounder = 12582912;  // Adding it leaves the nearest integer in the lowest bits.
  const auto pack_group = [&](const T* group, Index size) PYQA_INLINE_LAMBDA {
    Bits units{};
    PYQA_UNROLL
    for (int byte = 0; byte < per_unit<Int8>; ++byte) {
      if (size <= byte * lanes) break;
      const Floats values = load(group + byte * lanes, std::min(lanes, size - byte * lanes));
      units |= (Bits)((values * per_step + offset) + rounder) << 8 * byte & 255u << 8 * byte;
    }
    store(target, (Floats)units);
    target += lanes;
  };
  Index at = 0;
  for (; at + int8_group <= depth; at += int8_group) pack_group(source + at, int8_group);
  if (at < depth) pack_group(source + at, depth - at);
}

// The lowest and the highest of zero and the values that fall to each lane.
template <class T>
PYQA_INLINE std::pair<Floats, Floats> range_by_lane(const T* values, Index depth) {
  Floats low{}, high{};
  Index at = 0;
#ifdef __AVX512BF16__
  if constexpr (std::is_same_v<T, BFloat16>) {
    // As signed integers the highest value is the largest, and as unsigned ones the lowest is.
    __m512i lows{}, highs{};
    for (; at + 2 * lanes <= depth; at += 2 * lanes) {
      const __m512i bits = _mm512_loadu_si512(values + at);
      lows = _mm512_max_epu16(lows, bits);
      highs = _mm512_max_epi16(highs, bits);
    }
    low = min(min((Floats)((Ints)lows << 16), (Floats)((Ints)lows & ~0xffff)), low);
    high = max((Floats)((Ints)highs << 16), (Floats)((Ints)highs & ~0xffff));
  }
#endif
  for_vectors(depth - at, [&](Index column, Index count) {
    low = min(load(values + at + column, count), low);
    high = max(load(values + at + column, count), high);
  });
  return {low, high};
}

// Writes int8_units(depth) + 2 floats to each row. The ranges of a vector's worth of rows are
// found together, which is quicker than one by one.
template <class T>
void quantise_rows(Rows<float> target, const T* const* sources, Index rows, Index depth) {
  const Index units = int8_units(depth);
  for (Index first = 0; first < rows; first += lanes) {
    const Index size = std::min(lanes, rows - first);
    Floats low, high;
    if (size == 1) {
      const auto range = range_by_lane(sources[first], depth);
      low = -max_of_lanes(-range.first), high = max_of_lanes(range.second);
    } else {
      Floats lows[lanes], highs[lanes];
      for (Index at = 0; at < lanes; ++at) {
        std::tie(lows[at], highs[at]) =
            at < size ? range_by_lane(sources[first + at], depth) : std::pair<Floats, Floats>{};
      }
      low = reduce_each(lows, [](Floats a, Floats b) { return min(a, b); });
      high = reduce_each(highs, [](Floats a, Floats b) { return max(a, b); });
    }
    const Floats step = max(splat(1e-30f), (high - low) * (1.f / 255));
    const Floats per_step = 1 / step, offset = -low * per_step;
    for (Index at = 0; at < size; ++at) {
      float* row = target[first + at];
      quantise_row(row, sources[first + at], depth, per_step[at], offset[at]);
      row[units] = step[at];
      row[units + 1] = low[at];
    }
  }
}

}  // namespace pyqa::PYQA_ISA
