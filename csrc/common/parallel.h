// Splitting work over PyTorch's OpenMP threads.
#pragma once

#include <algorithm>
#include <exception>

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

}  // namespace pyqa
