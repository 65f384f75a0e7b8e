// Splitting work over PyTorch's OpenMP threads.
#pragma once

#include <algorithm>
#include <exception>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "common/array.h"

namespace pyqa {

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

// Calls task(0) to task(count - 1), each on whichever thread is free.
template <class Task>
void parallel_for(Index count, int threads, const Task& task) {
  if (count <= 1 || threads <= 1) {
    for (Index index = 0; index < count; ++index) task(index);
    return;
  }
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (Index index = 0; index < count; ++index) {
    try {
      task(index);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// Calls task(first, last) on one even share of [0, count) per thread. Shares hold at least `grain`.
template <class Task>
void parallel_ranges(Index count, Index grain, int threads, const Task& task) {
  const Index shares = std::max<Index>(1, std::min<Index>(threads, count / grain));
  parallel_for(shares, threads,
               [&](Index share) { task(count * share / shares, count * (share + 1) / shares); });
}

// Calls compute(share, in_turn) for each share, with share s always on thread s. A share calls
// in_turn(merge) once, and the merges run one at a time in order, so that sums are repeatable.
template <class Compute>
void parallel_then_merge(Index shares, int threads, const Compute& compute) {
  std::exception_ptr failure;
#pragma omp parallel for ordered schedule(static, 1) num_threads(threads) if (shares > 1)
  for (Index share = 0; share < shares; ++share) {
    try {
      compute(share, [](const auto& merge) {
#pragma omp ordered
        merge();
      });
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// While it lives, this thread treats denormal numbers as zero. Vanishing gradients and tiny
// attention weights produce them, and some x86 processors take a hundred cycles over each.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(previous_ | flush_results | flush_inputs); }
  ~FlushDenormals() { _mm_setcsr(previous_); }

 private:
  static constexpr unsigned flush_results = 0x8000, flush_inputs = 0x40;
  const unsigned previous_ = _mm_getcsr();
#else
 public:
  FlushDenormals() {}
#endif
};

}  // namespace pyqa
