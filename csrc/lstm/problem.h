// An LSTM call's checked arguments, as both passes see them.
#pragma once

#include "common/ops.h"
#include "common/projection.h"
#include "lstm/schedule.h"

namespace pyqa::PYQA_ISA {

// PyTorch's order: input, forget, candidate, output.
constexpr Index gate_count = 4;

// For each token and hidden unit, the forward pass leaves six slopes. They make the backward pass
// a few multiplications, and keep their precision in bfloat16, where 1 - gate would not.
//   d hidden / d cell, d hidden / d output gate,
//   d cell / d input gate, d cell / d forget gate,
//   d cell / d candidate, d cell / d previous cell
constexpr Index slope_count = 6;

struct LstmWeights {
  Weight input, recurrent;
  float *input_bias, *recurrent_bias;
};

template <class T>
struct LstmProblem {
  LstmProblem(In x, In lengths, InList weights, Index shares, In output)
      : batch(x.shape[0]),
        steps(x.shape[1]),
        width(x.shape[2]),
        directions(weights.size() / 4),
        hidden(weights.size() > 2 ? weights[2].shape[0] / gate_count : 0),
        shares(shares),
        lengths(lengths.checked_integers("lengths", batch, steps)),
        x(checked_rows<T>(x, "x", batch, steps, width)),
        output(checked_rows<T>(output, "output", batch, steps, directions * hidden)),
        weights(checked_weights(weights)) {
    require(shares > 0 && shares <= std::max<Index>(batch, 1), "shares", "must fit the batch");
  }

  // Four arrays per direction, in nn.LSTM's order.
  std::vector<LstmWeights> checked_weights(InList arrays) const {
    require((directions == 1 || directions == 2) && Index(arrays.size()) == 4 * directions,
            "weights", "must be four arrays for each of one or two directions");
    std::vector<LstmWeights> checked;
    const Index gates = gate_count * hidden;
    for (const Array* at = arrays.data(); at != arrays.data() + arrays.size(); at += 4) {
      checked.push_back({{at[0], "weight_ih", gate_count, hidden, width},
                         {at[1], "weight_hh", gate_count, hidden, hidden},
                         at[2].checked<float>("bias_ih", {gates}),
                         at[3].checked<float>("bias_hh", {gates})});
    }
    return checked;
  }

  // One row per token, in the order of the schedules. Rows are sized for the widest vectors.
  Rows<T> checked_slopes(In slopes) const {
    return checked_rows<T>(slopes, "slopes", directions, batch * steps,
                           slope_count * round_up(hidden, 16));
  }

  Schedule schedule(Index direction, Index share) const {
    return {lengths, steps, direction == 1, share, shares};
  }

  Rows<T> slopes_of(Rows<T> slopes, Index direction, const Schedule& schedule) const {
    return slopes.from(direction * batch * steps + schedule.tokens_before);
  }

  void zero_padding(Rows<T> target, Index columns, const Schedule& schedule) const {
    for (Index sequence : schedule.sequences) {
      for (Index step = lengths[sequence]; step < steps; ++step) {
        zero(target[sequence * steps + step], columns);
      }
    }
  }

  const Index batch, steps, width, directions, hidden, shares;
  const std::vector<Index> lengths;
  const Rows<T> x, output;
  const std::vector<LstmWeights> weights;
};

}  // namespace pyqa::PYQA_ISA
