// One-way attention. A block of queries' scores lives in the cache, and is recomputed going back.
#include "common/multiply.h"
#include "common/ops.h"
#include "common/softmax.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index forward_block = 48;

// Each block rereads the sums for all keys, so with many keys the blocks are larger.
constexpr Index backward_block(Index keys) { return keys > 512 ? 192 : 96; }

template <class T>
struct Attention {
  Attention(In queries, In keys, In values, In query_lengths, In key_lengths, float scale)
      : askers(query_lengths, "query_lengths", queries.shape[0], queries.shape[1]),
        targets(key_lengths, "key_lengths", queries.shape[0], keys.shape[1]),
        key_width(queries.shape[2]),
        width(values.shape[2]),
        scale(scale),
        queries(askers.checked<T>(queries, "queries", key_width)),
        keys(targets.checked<T>(keys, "keys", key_width)),
        values(targets.checked<T>(values, "values", width)) {
    require(scale > 0, "scale", "must be positive");
  }

  Index query_count(Index row) const { return askers.length_beside(targets, row); }
  Index key_count(Index row) const { return targets.length_beside(askers, row); }

  // Too few rows to occupy the threads are each split into parts of about `grain` queries or more.
  Index parts(int threads, Index grain) const {
    return std::clamp<Index>(threads / std::max<Index>(askers.batch, 1), 1,
                             1 + askers.steps / grain);
  }

  const Sequences askers, targets;
  const Index key_width, width;
  const float scale;
  const Rows<T> queries, keys, values;
};

// Gives one row's attention weights, a block of queries at a time.
template <class T>
struct Weights {
  Weights(const Attention<T>& attention, Index row, Index m, Index block)
      : attention(attention),
        row(row),
        m(m),
        keys(attention.key_width, m),
        stage(block, attention.key_width),
        weights(block, m),
        scores(block, m) {
    keys.pack_transposed(attention.targets.of(row, attention.keys), m, attention.key_width);
  }

  void compute(Index first, Index size) {
    const Index key_width = attention.key_width;
    queries = stage(attention.askers.of(row, attention.queries).from(first), size);
    multiply<T>(queries, keys, {size, m, key_width}, scores);
    for (Index at = 0; at < size; ++at) softmax_row<T>(scores[at], m, attention.scale, weights[at]);
  }

  const Attention<T>& attention;
  const Index row, m;
  Right<T> keys;
  const Stager<T> stage;
  Rows<T> queries;
  const Tile<T> weights;
  const Tile<float> scores;
};

template <class T>
void forward_row(const Attention<T>& attention, Index row, Index part, Index parts,
                 Rows<T> output) {
  const FlushDenormals flush;
  const Index n = attention.query_count(row), m = attention.key_count(row);
  const Index width = attention.width, start = n * part / parts, end = n * (part + 1) / parts;
  if (part == 0) zero_rows(output, n, attention.askers.steps);
  if (start == end) return;

  Weights<T> block(attention, row, m, forward_block);
  Right<T> values(m, width);
  values.pack(attention.targets.of(row, attention.values), m, width);

  for_blocks(end - start, forward_block, [&](Index first, Index size) {
    block.compute(start + first, size);
    multiply_into<T>(block.weights, values, {size, width, m}, output.from(start + first));
  });
}

template <class T>
struct Gradients {
  Rows<T> output, queries, keys, values;
};

template <class T, class InTurn>
void backward_row(const Attention<T>& attention, const Gradients<T>& grad, Index row, Index part,
                  Index parts, const InTurn& in_turn) {
  const FlushDenormals flush;
  const Sequences &askers = attention.askers, &targets = attention.targets;
  const Index n = attention.query_count(row), m = attention.key_count(row);
  const Index start = n * part / parts, end = n * (part + 1) / parts, most = backward_block(m);
  const Index width = attention.width, key_width = attention.key_width;
  const Rows<T> grad_queries = askers.of(row, grad.queries);

  Weights<T> block(attention, row, m, most);
  Right<T> keys(m, key_width), values(width, m);
  keys.pack(targets.of(row, attention.keys), m, key_width);
  values.pack_transposed(targets.of(row, attention.values), m, width);
  const Stager<T> stage(most, width);
  const Tile<T> grad_scores(most, m);
  ProductSum<T> key_sum(m, key_width, most), value_sum(m, width, most);
  for_blocks(end - start, most, [&](Index first, Index size) {
    block.compute(start + first, size);
    const Rows<T> grad_results = stage(askers.of(row, grad.output).from(start + first), size);
    value_sum.add(block.weights, grad_results, size);
    const Rows<float> grad_weights = block.scores;
    multiply<T>(grad_results, values, {size, m, width}, grad_weights);
    for (Index at = 0; at < size; ++at) {
      softmax_row_gradient(block.weights[at], grad_weights[at], m, attention.scale,
                           grad_scores[at]);
    }
    key_sum.add(grad_scores, block.queries, size);
    multiply_into<T>(grad_scores, keys, {size, key_width, m}, grad_queries.from(start + first));
  });
  in_turn([&] {
    merge_rows(part, targets.of(row, grad.keys), key_sum.sum(), m, key_width);
    merge_rows(part, targets.of(row, grad.values), value_sum.sum(), m, width);
  });
  if (part > 0) return;
  zero_rows(grad_queries, n, askers.steps);
  zero_rows(targets.of(row, grad.keys), m, targets.steps);
  zero_rows(targets.of(row, grad.values), m, targets.steps);
}

}  // namespace

void attention_forward(int threads, In queries, In keys, In values, In query_lengths,
                       In key_lengths, float scale, Out output) {
  with_element_type(queries.dtype, [&](auto element) {
    using T = decltype(element);
    const Attention<T> attention(queries, keys, values, query_lengths, key_lengths, scale);
    const Sequences& askers = attention.askers;
    const Rows<T> results = askers.checked<T>(output, "output", attention.width);
    const Index parts = attention.parts(threads, 64);
    parallel_for(askers.batch * parts, threads, [&](Index task) {
      const Index row = task / parts;
      forward_row(attention, row, task % parts, parts, askers.of(row, results));
    });
  });
}

void attention_backward(int threads, In queries, In keys, In values, In query_lengths,
                        In key_lengths, float scale, In grad_output, Out grad_queries,
                        Out grad_keys, Out grad_values) {
  with_element_type(queries.dtype, [&](auto element) {
    using T = decltype(element);
    const Attention<T> attention(queries, keys, values, query_lengths, key_lengths, scale);
    const Sequences &askers = attention.askers, &targets = attention.targets;
    const Rows<T> of_output = askers.checked<T>(grad_output, "grad_output", attention.width);
    const Rows<T> of_queries = askers.checked<T>(grad_queries, "grad_queries", attention.key_width);
    const Rows<T> of_keys = targets.checked<T>(grad_keys, "grad_keys", attention.key_width);
    const Rows<T> of_values = targets.checked<T>(grad_values, "grad_values", attention.width);
    const Gradients<T> grad{of_output, of_queries, of_keys, of_values};
    const Index parts = attention.parts(threads, 256);
    if (parts == 1) {
      return parallel_for(askers.batch, threads, [&](Index row) {
        backward_row(attention, grad, row, 0, 1, [](const auto& merge) { merge(); });
      });
    }
    parallel_then_merge(askers.batch * parts, threads, [&](Index task, const auto& in_turn) {
      backward_row(attention, grad, task / parts, task % parts, parts, in_turn);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
