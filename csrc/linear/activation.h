// The functions that a linear layer can apply to its sums.
#pragma once

#include <string>

#include "common/activations.h"
#include "common/rows.h"

namespace pyqa::PYQA_ISA {

enum class Activation { none, relu, gelu, tanh };

inline Activation activation_named(const std::string& name) {
  if (name == "relu") return Activation::relu;
  if (name == "gelu") return Activation::gelu;
  if (name == "tanh") return Activation::tanh;
  require(name == "none", "activation", "must be none, relu, gelu or tanh");
  return Activation::none;
}

// The activation's value and slope.
template <class T>
PYQA_INLINE std::pair<Floats, Floats> activate(Activation activation, Floats x) {
  switch (activation) {
    case Activation::relu:
      return {max(Floats{}, x), x > 0 ? splat(1) : Floats{}};
    case Activation::gelu: {  // the tanh form
      constexpr float linear = 1.59576912f, cubic = linear * 0.044715f;
      const Floats gate = sigmoid<T>(x * (linear + cubic * x * x)), value = x * gate;
      return {value, gate + (value - value * gate) * (linear + 3 * cubic * x * x)};
    }
    case Activation::tanh: {
      const Floats value = tanh<T>(x);
      return {value, 1 - value * value};
    }
    default:
      return {x, splat(1)};
  }
}

// `slopes` may be null.
template <class T>
PYQA_INLINE void activate_row(Activation activation, const float* sums, Index width, T* output,
                              T* slopes) {
  if (activation == Activation::none && !slopes) return copy_row(output, sums, width);
  for_vectors(width, [&](Index at, Index count) {
    const auto [value, slope] = activate<T>(activation, load(sums + at));
    store(output + at, value, count);
    if (slopes) store(slopes + at, slope, count);
  });
}

template <class T>
PYQA_INLINE void activation_gradient(const T* grad_output, const T* slopes, Index width,
                                     T* grad_sums, float* grad_bias) {
  for_vectors(width, [&](Index at, Index count) {
    Floats value = load(grad_output + at, count);
    if (slopes) value *= load(slopes + at, count);
    store(grad_sums + at, value);
    store(grad_bias + at, load(grad_bias + at) + value);
  });
}

}  // namespace pyqa::PYQA_ISA
