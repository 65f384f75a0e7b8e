// The layer norm of a weighted sum of arrays.
#include <cmath>

#include "common/ops.h"
#include "common/pack.h"
#include "common/tokens.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr float epsilon = 1e-5f;
constexpr Index least_tokens_per_thread = 256;

// Each row's sums wait on one another. Taking each stage for a few rows lets their waits overlap.
constexpr Index block = lanes;

template <class T>
struct Norm {
  Norm(InList arrays, const std::vector<float>& scales, In lengths, In output, OptionalIn gains)
      : batch(output.shape[0]),
        steps(output.shape[1]),
        width(output.shape[2]),
        output(checked(output, "output")),
        gains(gains ? gains->checked<float>("gains", {batch, steps}) : nullptr),
        tokens(lengths, batch, steps) {
    require(!arrays.empty() && arrays.size() == scales.size(), "scales", "must be one per term");
    for (std::size_t at = 0; at < arrays.size(); ++at) {
      terms.push_back({checked(arrays[at], "term"), scales[at]});
    }
  }

  Rows<T> checked(In array, const char* name) const {
    return checked_rows<T>(array, name, batch, steps, width);
  }

  struct Term {
    Rows<T> rows;
    float scale;
  };

  const Index batch, steps, width;
  const Rows<T> output;
  float* const gains;  // one over each token's standard deviation; may be null
  const Tokens tokens;
  std::vector<Term> terms;
};

// sum = so_far + the scaled rows of `count` terms, where so_far may be null. Returns the sum's
// total in each lane.
template <int count, class Term>
PYQA_INLINE Floats add_terms(const float* so_far, const Term* terms, Index row, Index width,
                             float* sum) {
  Floats total{}, scales[count];
  decltype(terms->rows[row]) sources[count];
  for (int at = 0; at < count; ++at)
    scales[at] = splat(terms[at].scale), sources[at] = terms[at].rows[row];
  for_vectors(width, [&](Index column, Index size) {
    Floats value = so_far ? load(so_far + column) : Floats{};
    PYQA_UNROLL
    for (int at = 0; at < count; ++at) value += scales[at] * load(sources[at] + column, size);
    store(sum + column, value);
    total += value;
  });
  return total;
}

template <class T>
void forward_share(const Norm<T>& norm, const float* weight, const float* bias, RowNumbers rows) {
  const Index width = norm.width, term_count = norm.terms.size();
  const float per_element = 1.0f / width;
  const Tile<float> sums(block, width);
  const auto add = [](Floats a, Floats b) { return a + b; };
  for (Index first = 0; first < rows.size; first += block) {
    const Index size = std::min(block, rows.size - first);
    Floats totals[block];
    std::fill(totals + size, totals + block, Floats{});
    for (Index at = 0; at < size; ++at) {
      const Index row = rows[first + at];
      const auto* terms = norm.terms.data();
      totals[at] = term_count == 1 ? add_terms<1>(nullptr, terms, row, width, sums[at])
                                   : add_terms<2>(nullptr, terms, row, width, sums[at]);
      for (Index term = 2; term < term_count; ++term) {
        totals[at] = add_terms<1>(sums[at], terms + term, row, width, sums[at]);
      }
    }
    const Floats means = reduce_each(totals, add) * per_element;
    for (Index at = 0; at < block; ++at) {
      Floats squares{};
      for_vectors(at < size ? width : 0,
                  [&, sum = sums[at < size ? at : 0], mean = means[at]](Index column, Index count) {
                    Floats centred = load(sum + column) - mean;
                    if (count < lanes) centred = first_lanes(count) ? centred : Floats{};
                    squares += centred * centred;
                  });
      totals[at] = squares;
    }
    Floats gains = reduce_each(totals, add) * per_element + epsilon;
    for (Index at = 0; at < block; ++at) gains[at] = 1 / std::sqrt(gains[at]);
    for (Index at = 0; at < size; ++at) {
      if (norm.gains) norm.gains[rows[first + at]] = gains[at];
      for_vectors(width, [sum = sums[at], output = norm.output[rows[first + at]], mean = means[at],
                          gain = gains[at], weight, bias](Index column, Index count) {
        Floats value = (load(sum + column) - mean) * gain;
        if (weight) value = value * load(weight + column, count) + load(bias + column, count);
        store(output + column, value, count);
      });
    }
  }
}

// Here the terms are the gradients to write.
template <class T>
void backward_share(const Norm<T>& norm, Rows<T> grad_output, RowNumbers rows) {
  const Index width = norm.width;
  const float per_element = 1.0f / width;
  for_blocks(rows.size, block, [&](Index first, Index size) {
    Floats means[block], overlaps[block];
    for (Index at = 0; at < size; ++at) {
      const T *grads = grad_output[rows[first + at]], *output = norm.output[rows[first + at]];
      Floats total{}, overlap{};
      for_vectors(width, [&](Index column, Index count) {
        const Floats grad = load(grads + column, count);
        total += grad;
        overlap += grad * load(output + column, count);
      });
      means[at] = sum_of_lanes(total) * per_element;
      overlaps[at] = sum_of_lanes(overlap) * per_element;
    }
    for (const auto& term : norm.terms) {
      for (Index at = 0; at < size; ++at) {
        const Index row = rows[first + at];
        for_vectors(width, [grads = grad_output[row], output = norm.output[row],
                            target = term.rows[row], gain = term.scale * norm.gains[row],
                            mean = means[at], overlap = overlaps[at]](Index column, Index count) {
          const Floats grad = load(grads + column, count) - mean;
          store(target + column, (grad - overlap * load(output + column, count)) * gain, count);
        });
      }
    }
  });
}

}  // namespace

void add_norm_forward(int threads, InList terms, const std::vector<float>& scales, In lengths,
                      OptionalIn weight, OptionalIn bias, Out output, OptionalOut gains) {
  require(!weight == !bias, "weight and bias", "go together");
  with_element_type(output.dtype, [&](auto element) {
    const Norm<decltype(element)> norm(terms, scales, lengths, output, gains);
    const float* weights = weight ? weight->checked<float>("weight", {norm.width}) : nullptr;
    const float* biases = bias ? bias->checked<float>("bias", {norm.width}) : nullptr;
    const Index shares = norm.tokens.shares(threads, least_tokens_per_thread);
    parallel_for(shares, threads, [&](Index share) {
      norm.tokens.zero_padding(norm.output, share, shares);
      forward_share(norm, weights, biases, norm.tokens.real(share, shares));
    });
  });
}

void add_norm_backward(int threads, In output, In gains, const std::vector<float>& scales,
                       In lengths, In grad_output, OutList grad_terms) {
  with_element_type(output.dtype, [&](auto element) {
    const Norm<decltype(element)> norm(grad_terms, scales, lengths, output, gains);
    const auto grad_rows = norm.checked(grad_output, "grad_output");
    const Index shares = norm.tokens.shares(threads, least_tokens_per_thread);
    parallel_for(shares, threads, [&](Index share) {
      for (const auto& term : norm.terms) norm.tokens.zero_padding(term.rows, share, shares);
      backward_share(norm, grad_rows, norm.tokens.real(share, shares));
    });
  });
}

}  // namespace pyqa::PYQA_ISA
