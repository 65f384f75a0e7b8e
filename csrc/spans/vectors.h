// The vector operations that the span search needs, in float or double.
#pragma once

#include <utility>

#include "common/simd.h"
#include "spans/problem.h"

namespace pyqa::PYQA_ISA {

template <class Score>
struct Vectors {
  static constexpr bool is_float = std::is_same_v<Score, float>;
  static constexpr int width = sizeof(Floats) / sizeof(Score);
  using Integer = std::conditional_t<is_float, std::int32_t, std::int64_t>;
  typedef Score Scores __attribute__((vector_size(sizeof(Floats))));
  typedef Integer Integers __attribute__((vector_size(sizeof(Floats))));

  static PYQA_INLINE Scores none() { return spans::missing<Score> - Scores{}; }

  static PYQA_INLINE Integers numbers() {
    Integers result{};
    for (int lane = 0; lane < width; ++lane) result[lane] = lane;
    return result;
  }

  // `b` if `a` is NaN.
  static PYQA_INLINE Scores max(Scores a, Scores b) {
#if defined(__AVX512F__)
    // GCC often turns the plain form into a comparison and a blend, at three times the latency.
    if constexpr (is_float) return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX2__)
    if constexpr (is_float) return _mm256_max_ps(a, b);
#elif defined(__x86_64__)
    if constexpr (is_float) return _mm_max_ps(a, b);
#endif
    return a > b ? a : b;
  }

  static PYQA_INLINE Scores read(const Score* source) {
    Scores values;
    std::memcpy(&values, source, sizeof values);
    return values;
  }

  // Touches `count` <= width elements. The other lanes are missing.
  static PYQA_INLINE Scores read(const Score* source, int count) {
    Scores values = none();
#if defined(__AVX512F__)
    if constexpr (is_float) {
      return _mm512_mask_loadu_ps(values, (1u << count) - 1, source);
    } else {
      return _mm512_mask_loadu_pd(values, (1u << count) - 1, source);
    }
#elif defined(__AVX2__)
    const Integers wanted = numbers() < count;
    const auto* floats = reinterpret_cast<const float*>(source);
    return wanted ? (Scores)_mm256_maskload_ps(floats, (__m256i)wanted) : values;
#else
    for (int lane = 0; lane < width; ++lane) {
      if (lane < count) values[lane] = source[lane];
    }
    return values;
#endif
  }

  static PYQA_INLINE void write(Score* target, Scores values) {
    typedef Score Unaligned __attribute__((vector_size(sizeof(Scores)), aligned(sizeof(Score))));
    *reinterpret_cast<Unaligned*>(target) = values;
  }

  // The vector that begins `distance` lanes into `a` and goes on into `b`.
  template <int distance, class Vector>
  static PYQA_INLINE Vector slide(Vector a, Vector b) {
#ifdef __AVX512F__
    constexpr int words = distance * sizeof(Score) / 4;
    return (Vector)_mm512_maskz_alignr_epi32(0xffff, (__m512i)b, (__m512i)a, words);
#else
    return slide_lanes<distance>(a, b, std::make_integer_sequence<int, width>{});
#endif
  }

  // Combines all lanes, leaving the result in each.
  template <int distance = width / 2, class Vector, class Combine>
  static PYQA_INLINE Vector fold(Vector values, const Combine& combine) {
    values = combine(values, slide<distance>(values, values));
    if constexpr (distance > 1) return fold<distance / 2>(values, combine);
    return values;
  }

 private:
  template <int distance, class Vector, int... lane>
  static PYQA_INLINE Vector slide_lanes(Vector a, Vector b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (lane + distance)...);
#else
    return __builtin_shuffle(a, b, Integers{(lane + distance)...});
#endif
  }
};

}  // namespace pyqa::PYQA_ISA
