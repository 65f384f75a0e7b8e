#include "common/scratch.h"

#include <cstdlib>
#include <memory>
#include <new>

#include "common/parallel.h"

namespace pyqa {
namespace {

constexpr Index cache_line = 64;
#ifdef __SANITIZE_ADDRESS__
constexpr Index most_kept_bytes = 0;  // an oversized block would hide overruns
#else
constexpr Index most_kept_bytes = 16 << 20;
#endif

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

struct Block {
  std::unique_ptr<void, Free> memory;
  Index bytes = 0;
};

thread_local struct {
  std::vector<Block> blocks;
  std::size_t in_use = 0;
} pool;

}  // namespace

Scratch::Scratch(Index bytes) {
  if (pool.in_use == pool.blocks.size()) pool.blocks.emplace_back();
  Block& block = pool.blocks[pool.in_use];
  const Index needed = round_up(std::max<Index>(bytes, 1), cache_line);
  if (block.bytes < needed) {
    block = {};
    block.memory.reset(std::aligned_alloc(cache_line, needed));
    if (!block.memory) throw std::bad_alloc();
    block.bytes = needed;
  }
  data_ = block.memory.get();
  ++pool.in_use;
}

Scratch::~Scratch() {
  Block& block = pool.blocks[--pool.in_use];
  if (block.bytes > most_kept_bytes) block = {};
}

}  // namespace pyqa
