// Reading a table in any of the types that it may be stored in.
#pragma once

#include <optional>

#include "common/rows.h"

namespace pyqa::PYQA_ISA {

// Each element's bits, as a 32-bit integer with the same sign.
template <class Integer>
PYQA_INLINE Ints widen(const void* source, Index count) {
  typedef Integer Narrow __attribute__((vector_size(sizeof(Integer) * lanes)));
  Narrow values{};
  count == lanes ? std::memcpy(&values, source, sizeof values)
                 : std::memcpy(&values, source, count * sizeof(Integer));
#ifdef __AVX512F__  // GCC would take several steps.
  if constexpr (sizeof(Integer) == 1) {
    return (Ints)_mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)values);
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(Integer) == 1) {
    return (Ints)_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((long long)values));
  }
#endif
  return __builtin_convertvector(values, Ints);
}

template <class T>
PYQA_INLINE Floats load_stored(const T* source, Index count) {
  if constexpr (std::is_same_v<T, std::int8_t>) {
    return __builtin_convertvector(widen<std::int8_t>(source, count), Floats);
  } else if constexpr (std::is_same_v<T, Float16>) {  // for finite values
    const Ints bits = widen<std::uint16_t>(source, count);
    const Floats size = (Floats)((bits & 0x7fff) << 13) * 0x1p112f;
    return (bits & 0x8000) != 0 ? -size : size;
  } else {
    return load(source, count);
  }
}

// Calls run(T{}) with the stored type that `dtype` names.
template <class Run>
void with_stored_type(DType dtype, const Run& run) {
  if (dtype == DType::int8) return run(std::int8_t{});
  if (dtype == DType::float16) return run(Float16{});
  with_element_type(dtype, run);
}

// A table whose rows may each have a step, by which their values are multiplied.
template <class T>
struct Table {
  Table(const Array& array, const std::optional<Array>& steps, Index count)
      : count(count),
        rows{array.elements<T>("the table"), count ? array.size() / count : 0},
        steps(steps ? steps->checked<float>("steps", {count, 1}) : nullptr) {}

  const T* checked_row(Index number) const {
    require(number >= 0 && number < count, "a number", "is not that of a row");
    return rows[number];
  }

  float step(Index number) const { return steps ? steps[number] : 1; }

  const Index count;
  const Rows<T> rows;
  const float* const steps;
};

}  // namespace pyqa::PYQA_ISA
