// The arguments of a span search: checked once on the host, then read by CPU and CUDA code alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/ops.h"

#ifdef __CUDACC__
#define PYQA_PORTABLE __host__ __device__ __forceinline__
#define PYQA_PORTABLE_CALL __host__ __device__ __noinline__
#else
#define PYQA_PORTABLE inline __attribute__((always_inline))
#define PYQA_PORTABLE_CALL
#endif

namespace pyqa::spans {

using Position = std::int32_t;
constexpr Index max_width = Index{1} << 29;  // so that sums of positions cannot overflow

struct Range {
  Position first, stop;
};

// The score of a span that does not exist. Every search keeps what is greater, which NaN never is.
template <class Score>
constexpr Score missing = -INFINITY;

template <class T>
PYQA_PORTABLE T lesser(T value, T other) {
  return value < other ? value : other;
}

// `other` if `value` is NaN.
template <class T>
PYQA_PORTABLE T greater(T value, T other) {
  return value > other ? value : other;
}

PYQA_PORTABLE float float_from_bits(std::uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

PYQA_PORTABLE float widened(float value) { return value; }
PYQA_PORTABLE double widened(double value) { return value; }
PYQA_PORTABLE float widened(BFloat16 value) {
  return float_from_bits(std::uint32_t{value.bits} << 16);
}

// Free of branches, so that loops over it vectorise.
PYQA_PORTABLE float widened(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000u) << 16, magnitude = value.bits & 0x7fffu;
  const std::uint32_t is_subnormal = magnitude < 0x0400, is_special = magnitude >= 0x7c00;
  const std::uint32_t exponent_change = 112 + 112 * is_special + is_subnormal;
  const float unwanted_leading_one = float_from_bits(sign | is_subnormal * (113u << 23));
  const float size =
      float_from_bits((magnitude << 13) + (exponent_change << 23)) - fabsf(unwanted_leading_one);
  return copysignf(size, unwanted_leading_one);
}

// A matrix of any floating-point dtype, with any strides.
template <class Score>
struct Logits {
  const void* data;
  DType dtype;
  Index row_stride, stride;

  explicit Logits(In array)
      : data(array.data),
        dtype(array.dtype),
        row_stride(array.strides[0]),
        stride(array.strides[1]) {}

  // Returns read(pointer to the row's first element).
  template <class Read>
  PYQA_PORTABLE auto with_row(Index row, const Read& read) const {
    if constexpr (std::is_same_v<Score, float>) {
      if (dtype == DType::float16) return read(row_of<Float16>(row));
      if (dtype == DType::bfloat16) return read(row_of<BFloat16>(row));
    }
    return read(row_of<Score>(row));
  }

  template <class Element>
  PYQA_PORTABLE const Element* row_of(Index row) const {
    return static_cast<const Element*>(data) + row * row_stride;
  }

  PYQA_PORTABLE Score at(Index row, Position position) const {
    return with_row(row, [&](const auto* first) { return widened(first[position * stride]); });
  }
};

struct Lengths {
  const void* data;
  bool is_int64;
  Index stride;

  explicit Lengths(In array)
      : data(array.data), is_int64(array.dtype == DType::int64), stride(array.strides[0]) {}

  PYQA_PORTABLE Index operator[](Index row) const {
    return is_int64 ? static_cast<const std::int64_t*>(data)[row * stride]
                    : static_cast<const std::int32_t*>(data)[row * stride];
  }
};

template <class ScoreType>
struct Problem {
  using Score = ScoreType;

  Logits<Score> start_logits, end_logits;
  Lengths lengths;
  Index rows, top_k;
  Position width;       // no row is longer
  Position max_length;  // at least 1
  Index *starts, *ends;
  Score* scores;

  // Clamped, because lengths on a GPU are never checked and those on the host may have changed.
  PYQA_PORTABLE Position length(Index row) const {
    return static_cast<Position>(lesser<Index>(greater<Index>(lengths[row], 0), width));
  }

  PYQA_PORTABLE Range ends_for(Position start, Position length) const {
    return {start, lesser(start + max_length, length)};
  }

  // Sums the score afresh, because a maximum may lose the sign of a zero.
  PYQA_PORTABLE void write(Index row, Index rank, Position start, Position end, Score start_logit,
                           const Score* row_of_end_logits) const {
    const Index slot = row * top_k + rank;
    starts[slot] = start;
    ends[slot] = end;
    scores[slot] = start_logit + row_of_end_logits[end];
  }

  PYQA_PORTABLE void write_missing(Index row, Index first_rank) const {
    for (Index slot = row * top_k + first_rank; slot < (row + 1) * top_k; ++slot) {
      starts[slot] = ends[slot] = -1;
      scores[slot] = missing<Score>;
    }
  }
};

// Checks a vector of `rows` lengths. Returns the longest, or `width` where they are on a GPU.
inline Index checked_longest(In lengths, Index rows, Index width) {
  require(lengths.dtype == DType::int32 || lengths.dtype == DType::int64, "lengths",
          "must have dtype int32 or int64");
  require(lengths.has_shape({rows}), "lengths", "must be a vector with one entry per row");
  if (lengths.device != Array::cpu) return width;
  const Lengths values(lengths);
  Index longest = 0;
  for (Index row = 0; row < rows; ++row) {
    const Index length = values[row];
    if (length < 0 || length > width) {
      throw std::invalid_argument("lengths must be between 0 and " + std::to_string(width) +
                                  ", got " + std::to_string(length));
    }
    longest = std::max(longest, length);
  }
  return longest;
}

// Checks the arguments, then calls solve(problem) unless there are no rows.
template <class Solve>
void with_problem(In start_logits, In end_logits, In lengths, Index max_length, Out starts,
                  Out ends, Out scores, const Solve& solve) {
  const Index rows = start_logits.shape[0], width = start_logits.shape[1], top_k = starts.shape[1];
  const DType dtype = start_logits.dtype;
  const bool is_double = dtype == DType::float64;
  require(start_logits.rank == 2, "start_logits", "must have shape [batch, length]");
  require(width <= max_width, "start_logits", "must have at most 2**29 columns");
  require(
      is_double || dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16,
      "start_logits", "must have dtype float16, bfloat16, float32 or float64");
  require(end_logits.has_shape({rows, width}), "end_logits", "must have the shape of start_logits");
  require(end_logits.dtype == dtype, "end_logits", "must have the dtype of start_logits");
  require(max_length >= 1, "max_length", "must be at least 1");
  require(top_k >= 1, "top_k", "must be at least 1");
  for (const Array* array : {&end_logits, &lengths, &starts, &ends, &scores}) {
    require(array->device == start_logits.device, "every array",
            "must be on the device of start_logits");
  }
  for (const Array* output : {&starts, &ends, &scores}) {
    require(output->has_shape({rows, top_k}) && output->is_contiguous(), "every output",
            "must be contiguous, with shape [batch, top_k]");
  }
  require(starts.dtype == DType::int64 && ends.dtype == DType::int64, "starts and ends",
          "must have dtype int64");
  require(scores.dtype == (is_double ? DType::float64 : DType::float32), "scores",
          "must have dtype float64 for float64 logits, and otherwise float32");
  const Index longest = checked_longest(lengths, rows, width);
  if (rows == 0) return;

  const auto solve_in = [&](auto zero) {
    using Score = decltype(zero);
    solve(Problem<Score>{Logits<Score>(start_logits), Logits<Score>(end_logits), Lengths(lengths),
                         rows, top_k, static_cast<Position>(longest),
                         static_cast<Position>(std::min(max_length, longest + 1)),
                         static_cast<Index*>(starts.data), static_cast<Index*>(ends.data),
                         static_cast<Score*>(scores.data)});
  };
  is_double ? solve_in(double{}) : solve_in(float{});
}

}  // namespace pyqa::spans
