// The two vectorised passes of the CPU's span search, in float or double.
#pragma once

#include <utility>

#include "common/simd.h"
#include "spans/ranking.h"

namespace pyqa::PYQA_ISA {

template <class Score>
struct VectorScanner {
  using Position = spans::Position;
  typedef Score Scores __attribute__((vector_size(sizeof(Floats))));
  using Integer = std::conditional_t<std::is_same_v<Score, float>, std::int32_t, std::int64_t>;
  typedef Integer Integers __attribute__((vector_size(sizeof(Floats))));
  static constexpr Position width = sizeof(Scores) / sizeof(Score);

  template <class Write>
  PYQA_INLINE void once(const Write& write) const {
    write();
  }

  PYQA_INLINE spans::Peak<Score> peak(const Score* values, spans::Range range, Score addend) const {
    Scores best = none();
    Integers positions = numbers() + range.first, best_positions = positions;
    const auto consider = [&](Scores loaded) {
      const Scores sums = loaded + addend;
      best_positions = sums > best ? positions : best_positions;
      best = max(sums, best);
      positions += width;
    };
    Position first = range.first;
    for (; first + width < range.stop; first += width) consider(read(values + first));
    consider(read(values + first, range.stop - first));

    const Scores top = fold(best, [](Scores a, Scores b) { return max(a, b); });
    const Integers earliest = fold(best == top ? best_positions : positions,
                                   [](Integers a, Integers b) { return a < b ? a : b; });
    return {top[0], static_cast<Position>(earliest[0])};
  }

  // Sets best[i] to starts[i] + the maximum of ends[i, i + window), at a cost that does not depend
  // on the window. `runs` and `best` need room for one vector past `length` rounded up to vectors.
  //
  // Shuffles give runs[i], the maximum of up to one vector's width of ends from i. A window is then
  // `group` consecutive vectors of runs, and one more that overlaps them. With the vectors divided
  // into groups, those are a suffix of one group and a prefix of the next.
  static PYQA_INLINE void score_starts(const Score* starts, const Score* ends, Position length,
                                       Position window, Score* runs, Score* best) {
    if (length == 0) return;
    const Position run = std::min(width, 1 << (31 - __builtin_clz(window)));
    const Position group = std::max(1, window / width);
    const Index last = (length - 1) / width * width, past = last + width;

    Scores following[4] = {none(), none(), none(), none()}, suffix = none();
    Position until_group_start = last / width % group;
    const auto go_back = [&](Index first, Scores loaded) {
      const Scores maxima = run_maxima(max(loaded, none()), run, following);
      suffix = max(maxima, suffix);
      write(runs + first, maxima);
      write(best + first, suffix);
      if (until_group_start-- == 0) suffix = none(), until_group_start = group - 1;
    };
    write(runs + past, none());
    go_back(last, read(ends + last, length - last));
    for (Index first = last - width; first >= 0; first -= width) go_back(first, read(ends + first));

    Scores prefix = none();
    Position until_group_end = group;
    const auto go_forward = [&](Index first, Scores loaded) {
      const Scores overlapping = read(runs + std::min(first + window - run, past));
      write(best + first, loaded + max(max(read(best + first), overlapping), prefix));
      prefix = max(read(runs + std::min(first + group * width, past)), prefix);
      if (--until_group_end == 0) prefix = none(), until_group_end = group;
    };
    for (Index first = 0; first < last; first += width) go_forward(first, read(starts + first));
    go_forward(last, read(starts + last, length - last));
  }

 private:
  static PYQA_INLINE Scores none() { return spans::missing<Score> - Scores{}; }
  static PYQA_INLINE Scores max(Scores a, Scores b) { return a > b ? a : b; }  // b if a is NaN

  static PYQA_INLINE Integers numbers() {
    Integers result{};
    for (int lane = 0; lane < width; ++lane) result[lane] = lane;
    return result;
  }

  static PYQA_INLINE Scores read(const Score* source) {
    Scores values;
    std::memcpy(&values, source, sizeof values);
    return values;
  }

  // Touches `count` <= width elements. The other lanes are missing.
  static PYQA_INLINE Scores read(const Score* source, Position count) {
    Scores values = none();
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<Score, float>) {
      return _mm512_mask_loadu_ps(values, (1u << count) - 1, source);
    } else {
      return _mm512_mask_loadu_pd(values, (1u << count) - 1, source);
    }
#elif defined(__AVX2__)
    const Integers wanted = numbers() < count;
    const auto* floats = reinterpret_cast<const float*>(source);
    return wanted ? (Scores)_mm256_maskload_ps(floats, (__m256i)wanted) : values;
#else
    for (int lane = 0; lane < width; ++lane) {
      if (lane < count) values[lane] = source[lane];
    }
    return values;
#endif
  }

  static PYQA_INLINE void write(Score* target, Scores values) {
    typedef Score Unaligned __attribute__((vector_size(sizeof(Scores)), aligned(sizeof(Score))));
    *reinterpret_cast<Unaligned*>(target) = values;
  }

  // The vector that begins `distance` lanes into `a` and goes on into `b`.
  template <int distance, class Vector, int... lane>
  static PYQA_INLINE Vector slide(Vector a, Vector b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (lane + distance)...);
#else
    return __builtin_shuffle(a, b, Integers{(lane + distance)...});
#endif
  }
  using Lanes = std::make_integer_sequence<int, width>;

  template <int distance = width / 2, class Vector, class Combine>
  static PYQA_INLINE Vector fold(Vector values, const Combine& combine) {
    values = combine(values, slide<distance>(values, values, Lanes{}));
    if constexpr (distance > 1) return fold<distance / 2>(values, combine);
    return values;
  }

  // Doubles the length of the run that each lane covers until it is `run`. following[step] holds
  // what the next vector of the row had at that step.
  template <int step = 0>
  static PYQA_INLINE Scores run_maxima(Scores values, Position run, Scores* following) {
    if constexpr (1 << step < width) {
      if (1 << step < run) {
        const Scores next = std::exchange(following[step], values);
        values = max(values, slide<1 << step>(values, next, Lanes{}));
        return run_maxima<step + 1>(values, run, following);
      }
    }
    return values;
  }
};

}  // namespace pyqa::PYQA_ISA
