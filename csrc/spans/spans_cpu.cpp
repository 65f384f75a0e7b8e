// The span search on the CPU: rows are shared among threads, and each row is vectorised.
#include <memory>

#include "common/parallel.h"
#include "spans/vector_scans.h"

namespace pyqa::PYQA_ISA {
namespace {

using namespace spans;

template <class Score>
void gather_row(const Logits<Score>& logits, Index row, Position length, Score* buffer) {
  logits.with_row(row, [&](const auto* first) {
    const auto gather = [&](auto stride) {
      for (Index index = 0; index < length; ++index) buffer[index] = widened(first[index * stride]);
    };
    // Constant strides vectorise. A stride of 2 comes from the two outputs of one linear layer.
    if (logits.stride == 1) return gather(std::integral_constant<Index, 1>{});
    if (logits.stride == 2) return gather(std::integral_constant<Index, 2>{});
    gather(logits.stride);
  });
}

// A row as contiguous scores: in place where it already is that, and otherwise in `buffer`.
template <class Score>
PYQA_INLINE const Score* contiguous_row(const Logits<Score>& logits, Index row, Position length,
                                        Score* buffer) {
  const bool is_half = logits.dtype == DType::float16 || logits.dtype == DType::bfloat16;
  if (logits.stride == 1 && !is_half) return logits.template row_of<Score>(row);
  gather_row(logits, row, length, buffer);
  return buffer;
}

// Scratch rows, padded as SlidingMaximum needs. Left uninitialised, so unused ones cost nothing.
template <class Score>
class Buffers {
  using V = Vectors<Score>;
  const Index vectors_per_row_;
  const std::unique_ptr<typename V::Scores[]> memory_;

 public:
  Buffers(Index count, Index width)
      : vectors_per_row_(divide_up(width, V::width) + 1),
        memory_(new typename V::Scores[count * vectors_per_row_]) {}

  Score* operator[](Index row) const {
    return reinterpret_cast<Score*>(&memory_[row * vectors_per_row_]);
  }
};

template <class Score>
struct Row {
  Position length;
  const Score *starts, *ends;
};

// Uses two buffers, from `first_buffer` on.
template <class Score>
PYQA_INLINE Row<Score> read_row(const Problem<Score>& problem, Index row,
                                const Buffers<Score>& buffers, Index first_buffer) {
  const Position length = problem.length(row);
  return {length, contiguous_row(problem.start_logits, row, length, buffers[first_buffer]),
          contiguous_row(problem.end_logits, row, length, buffers[first_buffer + 1])};
}

// With one span to find, a row is mostly one chain of dependent instructions. Finding the starts
// of several rows before any of their ends lets the processor overlap the chains.
template <class Score>
void find_best(const Problem<Score> problem, Index first_row, Index stop_row) {
  constexpr Index most_together = 8, widest_together = 1024;
  const Index together = problem.width <= widest_together ? most_together : 1;
  const Buffers<Score> buffers(2 + 2 * together, problem.width);
  const SlidingMaximum<Score> sliding(problem.max_length, buffers[0], buffers[1]);
  Row<Score> rows[most_together];
  Peak<Score> best_starts[most_together];

  for (Index first = first_row; first < stop_row; first += together) {
    const Index count = std::min(together, stop_row - first);
    for (Index member = 0; member < count; ++member) {
      const Row<Score> row = rows[member] =
          read_row(problem, first + member, buffers, 2 + 2 * member);
      PeakTracker<Score> tracker(0);
      sliding.add_to(row.starts, row.ends, row.length,
                     [&](Index, auto scores) { tracker.consider(scores); });
      best_starts[member] = tracker.peak();
    }
    for (Index member = 0; member < count; ++member) {
      const auto [length, starts, ends] = rows[member];
      const auto [score, start] = best_starts[member];
      if (score == missing<Score>) {
        problem.write_missing(first + member, 0);
        continue;
      }
      const Position end =
          VectorScanner{}.peak(ends, problem.ends_for(start, length), starts[start]).position;
      problem.write(first + member, 0, start, end, starts[start], ends);
    }
  }
}

template <class Score>
void find_top_k(const Problem<Score> problem, Index first_row, Index stop_row) {
  const VectorScanner scanner;
  const Blocks blocks(problem.width);
  const Buffers<Score> buffers(4, problem.width), block_maxima(2, blocks.count(problem.width));
  Score* const best = buffers[1];
  const SlidingMaximum<Score> sliding(problem.max_length, buffers[0], best);
  const std::unique_ptr<Candidate<Score>[]> heap(
      new Candidate<Score>[heap_capacity(problem.top_k)]);

  for (Index row = first_row; row < stop_row; ++row) {
    const auto [length, starts, ends] = read_row(problem, row, buffers, 2);
    sliding.add_to(starts, ends, length, [best](Index first, auto scores) {
      Vectors<Score>::write(best + first, scores);
    });
    const Searchable<Score> best_by_start = {best, block_maxima[0], blocks};
    const Searchable<Score> end_logits = {ends, block_maxima[1], blocks};
    for (Position block = 0; block < blocks.count(length); ++block) {
      best_by_start.summarise(scanner, block);
      end_logits.summarise(scanner, block);
    }
    rank_spans(scanner, problem, row, length, best_by_start, end_logits, heap.get());
  }
}

}  // namespace

void best_spans(int threads, In start_logits, In end_logits, In lengths, Index max_length,
                Out starts, Out ends, Out scores) {
  require(start_logits.device == Array::cpu, "start_logits", "must be on the CPU");
  const auto solve = [&](const auto& problem) {
    // Costs are in the time that one position takes.
    constexpr Index cost_of_any_row = 100, cost_per_span = 400, cost_worth_a_thread = 30'000;
    const Index cost_per_row =
        cost_of_any_row + problem.width + (problem.top_k - 1) * cost_per_span;
    parallel_ranges(problem.rows, divide_up(cost_worth_a_thread, cost_per_row), threads,
                    [&](Index first, Index stop) {
                      problem.top_k == 1 ? find_best(problem, first, stop)
                                         : find_top_k(problem, first, stop);
                    });
  };
  with_problem(start_logits, end_logits, lengths, max_length, starts, ends, scores, solve);
}

}  // namespace pyqa::PYQA_ISA
