// Softmaxes along a tile's rows and down its columns, and their gradients.
#pragma once

#include "common/activations.h"
#include "common/rows.h"

namespace pyqa::PYQA_ISA {

// With these, scores that are all -inf get weights of zero. Any other total is at least 1.
constexpr float lowest = std::numeric_limits<float>::lowest();
PYQA_INLINE Floats share_of(Floats total) { return 1 / max(splat(0.5f), total); }

// weights = softmax(scale * scores) over `width` > 0 entries, zero to the end of the last vector.
// The scale must be positive. The scores are overwritten.
template <class T, class Weight>
PYQA_INLINE void softmax_row(float* scores, Index width, float scale, Weight* weights) {
  Floats highest = splat(lowest), total{};
  const auto masked = [&](Index at, Index count) {
    return count == lanes       ? load(scores + at)
           : first_lanes(count) ? load(scores + at)
                                : splat(-infinity);
  };
  for_vectors(width, [&](Index at, Index count) { highest = max(masked(at, count), highest); });
  highest = max_of_lanes(highest);
  for_vectors(width, [&](Index at, Index count) {
    const Floats weight = exp<T>(masked(at, count) - highest, scale);
    store(scores + at, weight);
    total += weight;
  });
  const Floats share = share_of(sum_of_lanes(total));
  for (Index at = 0; at < width; at += lanes) store(weights + at, load(scores + at) * share);
}

// weights = the softmax of each column of `scores`, which is overwritten.
template <class T, class Weight>
void softmax_columns(Rows<float> scores, Index rows, Index width, Rows<Weight> weights) {
  for (Index at = 0; at < width; at += lanes) {
    Floats highest = splat(lowest), total{};
    for (Index row = 0; row < rows; ++row) highest = max(load(scores[row] + at), highest);
    for (Index row = 0; row < rows; ++row) {
      const Floats weight = exp<T>(load(scores[row] + at) - highest);
      store(scores[row] + at, weight);
      total += weight;
    }
    const Floats share = first_lanes(width - at) ? share_of(total) : Floats{};
    for (Index row = 0; row < rows; ++row) {
      store(weights[row] + at, load(scores[row] + at) * share);
    }
  }
}

// The gradient of one row's scores, times `scale`, written in whole vectors.
template <class Weight, class Gradient, class Result>
PYQA_INLINE void softmax_row_gradient(const Weight* weights, const Gradient* grad_weights,
                                      Index width, float scale, Result* grad_scores) {
  Floats mean{};
  for_vectors(width, [&](Index at, Index count) {
    mean += load(weights + at, count) * load(grad_weights + at, count);
  });
  mean = sum_of_lanes(mean);
  for_vectors(width, [&](Index at, Index count) {
    const Floats weight = load(weights + at, count) * scale;
    store(grad_scores + at, weight * (load(grad_weights + at, count) - mean));
  });
}

// Adds the gradient of the columns' scores to `grad_scores`.
template <class Weight, class Gradient>
void add_softmax_columns_gradient(Rows<Weight> weights, Rows<Gradient> grad_weights, Index rows,
                                  Index width, Rows<float> grad_scores) {
  for_vectors(width, [&](Index at, Index count) {
    Floats mean{};
    for (Index row = 0; row < rows; ++row) {
      mean += load(weights[row] + at, count) * load(grad_weights[row] + at, count);
    }
    for (Index row = 0; row < rows; ++row) {
      const Floats centred = load(grad_weights[row] + at, count) - mean;
      store(grad_scores[row] + at,
            load(grad_scores[row] + at) + load(weights[row] + at, count) * centred);
    }
  });
}

}  // namespace pyqa::PYQA_ISA
