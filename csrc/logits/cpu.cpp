// From three scores for each word to a window's start, end and "no answer" logits.
#include "common/ops.h"
#include "common/softmax.h"

namespace pyqa::PYQA_ISA {

void span_logits(int, In scores_array, In lengths, Out start, Out end, Out no_answer) {
  const Index batch = scores_array.shape[0], n = scores_array.shape[2];
  const Sequences sequences(lengths, "lengths", batch, n);
  const Rows<float> scores = checked_rows<float>(scores_array, "scores", batch, 3, n);
  float* const results[] = {start.checked<float>("start", {batch, n}),
                            end.checked<float>("end", {batch, n})};
  float* const doubts = no_answer.checked<float>("no_answer", {batch});
  const Tile<float> weights(1, n);
  for (Index row = 0; row < batch; ++row) {
    const Index length = sequences.lengths[row];
    for (Index side = 0; side < 2; ++side) {
      float* result = results[side] + row * n;
      std::fill(std::copy_n(scores[3 * row + side], length, result), result + n, -infinity);
    }
    Floats doubt{};
    stage_row(weights.data, scores[3 * row], length);
    if (length > 0) softmax_row<float>(weights.data, length, 1, weights.data);
    for_vectors(length, [&](Index at, Index count) {
      doubt += load(weights.data + at) * load(scores[3 * row + 2] + at, count);
    });
    doubts[row] = sum_of_lanes(doubt)[0];
  }
}

}  // namespace pyqa::PYQA_ISA
