// activation(weight * [term; term; ...] + bias), a block of tokens at a time, so that neither the
// joined terms nor the products between inputs ever reach main memory.
#include "common/ops.h"
#include "common/projection.h"
#include "common/tokens.h"
#include "linear/activation.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index forward_block = 48, backward_block = 96;
constexpr Index least_work_per_thread = 1 << 18;  // multiplications

struct Term {
  Index input, factor;  // the factor is another input, or -1
  Index column, width;  // among the joined terms
};

// One appearance of an input: its term's column, and the input that multiplies it there or -1.
struct Use {
  Index column, factor;
};

const Array& first_of(InList inputs) {
  require(!inputs.empty(), "inputs", "must not be empty");
  return inputs.front();
}

template <class T>
struct Linear {
  Linear(InList arrays, const std::vector<Index>& numbers, In lengths, In weight_array,
         Index outputs)
      : batch(arrays.front().shape[0]), steps(arrays.front().shape[1]), outputs(outputs) {
    for (const Array& array : arrays) inputs.push_back(checked(array, "input", array.shape[2]));
    const Index count = inputs.size();
    uses.resize(count);
    require(numbers.size() % 2 == 0, "terms", "must be pairs");
    for (std::size_t at = 0; at < numbers.size(); at += 2) {
      const Index input = numbers[at], factor = numbers[at + 1];
      require(input >= 0 && input < count && factor >= -1 && factor < count, "terms",
              "must name inputs");
      const Index term_width = inputs[input].stride;
      require(factor < 0 || inputs[factor].stride == term_width, "factors", "differ in width");
      terms.push_back({input, factor, width, term_width});
      uses[input].push_back({width, factor});
      if (factor >= 0) uses[factor].push_back({width, input});
      width += term_width;
    }
    for (const auto& of_input : uses) require(!of_input.empty(), "terms", "must use every input");
    weight = Weight(weight_array, "weight", 1, outputs, width);
    tokens.emplace(lengths, batch, steps);
  }

  Rows<T> checked(In array, const char* name, Index columns) const {
    return checked_rows<T>(array, name, batch, steps, columns);
  }

  Index shares(int threads) const {
    return tokens->shares(threads, least_work_per_thread / std::max<Index>(width * outputs, 1));
  }

  // Joins a token's terms in a tile's row.
  PYQA_INLINE void join(Index row, T* joined) const {
    for (const Term& term : terms) {
      const T* input = inputs[term.input][row];
      T* target = joined + term.column;
      if (term.factor < 0) {
        stage_row(target, input, term.width);
        continue;
      }
      const T* factor = inputs[term.factor][row];
      for_vectors(term.width, [&](Index at, Index count) {
        store(target + at, load(input + at, count) * load(factor + at, count));
      });
    }
    store(joined + width, Floats{});
  }

  // Writes the gradient of one input's row, from the gradient of the joined terms.
  PYQA_INLINE void split_gradient(Index input, Index row, const float* grad_joined, float* sum,
                                  T* target) const {
    const Index columns = inputs[input].stride;
    const float* so_far = nullptr;
    for (const Use& use : uses[input]) {
      const float* grad = grad_joined + use.column;
      const T* factor = use.factor < 0 ? nullptr : inputs[use.factor][row];
      const bool is_last = &use == &uses[input].back();
      for_vectors(columns, [&](Index at, Index count) {
        Floats value = load(grad + at, count);
        if (factor) value *= load(factor + at, count);
        if (so_far) value += load(so_far + at);
        is_last ? store(target + at, value, count) : store(sum + at, value);
      });
      so_far = sum;
    }
  }

  const Index batch, steps, outputs;
  Index width = 0;
  std::vector<Rows<T>> inputs;
  std::vector<Term> terms;
  std::vector<std::vector<Use>> uses;  // by input
  Weight weight;
  std::optional<Tokens> tokens;
};

template <class T>
void look_at(Lookahead& lookahead, const std::vector<Rows<T>>& arrays, Index row) {
  for (const Rows<T>& array : arrays) lookahead.add(array[row], array.stride);
}

template <class T>
void forward_share(const Linear<T>& linear, RowNumbers rows, const float* bias,
                   Activation activation, Rows<T> output, Rows<T> slopes) {
  const FlushDenormals flush;
  const Index width = linear.width, outputs = linear.outputs;
  const Projection<T> project(linear.weight, forward_block);
  const Tile<T> joined(forward_block, width);
  const Tile<float> results(forward_block, outputs), staged_bias(1, outputs);
  if (bias) stage_row(staged_bias[0], bias, outputs);

  const Rows<float> initial{bias ? staged_bias.data : nullptr, 0};
  const bool reads_in_place =
      linear.weight.is_int8 && linear.terms.size() == 1 && linear.terms[0].factor < 0;

  Lookahead lookahead;
  for_blocks(rows.size, forward_block, [&](Index first, Index size) {
    for (Index at = 0; at < size; ++at) {
      const Index row = rows[first + at], next = first + size + at;
      if (!reads_in_place) linear.join(row, joined[at]);
      lookahead.add(output[row], outputs);
      if (slopes.data) lookahead.add(slopes[row], outputs);
      if (next < rows.size) look_at(lookahead, linear.inputs, rows[next]);
    }
    if (reads_in_place) {
      const auto token = [&](Index at) { return linear.inputs[0][rows[first + at]]; };
      project.in_int8(token, size, results, initial, &lookahead);
    } else {
      project(joined, size, results, initial, &lookahead);
    }
    for (Index at = 0; at < size; ++at) {
      const Index row = rows[first + at];
      activate_row(activation, results[at], outputs, output[row],
                   slopes.data ? slopes[row] : nullptr);
    }
  });
}

template <class T>
struct Gradients {
  Rows<T> slopes, output;
  std::vector<Rows<T>> inputs;  // all of them, or none
  Rows<float> weight, bias;
};

template <class T, class InTurn>
void backward_share(const Linear<T>& linear, const Gradients<T>& grad, Index share, RowNumbers rows,
                    const InTurn& in_turn) {
  const FlushDenormals flush;
  const Index width = linear.width, outputs = linear.outputs, input_count = grad.inputs.size();
  Right<T> weight(outputs, width);
  if (input_count) weight.pack(linear.weight.floats(), outputs, width);
  const Tile<T> joined(backward_block, width), grad_results(backward_block, outputs);
  const Tile<float> grad_joined(backward_block, width), row_sum(1, width), grad_bias(1, outputs);
  ProductSum<T> grad_weight(outputs, width, backward_block);
  zero_rows(grad_bias, 0, 1);

  Lookahead lookahead;
  for_blocks(rows.size, backward_block, [&](Index first, Index size) {
    for (Index at = 0; at < size; ++at) {
      const Index row = rows[first + at], next = first + size + at;
      linear.join(row, joined[at]);
      look_at(lookahead, grad.inputs, row);
      if (next < rows.size) {
        look_at(lookahead, linear.inputs, rows[next]);
        lookahead.add(grad.output[rows[next]], outputs);
        if (grad.slopes.data) lookahead.add(grad.slopes[rows[next]], outputs);
      }
      activation_gradient(grad.output[row], grad.slopes.data ? grad.slopes[row] : nullptr, outputs,
                          grad_results[at], grad_bias[0]);
    }
    grad_weight.add(grad_results, joined, size, &lookahead);
    if (!input_count) return;
    multiply<T>(grad_results, weight, {size, width, outputs}, grad_joined);
    for (Index input = 0; input < input_count; ++input) {
      for (Index at = 0; at < size; ++at) {
        const Index row = rows[first + at];
        linear.split_gradient(input, row, grad_joined[at], row_sum[0], grad.inputs[input][row]);
      }
    }
  });
  in_turn([&] {
    merge_rows(share, grad.weight, grad_weight.sum(), outputs, width);
    merge_rows(share, grad.bias, grad_bias, 1, outputs);
  });
}

}  // namespace

void linear_forward(int threads, InList inputs, const std::vector<Index>& terms, In lengths,
                    In weight, OptionalIn bias, const std::string& activation_name, Out output,
                    OptionalOut slopes) {
  with_element_type(first_of(inputs).dtype, [&](auto element) {
    using T = decltype(element);
    const Linear<T> linear(inputs, terms, lengths, weight, output.shape[2]);
    const Index outputs = linear.outputs, shares = linear.shares(threads);
    const Activation activation = activation_named(activation_name);
    const float* bias_row = bias ? bias->checked<float>("bias", {outputs}) : nullptr;
    const Rows<T> results = linear.checked(output, "output", outputs);
    const Rows<T> slope_rows = slopes ? linear.checked(*slopes, "slopes", outputs) : Rows<T>{};
    parallel_for(shares, threads, [&](Index share) {
      linear.tokens->zero_padding(results, share, shares);
      forward_share(linear, linear.tokens->real(share, shares), bias_row, activation, results,
                    slope_rows);
    });
  });
}

void linear_backward(int threads, InList inputs, const std::vector<Index>& terms, In lengths,
                     In weight, OptionalIn slopes, In grad_output, OutList grad_inputs,
                     Out grad_weight, Out grad_bias) {
  with_element_type(first_of(inputs).dtype, [&](auto element) {
    using T = decltype(element);
    const Linear<T> linear(inputs, terms, lengths, weight, grad_output.shape[2]);
    const Index outputs = linear.outputs, shares = linear.shares(threads);
    Gradients<T> grad{
        slopes ? linear.checked(*slopes, "slopes", outputs) : Rows<T>{},
        linear.checked(grad_output, "grad_output", outputs),
        {},
        {grad_weight.checked<float>("grad_weight", {outputs, linear.width}), linear.width},
        {grad_bias.checked<float>("grad_bias", {outputs}), outputs}};
    require(grad_inputs.empty() || grad_inputs.size() == inputs.size(), "grad_inputs",
            "must be empty or have one array per input");
    for (std::size_t at = 0; at < grad_inputs.size(); ++at) {
      grad.inputs.push_back(linear.checked(grad_inputs[at], "grad_input", inputs[at].shape[2]));
    }
    parallel_then_merge(shares, threads, [&](Index share, const auto& in_turn) {
      for (const Rows<T>& rows : grad.inputs) linear.tokens->zero_padding(rows, share, shares);
      backward_share(linear, grad, share, linear.tokens->real(share, shares), in_turn);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
