#include "common/multiply.h"
#include "lstm/problem.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index chunk_tokens = 128;

// One token's step back: the gradients of its gates' inputs, and of the cell before it.
template <class T>
PYQA_INLINE void cell_gradient(const T* slopes, const T* grad_output, const float* grad_state,
                               Index hidden, float* grad_cell, T* grad_gates, float* grad_bias) {
  const Index gate_stride = padded(hidden);
  for_vectors(hidden, [&](Index at, Index count) {
    const T* record = slopes + slope_count * at;
    const auto [by_cell, by_expose] = load_pair(record);
    const auto [by_input, by_forget] = load_pair(record + 2 * lanes);
    const auto [by_candidate, by_previous] = load_pair(record + 4 * lanes);
    const Floats state = load(grad_output + at, count) + load(grad_state + at);
    const Floats cell = load(grad_cell + at) + state * by_cell;
    store(grad_cell + at, cell * by_previous);
    const Floats gates[] = {cell * by_input, cell * by_forget, cell * by_candidate,
                            state * by_expose};
    PYQA_UNROLL
    for (Index gate = 0; gate < gate_count; ++gate) {
      const Index column = gate * gate_stride + at;
      store(grad_gates + column, gates[gate]);
      store(grad_bias + column, load(grad_bias + column) + gates[gate]);
    }
  });
}

template <class T>
struct Gradients {
  Rows<T> slopes, output;
  std::vector<Rows<T>> x;  // one per direction, or none
  std::vector<LstmWeights> weights;
};

template <class T, class InTurn>
void run_share(const LstmProblem<T>& lstm, const Gradients<T>& grad, Index direction, Index share,
               const InTurn& in_turn) {
  const FlushDenormals flush;
  const Index width = lstm.width, hidden = lstm.hidden, gate_width = gate_count * padded(hidden);
  const Schedule schedule = lstm.schedule(direction, share);
  const Rows<T> slopes = lstm.slopes_of(grad.slopes, direction, schedule);
  const Rows<T> output = lstm.output.from(0, direction * hidden);
  const Rows<T> grad_output = grad.output.from(0, direction * hidden);
  const Index to_previous = direction == 0 ? -1 : 1;
  const bool wants_x = !grad.x.empty();
  if (wants_x) lstm.zero_padding(grad.x[direction], width, schedule);

  const LstmWeights& weights = lstm.weights[direction];
  Right<T> input_weight(gate_width, width), recurrent_weight(gate_width, hidden);
  for (Index gate = 0; gate < gate_count; ++gate) {
    const Index row = gate * hidden, depth = gate * padded(hidden);
    if (wants_x) input_weight.pack_below(weights.input.floats().from(row), hidden, width, depth);
    recurrent_weight.pack_below(weights.recurrent.floats().from(row), hidden, hidden, depth);
  }

  // A token's input and previous state stand side by side, for one product with its gates.
  const Tile<T> sources(chunk_tokens, width + hidden), grad_gates(chunk_tokens, gate_width);
  const Tile<float> grad_inputs(chunk_tokens, width), grad_bias(1, gate_width);
  const Tile<float> grad_states(Schedule::most_in_group, hidden);
  const Tile<float> grad_cells(Schedule::most_in_group, hidden);
  ProductSum<T> grad_weight(gate_width, width + hidden, chunk_tokens);
  zero_rows(grad_bias, 0, 1);

  const std::vector<Chunk> chunks = schedule.chunks(chunk_tokens);
  Lookahead lookahead;
  Index continuing = 0;  // the sequences that a later step has left gradients for
  for (auto chunk = chunks.rbegin(); chunk != chunks.rend(); ++chunk) {
    for (const Step* step = chunk->last + 1; step-- != chunk->first;) {
      const Index first = step->first_token - chunk->first_token;
      zero_rows(grad_states, continuing, step->size);
      zero_rows(grad_cells, continuing, step->size);
      for (Index at = step->size - 1; at >= 0; --at) {
        const Index token = step->first_token + at, row = schedule.rows[token];
        if (wants_x) lookahead.add(grad.x[direction][row], width);
        if (const Index next = token - chunk->size; next >= 0) {
          lookahead.add(slopes[next], slope_count * padded(hidden));
          lookahead.add(lstm.x[schedule.rows[next]], width);
          lookahead.add(output[schedule.rows[next]], hidden);
          lookahead.add(grad_output[schedule.rows[next]], hidden);
        }
        cell_gradient(slopes[token], grad_output[row], grad_states[at], hidden, grad_cells[at],
                      grad_gates[first + at], grad_bias[0]);
        stage_row(sources[first + at], lstm.x[row], width);
        if (step->starts_group) {
          zero(sources[first + at] + width, hidden);
        } else {
          stage_row(sources[first + at] + width, output[row + to_previous], hidden);
        }
      }
      continuing = step->starts_group ? 0 : step->size;
      multiply<T>(grad_gates.from(first), recurrent_weight, {continuing, hidden, gate_width},
                  grad_states);
    }
    grad_weight.add(grad_gates, sources, chunk->size, &lookahead);
    if (!wants_x) continue;
    multiply<T>(grad_gates, input_weight, {chunk->size, width, gate_width}, grad_inputs);
    for (Index at = 0; at < chunk->size; ++at) {
      copy_row(grad.x[direction][schedule.rows[chunk->first_token + at]], grad_inputs[at], width);
    }
  }

  in_turn([&] {
    const LstmWeights& total = grad.weights[direction];
    for (Index gate = 0; gate < gate_count; ++gate) {
      const Index row = gate * hidden, own = gate * padded(hidden);
      const Rows<float> bias = grad_bias.from(0, own), sum = grad_weight.sum().from(own);
      merge_rows(share, total.input.floats().from(row), sum, hidden, width);
      merge_rows(share, total.recurrent.floats().from(row), sum.from(0, width), hidden, hidden);
      merge_rows(share, {total.input_bias + row}, bias, 1, hidden);
      merge_rows(share, {total.recurrent_bias + row}, bias, 1, hidden);
    }
  });
}

}  // namespace

// Each direction has its own gradient of x, so that the directions can run side by side.
void lstm_backward(int threads, In x, In lengths, InList weights, Index shares, In output,
                   In slopes, In grad_output, OutList grad_x, OutList grad_weights) {
  with_element_type(x.dtype, [&](auto element) {
    using T = decltype(element);
    const LstmProblem<T> lstm(x, lengths, weights, shares, output);
    Gradients<T> grad{
        lstm.checked_slopes(slopes),
        checked_rows<T>(grad_output, "grad_output", lstm.batch, lstm.steps, lstm.output.stride),
        {},
        lstm.checked_weights(grad_weights)};
    require(grad_x.empty() || Index(grad_x.size()) == lstm.directions, "grad_x",
            "must be empty or have one array per direction");
    for (const Array& array : grad_x) {
      grad.x.push_back(checked_rows<T>(array, "grad_x", lstm.batch, lstm.steps, lstm.width));
    }
    parallel_then_merge(lstm.directions * shares, threads, [&](Index task, const auto& in_turn) {
      run_share(lstm, grad, task / shares, task % shares, in_turn);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
