// What one CUDA block does with one row. On the host, loops stand in for the threads.
#pragma once

#include "spans/ranking.h"

namespace pyqa::spans {

constexpr int warp_size = 32;
constexpr int max_block_threads = 512;

struct WarpScanner {
  template <class Write>
  PYQA_PORTABLE void once(const Write& write) const {
#ifdef __CUDA_ARCH__
    __syncwarp();
    if (threadIdx.x % warp_size == 0) write();
    __syncwarp();
#else
    write();
#endif
  }

  // Inlined at all its uses, this would make the kernel five times the size.
  template <class Score>
  static PYQA_PORTABLE_CALL Peak<Score> peak(const Score* values, Range range, Score addend) {
    const auto peak_of_lane = [&](Position lane) {
      Peak<Score> best = {missing<Score>, range.first};
      for (Position position = range.first + lane; position < range.stop; position += warp_size) {
        const Score sum = addend + values[position];
        if (sum > best.score) best = {sum, position};
      }
      return best;
    };
#ifdef __CUDA_ARCH__
    Peak<Score> best = peak_of_lane(threadIdx.x % warp_size);
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      best = better(best, {__shfl_xor_sync(~0u, best.score, distance),
                           __shfl_xor_sync(~0u, best.position, distance)});
    }
#else
    Peak<Score> best = peak_of_lane(0);
    for (int lane = 1; lane < warp_size; ++lane) best = better(best, peak_of_lane(lane));
#endif
    return best;
  }
};

// Calls task(0) to task(count - 1), each on one team of threads, and waits for the whole block.
template <int team_size = 1, class Task>
PYQA_PORTABLE void share_in_block(Position count, const Task& task) {
#ifdef __CUDA_ARCH__
  const Position teams = blockDim.x / team_size;
  for (Position index = threadIdx.x / team_size; index < count; index += teams) task(index);
  __syncthreads();
#else
  // Backwards, so that a task which wrongly relies on an earlier one fails on the host too.
  for (Position index = count - 1; index >= 0; --index) task(index);
#endif
}

template <class Score>
struct BlockSearch {
  Problem<Score> problem;
  Blocks blocks;
  int threads = warp_size;
  Index heap_size;

  explicit BlockSearch(const Problem<Score>& problem)
      : problem(problem), blocks(problem.width), heap_size(heap_capacity(problem.top_k)) {
    // A thread reads its own chunk and a maximum from each other one, so the root balances the two.
    while (threads < max_block_threads && threads * threads < 4 * problem.width) threads *= 2;
  }

  // The scratch memory of one block.
  Index workspace_bytes() const {
    const Index scores = 3 * Index{problem.width} + 2 * blocks.count(problem.width);
    return heap_size * sizeof(Candidate<Score>) + scores * sizeof(Score);
  }

  PYQA_PORTABLE void search(Index row, void* workspace) const {
    Candidate<Score>* const heap = static_cast<Candidate<Score>*>(workspace);
    Score* const ends = reinterpret_cast<Score*>(heap + heap_size);
    Score* const prefixes = ends + problem.width;
    Score* const best = prefixes + problem.width;
    Score* const block_maxima = best + problem.width;
    const Position length = problem.length(row), block_count = blocks.count(length);

    share_in_block(length, [&](Position end) { ends[end] = problem.end_logits.at(row, end); });
    window_maxima(ends, length, prefixes, best);
    share_in_block(length,
                   [&](Position start) { best[start] += problem.start_logits.at(row, start); });

    const WarpScanner scanner{};
    const Searchable<Score> best_by_start = {best, block_maxima, blocks};
    const Searchable<Score> end_logits = {ends, block_maxima + block_count, blocks};
    share_in_block<warp_size>(block_count, [&](Position block) {
      best_by_start.summarise(scanner, block);
      end_logits.summarise(scanner, block);
    });
    share_in_block<warp_size>(1, [&](Position) {
      rank_spans(scanner, problem, row, length, best_by_start, end_logits, heap);
    });
  }

  // Sets maxima[i] to the maximum of values[i, i + max_length). No chunk is longer than a window,
  // so a window is a suffix of one chunk, some whole chunks, and a prefix of another.
  PYQA_PORTABLE void window_maxima(const Score* values, Position length, Score* prefixes,
                                   Score* maxima) const {
    // An odd size spreads the threads over the banks of shared memory.
    const Position size = lesser((length + threads - 1) / threads | 1, problem.max_length);
    const Position chunks = (length + size - 1) / size;

    share_in_block(chunks, [&](Position chunk) {
      const Position first = chunk * size, stop = lesser(first + size, length);
      Score prefix = missing<Score>, suffix = missing<Score>;
      for (Position up = first, down = stop - 1; up < stop; ++up, --down) {
        prefixes[up] = prefix = greater(values[up], prefix);
        maxima[down] = suffix = greater(values[down], suffix);
      }
    });
    share_in_block(chunks, [&](Position chunk) {
      const Position first = chunk * size, stop = first + size;
      if (stop >= length) return;
      Score ahead = missing<Score>;  // of the positions from `stop` to the window's last
      Position chunk_last = stop + size - 1;
      for (Position start = first; start < stop; ++start) {
        const Position last = problem.ends_for(start, length).stop - 1;
        for (; chunk_last < last; chunk_last += size) ahead = greater(prefixes[chunk_last], ahead);
        if (last >= stop) ahead = greater(prefixes[last], ahead);
        maxima[start] = greater(ahead, maxima[start]);
      }
    });
  }
};

}  // namespace pyqa::spans
