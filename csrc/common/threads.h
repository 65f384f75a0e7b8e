// Running numbered tasks on several threads: pyqa's own, or those of PyTorch's OpenMP runtime.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>

#include "common/array.h"

namespace pyqa {

// A borrowed callable that takes a task's number.
class Task {
 public:
  template <class Callable>
  explicit Task(const Callable& callable)
      : callable_(&callable),
        call_([](const void* to, Index number) { (*static_cast<const Callable*>(to))(number); }) {}

  void operator()(Index number) const { call_(callable_, number); }

 private:
  const void* callable_;
  void (*call_)(const void*, Index);
};

// A count that threads can wait for. They spin for a few microseconds, and then sleep.
class Counter {
 public:
  ~Counter();
  void advance();
  void wait_for(Index value);

 private:
  std::atomic<Index> value_{0};
  std::mutex mutex_;
  std::condition_variable advanced_;
};

class Pool;

// Tasks that up to `threads` - 1 of pyqa's own threads start on at once, in order. The caller is
// the last thread, from when it calls `finish`. It never waits for a thread that has no task, so a
// busy machine costs it little. Destroying a job drops the tasks that have not begun.
class Job {
 public:
  Job(Index count, int threads, Task task);
  ~Job();

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Returns when every task is done, or throws what one of them threw.
  void finish();

 private:
  friend class Pool;

  void work();
  void close();

  const Index count_;
  const Task task_;
  Pool* pool_ = nullptr;
  Index places_, helpers_ = 0;  // guarded by the pool's mutex
  std::atomic<Index> next_{0};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
  Counter* helpers_done_ = nullptr;
};

// Calls task(0) to task(count - 1). A task starts no later than the one after it.
void run_tasks(Index count, int threads, Task task);

// Has `run_tasks` use an OpenMP runtime that is already loaded, given the addresses of its
// GOMP_parallel, omp_get_thread_num and omp_get_num_threads. Between PyTorch's own operations its
// threads keep spinning, and would take the cores from any others.
void borrow_openmp(std::uintptr_t parallel, std::uintptr_t thread_number, std::uintptr_t team_size);

// While it lives, `run_tasks` on this thread uses pyqa's own threads in any case.
class OwnThreads {
 public:
  OwnThreads();
  ~OwnThreads();

 private:
  const bool previous_;
};

}  // namespace pyqa
