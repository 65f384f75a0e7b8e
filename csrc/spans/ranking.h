// Finds a row's best spans in order, given the best score that each start can reach.
//
// Rounding is monotonic, so the largest rounded sum over a range is the rounded sum with the
// range's largest logit. Positions are always chosen by comparing the rounded sums themselves,
// which makes ties fall as they do in an exhaustive search.
//
// The CPU and CUDA differ only in their Scanner, whose threads all follow the same path:
//   scanner.peak(values, range, addend)   the first maximum of addend + values[i] over the range
//   scanner.once(write)                   runs write() on one thread, and lets the others see it
#pragma once

#include "spans/problem.h"

namespace pyqa::spans {

// Where nothing scores, `score` is missing and `position` is the range's first.
template <class Score>
struct Peak {
  Score score;
  Position position;
};

template <class Score>
PYQA_PORTABLE Peak<Score> better(Peak<Score> a, Peak<Score> b) {
  return b.score > a.score || (b.score == a.score && b.position < a.position) ? b : a;
}

// Splits long rows into blocks of about the root of their width.
struct Blocks {
  static constexpr Position longest_plain_scan = 512;
  int shift = 7;

  explicit Blocks(Position width) {
    while (width >> shift > 1 << shift) ++shift;
  }

  // Only whole blocks count.
  PYQA_PORTABLE Position count(Position length) const {
    return length > longest_plain_scan ? length >> shift : 0;
  }
  PYQA_PORTABLE Range range(Position block) const { return {block << shift, (block + 1) << shift}; }
};

// Values with the maximum of each block, so that searching a long range skips most of it.
template <class Score>
struct Searchable {
  const Score* values;
  Score* block_maxima;
  Blocks blocks;

  template <class Scanner>
  PYQA_PORTABLE void summarise(const Scanner& scanner, Position block) const {
    const Score maximum = scanner.peak(values, blocks.range(block), Score{}).score;
    scanner.once([&] { block_maxima[block] = maximum; });
  }

  template <class Scanner>
  PYQA_PORTABLE Peak<Score> peak(const Scanner& scanner, Range range, Score addend) const {
    const Range whole = {(range.first >> blocks.shift) + 1, range.stop >> blocks.shift};
    if (range.stop - range.first <= Blocks::longest_plain_scan || whole.first >= whole.stop) {
      return scanner.peak(values, range, addend);
    }
    const Position best_block = scanner.peak(block_maxima, whole, addend).position;
    const Range head = {range.first, whole.first << blocks.shift};
    const Range tail = {whole.stop << blocks.shift, range.stop};
    return better(better(scanner.peak(values, head, addend),
                         scanner.peak(values, blocks.range(best_block), addend)),
                  scanner.peak(values, tail, addend));
  }
};

// The best span of a set: either all spans from a range of starts, or those from one start to a
// range of ends. The first kind has no end until it is chosen.
template <class Score>
struct Candidate {
  static constexpr Position no_end = -1;
  Score score;
  Position start, end;
  Range range;

  PYQA_PORTABLE bool precedes(const Candidate& other) const {
    if (score != other.score) return score > other.score;
    return start != other.start ? start < other.start : end < other.end;
  }
};

// Each span taken removes one candidate and adds at most four.
constexpr Index heap_capacity(Index top_k) { return 3 * top_k; }

// A binary heap, best first. The standard library's does not run on a GPU.
template <class Score, class Scanner>
struct CandidateHeap {
  const Scanner& scanner;
  Candidate<Score>* slots;
  Index size = 0;

  PYQA_PORTABLE void push(const Candidate<Score>& candidate) {
    if (candidate.score == missing<Score>) return;
    scanner.once([&] { rise(size, candidate); });
    ++size;
  }

  PYQA_PORTABLE Candidate<Score> pop() {
    const Candidate<Score> best = slots[0];
    --size;
    scanner.once([&] {
      Index hole = 0;
      for (Index child = 1; child < size; child = 2 * hole + 1) {
        child += slots[child + 1].precedes(slots[child]);
        slots[hole] = slots[child];
        hole = child;
      }
      rise(hole, slots[size]);
    });
    return best;
  }

  PYQA_PORTABLE void rise(Index hole, const Candidate<Score> candidate) {
    for (; hole > 0 && candidate.precedes(slots[(hole - 1) / 2]); hole = (hole - 1) / 2) {
      slots[hole] = slots[(hole - 1) / 2];
    }
    slots[hole] = candidate;
  }
};

// Writes one row of the outputs. Taking a span splits its set in two around it.
template <class Score, class Scanner>
PYQA_PORTABLE void rank_spans(const Scanner& scanner, const Problem<Score>& problem, Index row,
                              Position length, const Searchable<Score>& best_by_start,
                              const Searchable<Score>& end_logits, Candidate<Score>* heap_slots) {
  const auto best_of_starts = [&](Range starts) -> Candidate<Score> {
    const Peak<Score> peak = best_by_start.peak(scanner, starts, Score{});
    return {peak.score, peak.position, Candidate<Score>::no_end, starts};
  };
  const auto best_of_ends = [&](Position start, Score start_logit, Range ends) -> Candidate<Score> {
    const Peak<Score> peak = end_logits.peak(scanner, ends, start_logit);
    return {peak.score, start, peak.position, ends};
  };

  CandidateHeap<Score, Scanner> heap = {scanner, heap_slots};
  Candidate<Score> best = best_of_starts({0, length});
  Index rank = 0;
  while (best.score > missing<Score>) {
    const Position start = best.start;
    const Score start_logit = problem.start_logits.at(row, start);
    const bool is_last = rank + 1 == problem.top_k;
    if (best.end == Candidate<Score>::no_end) {
      if (!is_last) {
        heap.push(best_of_starts({best.range.first, start}));
        heap.push(best_of_starts({start + 1, best.range.stop}));
      }
      best = best_of_ends(start, start_logit, problem.ends_for(start, length));
    }
    scanner.once(
        [&] { problem.write(row, rank, start, best.end, start_logit, end_logits.values); });
    ++rank;
    if (is_last) break;
    heap.push(best_of_ends(start, start_logit, {best.range.first, best.end}));
    heap.push(best_of_ends(start, start_logit, {best.end + 1, best.range.stop}));
    if (heap.size == 0) break;
    best = heap.pop();
  }
  scanner.once([&] { problem.write_missing(row, rank); });
}

}  // namespace pyqa::spans
