// The largest of several pieces of each token, without a shifted copy or a mask of winners.
#include "common/ops.h"
#include "common/rows.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index largest_pool = 256;  // Winners are stored as T, and bfloat16 counts this far.

// `pieces` is the input or its gradient, and `result` the output or its gradient.
template <class T>
struct Pooling {
  Pooling(In pieces, In lengths, Index pool, In result)
      : sequences(lengths, "lengths", pieces.shape[0], pieces.shape[1]),
        pool(pool),
        width(pieces.shape[2] / pool),
        pieces(sequences.checked<T>(pieces, "x", pool * width)),
        result(checked_like_result(result, "output")) {}

  Rows<T> checked_like_result(In array, const char* name) const {
    return sequences.checked<T>(array, name, width);
  }
  Rows<float> checked_shifts(In array, const char* name) const {
    return checked_rows<float>(array, name, sequences.batch, 1, pool * width);
  }

  const Sequences sequences;
  const Index pool, width;
  const Rows<T> pieces, result;
};

template <bool keeps_winners, class T>
void forward_row(const Pooling<T>& all, Index row, const float* shift, Rows<T> winners) {
  const Index length = all.sequences.lengths[row], pool = all.pool, width = all.width;
  const Rows<T> x = all.sequences.of(row, all.pieces), output = all.sequences.of(row, all.result);
  for (Index step = 0; step < length; ++step) {
    // The processor does not foresee the next token, since pieces are read by turns.
    const T* next = x[std::min(step + 1, length - 1)];
    for_vectors(width, [&](Index at, Index count) {
      Floats best = splat(-infinity), winner{};
      for (Index piece = 0, place = at; piece < pool; ++piece, place += width) {
        __builtin_prefetch(next);
        next += count;
        const Floats value = load(x[step] + place, count) + load(shift + place, count);
        const Ints wins = (value > best) | (value != value);
        best = wins ? value : best;
        winner = wins ? splat(piece) : winner;
      }
      store(output[step] + at, best, count);
      if (keeps_winners) store(all.sequences.of(row, winners)[step] + at, winner, count);
    });
  }
  zero_rows(output, length, all.sequences.steps);
}

template <class T>
void backward_row(const Pooling<T>& all, Index row, Rows<T> winners, float* grad_shift) {
  const Index length = all.sequences.lengths[row], pool = all.pool, width = all.width;
  const Rows<T> grad_x = all.sequences.of(row, all.pieces);
  const Rows<T> grad_output = all.sequences.of(row, all.result);
  zero(grad_shift, pool * width);
  for (Index step = 0; step < length; ++step) {
    for (Index piece = 0, first = 0; piece < pool; ++piece, first += width) {
      for_vectors(width, [&](Index at, Index count) {
        const Ints won = load(winners[step] + at, count) == splat(piece);
        const Floats grad = won ? load(grad_output[step] + at, count) : Floats{};
        store(grad_x[step] + first + at, grad, count);
        store(grad_shift + first + at, load(grad_shift + first + at, count) + grad, count);
      });
    }
  }
  zero_rows(grad_x, length, all.sequences.steps);
}

void check_pool(Index pool) {
  require(pool >= 1 && pool <= largest_pool, "pool", "must be from 1 to 256");
}

}  // namespace

void maxout_forward(int threads, In x, In shifts, In lengths, Index pool, Out output,
                    OptionalOut winners) {
  check_pool(pool);
  with_element_type(x.dtype, [&](auto element) {
    using T = decltype(element);
    const Pooling<T> all(x, lengths, pool, output);
    const Rows<float> added = all.checked_shifts(shifts, "shifts");
    const Rows<T> kept = winners ? all.checked_like_result(*winners, "winners") : Rows<T>{};
    parallel_for(all.sequences.batch, threads, [&](Index row) {
      (winners ? forward_row<true, T> : forward_row<false, T>)(all, row, added[row], kept);
    });
  });
}

void maxout_backward(int threads, In winners, In lengths, Index pool, In grad_output, Out grad_x,
                     Out grad_shifts) {
  check_pool(pool);
  with_element_type(grad_x.dtype, [&](auto element) {
    using T = decltype(element);
    const Pooling<T> all(grad_x, lengths, pool, grad_output);
    const Rows<float> sums = all.checked_shifts(grad_shifts, "grad_shifts");
    const Rows<T> kept = all.checked_like_result(winners, "winners");
    parallel_for(all.sequences.batch, threads, [&](Index row) {
      backward_row(all, row, all.sequences.of(row, kept), sums[row]);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
