// Vectors as wide as the instruction set being compiled for, on GCC and Clang's vector types.
#pragma once

#include <cstring>
#include <limits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "common/array.h"

#define PYQA_INLINE inline __attribute__((always_inline))
#define PYQA_INLINE_LAMBDA __attribute__((always_inline))
#define PYQA_OUTLINE __attribute__((noinline))  // for loops with many callers, to build faster
#define PYQA_UNROLL _Pragma("GCC unroll 16")

namespace pyqa::PYQA_ISA {

#if defined(__AVX512F__)
constexpr Index lanes = 16;
#elif defined(__AVX2__)
constexpr Index lanes = 8;
#else
constexpr Index lanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * lanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * lanes)));

constexpr float infinity = std::numeric_limits<float>::infinity();

PYQA_INLINE Floats splat(float value) { return value - Floats{}; }
PYQA_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }  // b if either is NaN
PYQA_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }

PYQA_INLINE Ints lane_numbers() {
  Ints numbers{};
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// True in the first `count` lanes.
PYQA_INLINE Ints first_lanes(Index count) {
  return lane_numbers() < static_cast<std::int32_t>(count < lanes ? count : lanes);
}

// Loads and stores touch `count` <= lanes elements. The other lanes load as zero.
PYQA_INLINE Floats load(const float* source, Index count = lanes) {
  Floats values{};
  if (count == lanes) {
    std::memcpy(&values, source, sizeof values);
    return values;
  }
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, source);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(source, (__m256i)first_lanes(count));
#else
  for (Index lane = 0; lane < count; ++lane) values[lane] = source[lane];
  return values;
#endif
}

PYQA_INLINE void store(float* target, Floats values, Index count = lanes) {
  if (count == lanes) {
    using Unaligned = float __attribute__((vector_size(4 * lanes), aligned(4)));
    *reinterpret_cast<Unaligned*>(target) = values;
    return;
  }
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(target, (1u << count) - 1, values);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(target, (__m256i)first_lanes(count), values);
#else
  for (Index lane = 0; lane < count; ++lane) target[lane] = values[lane];
#endif
}

#ifdef __AVX512BF16__
PYQA_INLINE Floats load(const BFloat16* source, Index count = lanes) {
  const __m256i halves = count == lanes ? _mm256_loadu_epi16(source)
                                        : _mm256_maskz_loadu_epi16((1u << count) - 1, source);
  return (Floats)((Ints)_mm512_maskz_cvtepu16_epi32(0xffff, halves) << 16);
}

PYQA_INLINE void store(BFloat16* target, Floats values, Index count = lanes) {
  const __m256i halves = (__m256i)_mm512_cvtneps_pbh(values);
  if (count == lanes) return _mm256_storeu_epi16(target, halves);
  _mm256_mask_storeu_epi16(target, (1u << count) - 1, halves);
}

// Rounds two vectors to bfloat16, and holds them in one: `low` and `high` share each lane.
PYQA_INLINE Floats pair_up(Floats low, Floats high) {
  const Ints order = lane_numbers() | (lane_numbers() + lanes) << 16;
  return (Floats)_mm512_permutexvar_epi16((__m512i)order, (__m512i)_mm512_cvtne2ps_pbh(high, low));
}
#endif

// Two whole vectors, in a layout that only load_pair reads.
template <class T>
PYQA_INLINE void store_pair(T* target, Floats first, Floats second) {
#ifdef __AVX512BF16__
  if constexpr (std::is_same_v<T, BFloat16>) {
    return store(reinterpret_cast<float*>(target), pair_up(first, second));
  }
#endif
  store(target, first);
  store(target + lanes, second);
}

template <class T>
PYQA_INLINE std::pair<Floats, Floats> load_pair(const T* source) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const Ints pairs = (Ints)load(reinterpret_cast<const float*>(source));
    return {(Floats)(pairs << 16), (Floats)(pairs & ~0xffff)};
  } else {
    return {load(source), load(source + lanes)};
  }
}

// Calls visit(offset, count) for each vector of a row of `width` elements.
template <class Visit>
PYQA_INLINE __attribute__((flatten)) void for_vectors(Index width, const Visit visit) {
  Index offset = 0;
  for (; offset + lanes <= width; offset += lanes) visit(offset, lanes);
  if (offset < width) visit(offset, width - offset);
}

// Lane i of the result is values[order[i]].
PYQA_INLINE Floats permute(Floats values, Ints order) {
#ifdef __clang__
  Floats result{};
  for (int lane = 0; lane < lanes; ++lane) result[lane] = values[order[lane]];
  return result;
#else
  return __builtin_shuffle(values, order);
#endif
}

// Combines all lanes, leaving the result in each.
template <int distance = lanes / 2, class Combine>
PYQA_INLINE Floats reduce(Floats values, const Combine& combine) {
  values = combine(values, permute(values, lane_numbers() ^ distance));
  if constexpr (distance > 1) return reduce<distance / 2>(values, combine);
  return values;
}

PYQA_INLINE Floats sum_of_lanes(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return a + b; });
}
PYQA_INLINE Floats max_of_lanes(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return max(a, b); });
}

// Calls run(T{}) with the element type that `dtype` names.
template <class Run>
void with_element_type(DType dtype, const Run& run) {
#ifdef __AVX512BF16__
  if (dtype == DType::bfloat16) return run(BFloat16{});
#endif
  require(dtype == DType::float32, "the input's dtype", "is not one that this processor supports");
  run(float{});
}

}  // namespace pyqa::PYQA_ISA
