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

enum class DType { float16, bfloat16, float32, float64, int32, int64, other };

struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
constexpr DType dtype_of = std::is_same_v<T, float>          ? DType::float32
                           : std::is_same_v<T, BFloat16>     ? DType::bfloat16
                           : std::is_same_v<T, std::int64_t> ? DType::int64
                                                             : DType::other;

// Python sees a failed requirement as ValueError.
inline void require(bool condition, const char* name, const char* problem) {
  if (!condition) throw std::invalid_argument(std::string(name) + " " + problem);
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

  bool has_shape(std::initializer_list<Index> expected) const {
    if (rank != static_cast<int>(expected.size())) return false;
    const Index* actual = shape;
    for (Index size : expected) {
      if (size != *actual++) return false;
    }
    return true;
  }

  bool is_contiguous() const {
    bool dense = true;
    Index count = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
      dense = dense && (shape[axis] == 1 || strides[axis] == count);
      count *= shape[axis];
    }
    return dense || count == 0;
  }

  // The elements of a contiguous CPU array that has exactly this type and shape.
  template <class T>
  T* checked(const char* name, std::initializer_list<Index> expected) const {
    require(device == cpu, name, "must be on the CPU");
    require(dtype == dtype_of<T>, name, "has the wrong dtype");
    require(has_shape(expected), name, "has the wrong shape");
    require(is_contiguous(), name, "must be contiguous");
    return static_cast<T*>(data);
  }

  // A vector of `count` integers from 0 to `limit`. It is copied, so that another thread cannot
  // change it after the check.
  std::vector<Index> checked_integers(const char* name, Index count, Index limit) const {
    const Index* first = checked<Index>(name, {count});
    std::vector<Index> values(first, first + count);
    for (Index value : values) {
      if (value < 0 || value > limit) {
        throw std::invalid_argument(std::string(name) + " must be between 0 and " +
                                    std::to_string(limit) + ", got " + std::to_string(value));
      }
    }
    return values;
  }
};

}  // namespace pyqa
