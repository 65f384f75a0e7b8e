#include "common/activations.h"
#include "lstm/problem.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index chunk_tokens = 48;

// Squashes one token's gates in place. As a pass of its own, its steps do not wait on one another.
template <class T>
PYQA_INLINE void activate_gates(float* gates, Index hidden) {
  const Index gate_stride = padded(hidden);
  for (float* at = gates; at < gates + gate_stride; at += lanes) {
    PYQA_UNROLL
    for (Index gate = 0; gate < gate_count; ++gate) {
      const Floats sum = load(at + gate * gate_stride);
      store(at + gate * gate_stride, gate == 2 ? tanh<T>(sum) : sigmoid<T>(sum));
    }
  }
}

// One token's step, from its squashed gates. `slopes` is written if `training`.
template <class T, bool training>
PYQA_INLINE void update_cell(const float* gates, Index hidden, float* cell, T* state, T* output,
                             T* slopes) {
  const Index gate_stride = padded(hidden);
  for_vectors(hidden, [&](Index at, Index count) {
    // Lanes past the last unit read as zero. An infinite input would leave NaN in them.
    const auto gate = [&](Index number) { return load(gates + number * gate_stride + at, count); };
    const Floats input = gate(0), forget = gate(1), candidate = gate(2), expose = gate(3);
    const Floats kept = forget * load(cell + at), added = input * candidate;
    const Floats current = kept + added, squashed = tanh<T>(current), result = expose * squashed;
    store(cell + at, current);
    store(state + at, result);
    store(output + at, result, count);
    if constexpr (training) {
      T* record = slopes + slope_count * at;
      store_pair(record, expose - result * squashed, result - result * expose);
      store_pair(record + 2 * lanes, added - added * input, kept - kept * forget);
      store_pair(record + 4 * lanes, input - added * candidate, forget);
    }
  });
}

template <class T>
void run_share(const LstmProblem<T>& lstm, Rows<T> all_slopes, Index direction, Index share) {
  const FlushDenormals flush;
  const Index width = lstm.width, hidden = lstm.hidden, gate_width = gate_count * padded(hidden);
  const Schedule schedule = lstm.schedule(direction, share);
  const Rows<T> output = lstm.output.from(0, direction * hidden);
  const Rows<T> slopes =
      all_slopes.data ? lstm.slopes_of(all_slopes, direction, schedule) : Rows<T>{};
  lstm.zero_padding(output, hidden, schedule);

  const LstmWeights& weights = lstm.weights[direction];
  const Projection<T> project_inputs(weights.input, chunk_tokens);
  const Projection<T> project_states(weights.recurrent, Schedule::most_in_group);
  const Tile<float> bias(1, gate_width);
  for (Index gate = 0; gate < gate_count; ++gate) {
    const Index row = gate * hidden, column = gate * padded(hidden);
    stage_row(bias[0] + column, weights.input_bias + row, hidden);
    add_row(bias[0] + column, weights.recurrent_bias + row, hidden);
  }

  const Tile<T> inputs(chunk_tokens, width), states(Schedule::most_in_group, hidden);
  const Tile<float> gates(chunk_tokens, gate_width), cells(Schedule::most_in_group, hidden);
  Lookahead lookahead;
  for (const Chunk& chunk : schedule.chunks(chunk_tokens)) {
    for (Index at = 0; at < chunk.size; ++at) {
      const Index token = chunk.first_token + at, row = schedule.rows[token],
                  next = token + chunk.size;
      if (!weights.input.is_int8) stage_row(inputs[at], lstm.x[row], width);
      lookahead.add(output[row], hidden);
      if (slopes.data) lookahead.add(slopes[token], slope_count * padded(hidden));
      if (next < schedule.tokens()) lookahead.add(lstm.x[schedule.rows[next]], width);
    }
    if (weights.input.is_int8) {
      const auto token = [&](Index at) { return lstm.x[schedule.rows[chunk.first_token + at]]; };
      project_inputs.in_int8(token, chunk.size, gates, {bias.data, 0}, &lookahead);
    } else {
      project_inputs(inputs, chunk.size, gates, {bias.data, 0}, &lookahead);
    }

    for (const Step* step = chunk.first; step <= chunk.last; ++step) {
      const Rows<float> step_gates = gates.from(step->first_token - chunk.first_token);
      if (step->starts_group) {
        zero_rows(cells, 0, step->size);
      } else {
        project_states(states, step->size, step_gates, step_gates);
      }
      for (Index at = 0; at < step->size; ++at) activate_gates<T>(step_gates[at], hidden);
      for (Index at = 0; at < step->size; ++at) {
        const Index token = step->first_token + at;
        T* result = output[schedule.rows[token]];
        if (slopes.data) {
          update_cell<T, true>(step_gates[at], hidden, cells[at], states[at], result,
                               slopes[token]);
        } else {
          update_cell<T, false>(step_gates[at], hidden, cells[at], states[at], result, nullptr);
        }
      }
    }
  }
}

}  // namespace

void lstm_forward(int threads, In x, In lengths, InList weights, Index shares, Out output,
                  OptionalOut slopes) {
  with_element_type(x.dtype, [&](auto element) {
    using T = decltype(element);
    const LstmProblem<T> lstm(x, lengths, weights, shares, output);
    const Rows<T> slope_rows = slopes ? lstm.checked_slopes(*slopes) : Rows<T>{};
    for_each_thread(lstm.directions * shares, threads,
                    [&](Index task) { run_share(lstm, slope_rows, task / shares, task % shares); });
  });
}

}  // namespace pyqa::PYQA_ISA
