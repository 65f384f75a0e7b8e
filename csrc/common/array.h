// A borrowed view of the caller's array, and the checks that make it safe to index.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace pyqa {

using Index = std::int64_t;

enum class DType { float16, bfloat16, float32, float64, int8, int32, int64, other };

constexpr Index bytes_of(DType type) {
  constexpr Index bytes[] = {2, 2, 4, 8, 1, 4, 8, 0};
  return bytes[static_cast<int>(type)];
}

struct Float16 {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
constexpr DType dtype_of = std::is_same_v<T, float>          ? DType::float32
                           : std::is_same_v<T, BFloat16>     ? DType::bfloat16
                           : std::is_same_v<T, Float16>      ? DType::float16
                           : std::is_same_v<T, std::int8_t>  ? DType::int8
                           : std::is_same_v<T, std::int32_t> ? DType::int32
                           : std::is_same_v<T, std::int64_t> ? DType::int64
                                                             : DType::other;

// Python sees a refusal as ValueError.
[[noreturn]] void refuse(const char* name, const char* problem);

inline void require(bool condition, const char* name, const char* problem) {
  if (!condition) refuse(name, problem);
}

struct Array {
  static constexpr int max_rank = 4;
  static constexpr int cpu = -1;

  void* data = nullptr;  // aligned to its dtype
  DType dtype = DType::other;
  int device = cpu;  // or a CUDA device's number
  int rank = 0;
  Index shape[max_rank] = {};    // zero past the rank
  Index strides[max_rank] = {};  // in elements

  Index size() const;
  bool has_shape(std::initializer_list<Index> expected) const;
  bool is_contiguous() const;

  // The elements of a contiguous CPU array of this type.
  template <class T>
  T* elements(const char* name) const {
    check(name, dtype_of<T>);
    return static_cast<T*>(data);
  }

  // The same, for an array of exactly this shape.
  template <class T>
  T* checked(const char* name, std::initializer_list<Index> expected) const {
    T* first = elements<T>(name);
    require(has_shape(expected), name, "has the wrong shape");
    return first;
  }

  // A vector of `count` integers from 0 to `limit`. It is copied, so that another thread cannot
  // change it after the check.
  std::vector<Index> checked_integers(const char* name, Index count, Index limit) const;

 private:
  void check(const char* name, DType type) const;
};

}  // namespace pyqa
