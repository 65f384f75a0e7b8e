// Splitting an op's work over threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "common/threads.h"

namespace pyqa {

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

// Calls task(0) to task(count - 1), for when there are about as many tasks as threads.
template <class Callable>
void for_each_thread(Index count, int threads, const Callable& task) {
  run_tasks(count, threads, Task(task));
}

// Calls task(0) to task(count - 1). Each thread starts on its own stretch of them, so that one op
// after another leaves the same rows in the same core's cache, and then helps the other threads.
template <class Callable>
void parallel_for(Index count, int threads, const Callable& task) {
  const Index workers = std::min<Index>(count, threads);
  if (workers <= 1) {
    for (Index index = 0; index < count; ++index) task(index);
    return;
  }
  struct alignas(64) Stretch {
    std::atomic<Index> taken{0};
  };
  std::vector<Stretch> stretches(workers);
  for_each_thread(workers, threads, [&](Index worker) {
    for (Index turn = 0; turn < workers; ++turn) {
      const Index owner = (worker + turn) % workers;
      const Index first = count * owner / workers, end = count * (owner + 1) / workers;
      if (turn > 0 && end - first == 1) continue;  // its owner is about to start it
      for (Index index; (index = first + stretches[owner].taken++) < end;) task(index);
    }
  });
}

// Calls task(first, last) on one even share of [0, count) per thread. Shares hold at least `grain`.
template <class Callable>
void parallel_ranges(Index count, Index grain, int threads, const Callable& task) {
  const Index shares = std::max<Index>(1, std::min<Index>(threads, count / grain));
  parallel_for(shares, threads,
               [&](Index share) { task(count * share / shares, count * (share + 1) / shares); });
}

// Calls compute(share, in_turn) for each share. A share calls in_turn(merge) once, and the merges
// run one at a time in order, so that sums are repeatable.
template <class Compute>
void parallel_then_merge(Index shares, int threads, const Compute& compute) {
  Counter merged;
  for_each_thread(shares, threads, [&](Index share) {
    const struct Turn {  // A share that fails still passes its turn on.
      ~Turn() {
        merged.wait_for(share);
        merged.advance();
      }
      Counter& merged;
      Index share;
    } turn{merged, share};
    compute(share, [&](const auto& merge) {
      merged.wait_for(share);
      merge();
    });
  });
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
