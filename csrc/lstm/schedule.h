// The order in which one thread takes an LSTM's tokens. Padding is never in it.
#pragma once

#include <numeric>
#include <vector>

#include "common/rows.h"

namespace pyqa::PYQA_ISA {

// The sequences of a group advance together, longest first, so a step's sequences are the first
// ones of the step before.
struct Step {
  Index first_token, size;
  bool starts_group;
};

// Neighbouring steps whose input products are done together.
struct Chunk {
  const Step *first, *last;
  Index first_token, size;
};

class Schedule {
 public:
  static constexpr Index most_in_group = 48;

  // Sequences are dealt to the shares by length, which balances their work.
  Schedule(const std::vector<Index>& lengths, Index steps, bool reverse, Index share,
           Index shares) {
    std::vector<Index> order(lengths.size()), mine;
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return lengths[a] > lengths[b]; });
    for (Index rank = 0; rank < static_cast<Index>(order.size()); ++rank) {
      if (rank % shares == share) mine.push_back(order[rank]);
      if (rank % shares < share) tokens_before += lengths[order[rank]];
    }
    for_blocks(mine.size(), most_in_group, [&](Index first, Index size) {
      const Index* group = mine.data() + first;
      for (Index time = 0; time < lengths[group[0]]; ++time) {
        while (lengths[group[size - 1]] <= time) --size;
        steps_.push_back({static_cast<Index>(rows.size()), size, time == 0});
        for (Index member = 0; member < size; ++member) {
          const Index sequence = group[member];
          rows.push_back(sequence * steps + (reverse ? lengths[sequence] - 1 - time : time));
        }
      }
    });
    sequences = std::move(mine);
  }

  // `most_tokens` must be at least most_in_group.
  std::vector<Chunk> chunks(Index most_tokens) const {
    std::vector<Chunk> chunks;
    for (const Step& step : steps_) {
      if (chunks.empty() || chunks.back().size + step.size > most_tokens) {
        chunks.push_back({&step, &step, step.first_token, 0});
      }
      chunks.back().last = &step;
      chunks.back().size += step.size;
    }
    return chunks;
  }

  Index tokens() const { return rows.size(); }

  std::vector<Index> sequences;
  std::vector<Index> rows;  // each token's row in a [batch * steps, width] array
  Index tokens_before = 0;  // in the earlier shares

 private:
  std::vector<Step> steps_;
};

}  // namespace pyqa::PYQA_ISA
