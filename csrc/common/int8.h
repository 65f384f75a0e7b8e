// The int8 operands of a product. pyqa_kernels/int8/reference.py says how they are rounded.
//
// The depth is cut into groups of four vectors, and a unit holds the same lane of each, so that
// packing needs no shuffles. Two floats follow the units: a left row has its step and its lowest
// value, and a right column its step and its sum.
#pragma once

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
PYQA_INLINE void quantise_row(float* target, const T* source, Index depth, float step, float low) {
  using Bits = std::uint32_t __attribute__((vector_size(4 * lanes)));
  constexpr float rounder = 12582912;  // Adding it leaves the nearest integer in the lowest bits.
  const float per_step = 1 / step, offset = -low * per_step;
  const auto pack_group = [&](const T* group, Index size) PYQA_INLINE_LAMBDA {
    Bits units{};
    PYQA_UNROLL
    for (int byte = 0; byte < per_unit<Int8>; ++byte) {
      if (size <= byte * lanes) break;
      const Floats values = load(group + byte * lanes, std::min(lanes, size - byte * lanes));
      units |= ((Bits)((values * per_step + offset) + rounder) & 255) << 8 * byte;
    }
    store(target, (Floats)units);
    target += lanes;
  };
  Index at = 0;
  for (; at + int8_group <= depth; at += int8_group) pack_group(source + at, int8_group);
  if (at < depth) pack_group(source + at, depth - at);
  target[0] = step;
  target[1] = low;
}

// Writes int8_units(depth) + 2 floats to each row. Finding all the ranges first lets their waits
// overlap.
template <class T>
void quantise_rows(Rows<float> target, Rows<T> source, Index rows, Index depth) {
  const Rows<float> ranges = target.from(0, int8_units(depth));
  for (Index row = 0; row < rows; ++row) {
    const T* values = source[row];
    Floats low{}, high{};
    Index at = 0;
    for (; at + 2 * lanes <= depth; at += 2 * lanes) {
      const auto [first, second] = load_pair(values + at);
      low = min(min(first, second), low);
      high = max(max(first, second), high);
    }
    for_vectors(depth - at, [&](Index column, Index count) {
      low = min(load(values + at + column, count), low);
      high = max(load(values + at + column, count), high);
    });
    ranges[row][1] = -max_of_lanes(-low)[0];
    ranges[row][0] = std::max(1e-30f, (max_of_lanes(high)[0] - ranges[row][1]) * (1.f / 255));
  }
  for (Index row = 0; row < rows; ++row) {
    quantise_row(target[row], source[row], depth, ranges[row][0], ranges[row][1]);
  }
}

}  // namespace pyqa::PYQA_ISA
