// The vectorised passes of the CPU's span search.
#pragma once

#include "spans/ranking.h"
#include "spans/vectors.h"

namespace pyqa::PYQA_ISA {

using spans::Position;

// Follows the first maximum of consecutive vectors.
template <class Score>
class PeakTracker {
  using V = Vectors<Score>;
  using Scores = typename V::Scores;
  using Integers = typename V::Integers;
  Scores best_ = V::none();
  Integers positions_, best_positions_;

 public:
  PYQA_INLINE explicit PeakTracker(Position first)
      : positions_(V::numbers() + first), best_positions_(positions_) {}

  PYQA_INLINE void consider(Scores scores) {
    best_positions_ = scores > best_ ? positions_ : best_positions_;
    best_ = V::max(scores, best_);
    positions_ += V::width;
  }

  PYQA_INLINE spans::Peak<Score> peak() const {
    const Scores top = V::fold(best_, [](Scores a, Scores b) { return V::max(a, b); });
    const Integers earliest = V::fold(best_ == top ? best_positions_ : positions_,
                                      [](Integers a, Integers b) { return a < b ? a : b; });
    return {top[0], static_cast<Position>(earliest[0])};
  }
};

struct VectorScanner {
  template <class Write>
  PYQA_INLINE void once(const Write& write) const {
    write();
  }

  template <class Score>
  PYQA_INLINE spans::Peak<Score> peak(const Score* values, spans::Range range, Score addend) const {
    using V = Vectors<Score>;
    PeakTracker<Score> tracker(range.first);
    Index first = range.first;
    for (; first + V::width < range.stop; first += V::width) {
      tracker.consider(V::read(values + first) + addend);
    }
    tracker.consider(V::read(values + first, range.stop - first) + addend);
    return tracker.peak();
  }
};

// The maximum of each `window` consecutive values, at a cost that does not depend on the window.
//
// Shuffles give runs[i], the maximum of up to one vector's width of values from i. A window is then
// `group` consecutive vectors of runs, and one more that overlaps them. With the vectors divided
// into groups, those are a suffix of one group and a prefix of the next.
template <class Score>
class SlidingMaximum {
  using V = Vectors<Score>;
  using Scores = typename V::Scores;
  static constexpr Index width = V::width;
  const Index window_, run_, group_;
  Score *const runs_, *const suffixes_;

 public:
  // Each buffer needs room for the longest row, rounded up to vectors, and one vector more.
  SlidingMaximum(Position window, Score* runs, Score* suffixes)
      : window_(window),
        run_(std::min<Index>(width, 1 << (31 - __builtin_clz(window)))),
        group_(std::max<Index>(1, window / width)),
        runs_(runs),
        suffixes_(suffixes) {}

  // Calls visit(first, addends[i] + the maximum of the window from values[i]) for each vector,
  // in order. It may overwrite that vector of the suffixes.
  template <class Visit>
  PYQA_INLINE void add_to(const Score* addends, const Score* values, Position length,
                          const Visit& visit) const {
    if (length == 0) return;
    const Index last = (length - 1) / width * width, past = last + width;
    // Copied, because the compiler would reload members after every store.
    Score *const runs = runs_, *const suffixes = suffixes_;
    const Index group = group_, run = run_, window = window_;

    Scores following[4] = {V::none(), V::none(), V::none(), V::none()}, suffix = V::none();
    Index until_group_start = static_cast<unsigned>(last / width) % static_cast<unsigned>(group);
    const auto go_back = [&](Index first, Scores loaded) {
      const Scores maxima = run_maxima(V::max(loaded, V::none()), run, following);
      suffix = V::max(maxima, suffix);
      V::write(runs + first, maxima);
      V::write(suffixes + first, suffix);
      if (until_group_start-- == 0) suffix = V::none(), until_group_start = group - 1;
    };
    V::write(runs + past, V::none());
    go_back(last, V::read(values + last, length - last));
    for (Index first = last - width; first >= 0; first -= width) {
      go_back(first, V::read(values + first));
    }

    Scores prefix = V::none();
    Index until_group_end = group;
    const auto go_forward = [&](Index first, Scores loaded) {
      const Scores overlapping = V::read(runs + std::min(first + window - run, past));
      visit(first, loaded + V::max(V::max(V::read(suffixes + first), overlapping), prefix));
      prefix = V::max(V::read(runs + std::min(first + group * width, past)), prefix);
      if (--until_group_end == 0) prefix = V::none(), until_group_end = group;
    };
    for (Index first = 0; first < last; first += width) go_forward(first, V::read(addends + first));
    go_forward(last, V::read(addends + last, length - last));
  }

 private:
  // Doubles the length of the run that each lane covers until it is `run`. following[step] holds
  // what the next vector of the row had at that step.
  template <int step = 0>
  static PYQA_INLINE Scores run_maxima(Scores values, Index run, Scores* following) {
    if constexpr (1 << step < width) {
      if (1 << step < run) {
        const Scores next = std::exchange(following[step], values);
        values = V::max(values, V::template slide<1 << step>(values, next));
        return run_maxima<step + 1>(values, run, following);
      }
    }
    return values;
  }
};

}  // namespace pyqa::PYQA_ISA
