// Working memory that each thread keeps between calls, because fresh pages cost more than most ops.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "common/parallel.h"

namespace pyqa {

// An uninitialised, cache-line-aligned block. Make it a local variable: blocks are reused in
// stack order.
class Scratch {
 public:
  explicit Scratch(Index bytes) : pool_(this_threads_pool()), slot_(pool_.in_use) {
    if (slot_ == pool_.blocks.size()) pool_.blocks.emplace_back();
    Block& block = pool_.blocks[slot_];
    if (block.bytes <= bytes) {
      block = {};
      const Index rounded = round_up(bytes + 1, cache_line);
      block.memory.reset(std::aligned_alloc(cache_line, rounded));
      if (!block.memory) throw std::bad_alloc();
      block.bytes = rounded;
    }
    data_ = block.memory.get();
    ++pool_.in_use;
  }

  ~Scratch() {
    if (pool_.blocks[slot_].bytes > most_kept_bytes) pool_.blocks[slot_] = {};
    --pool_.in_use;
  }

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  static constexpr Index cache_line = 64;
#ifdef __SANITIZE_ADDRESS__
  static constexpr Index most_kept_bytes = 0;  // an oversized block would hide overruns
#else
  static constexpr Index most_kept_bytes = 8 << 20;
#endif

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Block {
    std::unique_ptr<void, Free> memory;
    Index bytes = 0;
  };
  struct Pool {
    std::vector<Block> blocks;
    std::size_t in_use = 0;
  };

  static Pool& this_threads_pool() {
    thread_local Pool pool;
    return pool;
  }

  Pool& pool_;
  std::size_t slot_;
  void* data_;
};

}  // namespace pyqa
