#include "common/threads.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

namespace pyqa {
namespace {

using namespace std::chrono_literals;

constexpr auto spin_time = 40us;  // about what it costs to sleep and be woken
constexpr auto idle_lifetime = 1s;

// Whether the condition came to hold within the spin time.
template <class Condition>
bool spin_until(const Condition& holds) {
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (holds()) return true;
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// These locks are held for nanoseconds, which is not worth sleeping for.
std::unique_lock<std::mutex> lock_soon(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
  return lock;
}

struct {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*team_size)() = nullptr;
} openmp;

thread_local bool uses_own_threads = false;
Index forks = 0;

}  // namespace

Counter::~Counter() { lock_soon(mutex_); }  // The thread that advanced it last may still be inside.

void Counter::advance() {
  const auto lock = lock_soon(mutex_);
  ++value_;
  advanced_.notify_all();
}

void Counter::wait_for(Index value) {
  const auto is_reached = [&] { return value_ >= value; };
  if (spin_until(is_reached)) return;
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, is_reached);
}

// Threads start when a job needs them, and end when they have long had nothing to do.
class Pool {
 public:
  // A thread inherits its priority, so each priority has its own pool. A forked child has none of
  // the threads, and perhaps a locked mutex, so it gets new pools. No pool is ever destroyed,
  // because its threads may outlive `main`.
  static Pool* current() {
    constexpr int priorities = 41;
    static Pool* pools = [] {
      pthread_atfork(nullptr, nullptr, [] {
        ++forks;  // first, since a new pool notes it
        pools = new Pool[priorities];
      });
      return new Pool[priorities];
    }();
    return pools + std::clamp(getpriority(PRIO_PROCESS, 0) + 20, 0, priorities - 1);
  }

  bool was_made_before_a_fork() const { return forks_ != forks; }

  void add(Job* job, int threads) {
    auto lock = lock_soon(mutex_);
    jobs_.push_back(job);
    const Index wanted = job->places_;
    for (Index more = threads - 1 - threads_; more > 0; --more) start_thread();
    lock.unlock();
    ++jobs_added_;
    for (Index woken = 0; woken < wanted; ++woken) added_.notify_one();
  }

  // Returns how many threads joined it.
  Index remove(Job* job) {
    const auto lock = lock_soon(mutex_);
    jobs_.erase(std::find(jobs_.begin(), jobs_.end(), job));
    return job->helpers_;
  }

 private:
  void start_thread() {
    sigset_t all, usual;  // Signals are for the host's threads.
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    try {
      std::thread([this] { serve(); }).detach();
      ++threads_;
    } catch (const std::system_error&) {  // The caller can do every task itself.
    }
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  }

  Job* open_job() const {
    for (Job* job : jobs_) {
      if (job->helpers_ < job->places_ && job->next_ < job->count_) return job;
    }
    return nullptr;
  }

  void serve() {
    while (true) {
      const Index seen = jobs_added_;
      auto lock = lock_soon(mutex_);
      Job* job = open_job();
      if (!job) {
        lock.unlock();
        if (spin_until([&] { return jobs_added_ != seen; })) continue;
        lock.lock();
        if (!added_.wait_for(lock, idle_lifetime, [&] { return (job = open_job()); })) {
          --threads_;
          return;
        }
      }
      ++job->helpers_;
      lock.unlock();
      job->work();
      job->helpers_done_->advance();
    }
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::vector<Job*> jobs_;
  std::atomic<Index> jobs_added_{0};
  Index threads_ = 0;
  const Index forks_ = forks;
};

Job::Job(Index count, int threads, Task task)
    : count_(count), task_(task), places_(count > 1 ? std::min<Index>(count, threads - 1) : 0) {
  if (places_ < 1) return;
  helpers_done_ = new Counter;
  pool_ = Pool::current();
  pool_->add(this, threads);
}

Job::~Job() {
  next_ = count_;
  close();
}

void Job::finish() {
  if (pool_ && pool_->was_made_before_a_fork()) next_ = 0;  // A fork left tasks half done.
  work();
  close();
  if (failure_) std::rethrow_exception(failure_);
}

void Job::work() {
  for (Index number; (number = next_++) < count_;) {
    try {
      task_(number);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }
}

void Job::close() {
  if (pool_ &&
      !pool_->was_made_before_a_fork()) {  // After a fork, the counter may be locked for good.
    helpers_done_->wait_for(pool_->remove(this));
    delete helpers_done_;
  }
  pool_ = nullptr;
}

void run_tasks(Index count, int threads, Task task) {
  if (uses_own_threads || !openmp.parallel || count < 2 || threads < 2) {
    return Job(count, threads, task).finish();
  }
  // Task t always goes to thread t, so that one op after another finds its rows in the cache.
  struct Team {
    Index count;
    Task task;
    std::atomic<bool> has_failed{false};
    std::exception_ptr failure{};
  } team{count, task};
  const auto work = [](void* given) {
    Team& team = *static_cast<Team*>(given);
    for (Index number = openmp.thread_number(); number < team.count; number += openmp.team_size()) {
      try {
        team.task(number);
      } catch (...) {
        if (!team.has_failed.exchange(true)) team.failure = std::current_exception();
      }
    }
  };
  openmp.parallel(work, &team, threads, 0);
  if (team.failure) std::rethrow_exception(team.failure);
}

void borrow_openmp(std::uintptr_t parallel, std::uintptr_t thread_number,
                   std::uintptr_t team_size) {
  openmp.thread_number = reinterpret_cast<int (*)()>(thread_number);
  openmp.team_size = reinterpret_cast<int (*)()>(team_size);
  openmp.parallel = reinterpret_cast<decltype(openmp.parallel)>(parallel);
}

OwnThreads::OwnThreads() : previous_(uses_own_threads) { uses_own_threads = true; }
OwnThreads::~OwnThreads() { uses_own_threads = previous_; }

}  // namespace pyqa
