// The span search on the CPU: rows are shared among threads, and each row is vectorised.
#include <memory>

#include "common/parallel.h"
#include "spans/vector_scans.h"

namespace pyqa::PYQA_ISA {
namespace {

using namespace spans;

// A row as contiguous scores: in place where it already is that, and otherwise in `buffer`.
template <class Score>
const Score* contiguous_row(const Logits<Score>& logits, Index row, Position length,
                            Score* buffer) {
  return logits.with_row(row, [&](const auto* first) -> const Score* {
    const auto gather = [&](auto stride) {
      for (Index index = 0; index < length; ++index) buffer[index] = widened(first[index * stride]);
      return buffer;
    };
    // Constant strides vectorise. A stride of 2 comes from the two outputs of one linear layer.
    if (logits.stride == 2) return gather(std::integral_constant<Index, 2>{});
    if (logits.stride != 1) return gather(logits.stride);
    if constexpr (std::is_same_v<decltype(first), const Score*>) return first;
    return gather(std::integral_constant<Index, 1>{});
  });
}

template <class Score>
void search_rows(const Problem<Score> problem, Index first_row, Index stop_row) {
  using Scanner = VectorScanner<Score>;
  using Vector = typename Scanner::Scores;
  const Scanner scanner;
  const Blocks blocks(problem.width);
  const Index block_count = blocks.count(problem.width);
  const Index padded = round_up(problem.width, Scanner::width) + Scanner::width;

  // Left uninitialised, so that the pages of the buffers that go unused are never touched.
  const std::unique_ptr<Vector[]> memory(
      new Vector[divide_up(4 * padded + 2 * block_count, Scanner::width)]);
  const std::unique_ptr<Candidate<Score>[]> heap(
      new Candidate<Score>[heap_capacity(problem.top_k)]);
  Score* const runs = reinterpret_cast<Score*>(memory.get());
  Score* const best = runs + padded;
  Score* const start_buffer = best + padded;
  Score* const end_buffer = start_buffer + padded;
  Score* const block_maxima = end_buffer + padded;

  for (Index row = first_row; row < stop_row; ++row) {
    const Position length = problem.length(row);
    const Score* starts = contiguous_row(problem.start_logits, row, length, start_buffer);
    const Score* ends = contiguous_row(problem.end_logits, row, length, end_buffer);
    Scanner::score_starts(starts, ends, length, problem.max_length, runs, best);

    const Searchable<Score> best_by_start = {best, block_maxima, blocks};
    const Searchable<Score> end_logits = {ends, block_maxima + block_count, blocks};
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
    constexpr Index cost_per_span = 200, cost_worth_a_thread = 30'000;
    const Index cost_per_row = problem.width + problem.top_k * cost_per_span;
    parallel_ranges(problem.rows, divide_up(cost_worth_a_thread, cost_per_row), threads,
                    [&](Index first, Index stop) { search_rows(problem, first, stop); });
  };
  with_problem(start_logits, end_logits, lengths, max_length, starts, ends, scores, solve);
}

}  // namespace pyqa::PYQA_ISA
