// Element-wise functions, as accurate as the element type T can tell.
#pragma once

#include "common/simd.h"

namespace pyqa::PYQA_ISA {

// 2^f for f in [0, 1]: minimax fits that are exact at both ends, with relative errors of 1e-4
// for bfloat16 and 1e-7 for float32.
template <class T>
PYQA_INLINE Floats exp2_of_fraction(Floats f) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return 1 + f * (0.695424352f + f * (0.22630768f + f * 0.0782679677f));
  } else {
    const Floats tail = 0.0558186762f + f * (0.00899099504f + f * 0.00187931859f);
    return 1 + f * (0.693151739f + f * (0.240159271f + f * tail));
  }
}

// e^(rate * x). A constant rate costs nothing.
template <class T>
PYQA_INLINE Floats exp(Floats x, float rate = 1) {
  const Floats power = x * (rate * 1.44269504f);
#ifdef __AVX512F__
  constexpr int round_down = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
  const Floats fraction = _mm512_reduce_ps(power, round_down);
  return _mm512_maskz_scalef_ps(0xffff, exp2_of_fraction<T>(fraction), power);
#else
  // Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the lowest bits.
  constexpr float rounder = 12582912, exponent_bias = 127;
  const Floats bounded = min(splat(127), max(splat(-126.75f), power));
  const Floats whole = (bounded - 0.5f) + (rounder + exponent_bias);
  const Floats fraction = bounded - (whole - (rounder + exponent_bias));
  return exp2_of_fraction<T>(fraction) * (Floats)((Ints)whole << 23);
#endif
}

// 1 / (1 + e^(-rate * x))
template <class T>
PYQA_INLINE Floats sigmoid(Floats x, float rate = 1) {
  const Floats denominator = 1 + exp<T>(x, -rate);
#ifdef __AVX512BF16__
  if constexpr (std::is_same_v<T, BFloat16>) return _mm512_maskz_rcp14_ps(0xffff, denominator);
#endif
  return 1 / denominator;
}

template <class T>
PYQA_INLINE Floats tanh(Floats x) {
  return 2 * sigmoid<T>(x, 2) - 1;
}

}  // namespace pyqa::PYQA_ISA
