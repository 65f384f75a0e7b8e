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

  // A share is a stretch of the batch, with about as many tokens as each other one.
  Schedule(const std::vector<Index>& lengths, Index steps, bool reverse, Index share,
           Index shares) {
    const Index total = std::accumulate(lengths.begin(), lengths.end(), Index{0});
    for (Index sequence = 0, seen = 0; sequence < Index(lengths.size());
         seen += lengths[sequence++]) {
      const Index owner = (seen + lengths[sequence] / 2) * shares / (total + 1);
      if (owner < share) tokens_before += lengths[sequence];
      if (owner == share) sequences.push_back(sequence);
    }
    std::stable_sort(sequences.begin(), sequences.end(),
                     [&](Index a, Index b) { return lengths[a] > lengths[b]; });
    for_blocks(sequences.size(), most_in_group, [&](Index first, Index size) {
      const Index* group = sequences.data() + first;
      for (Index time = 0; time < lengths[group[0]]; ++time) {
        while (lengths[group[size - 1]] <= time) --size;
        steps_.push_back({static_cast<Index>(rows.size()), size, time == 0});
        for (Index member = 0; member < size; ++member) {
          const Index sequence = group[member];
          rows.push_back(sequence * steps + (reverse ? lengths[sequence] - 1 - time : time));
        }
      }
    });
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
